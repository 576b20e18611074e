#include "format/run.h"

#include "format/bytes.h"
#include "format/record.h"
#include "format/settings.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#define FOR_RANKS_VARIABLE "PYTRACE_RUN_FOR_RANKS"
#define ANNOUNCED_VARIABLE "PYTRACE_RUN_ANNOUNCED"
#define ANCESTORS_MAX 64
#define SLURM_SPECIAL_STEPS 0xfffffff0 /* the batch script, salloc's shell and the like */

static const char name_characters[] =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_";

static void make_file_name(char *text)
{
    for (; *text; text++)
        if (!strchr(name_characters, *text))
            *text = '_';
}

void pt_run_host(char host[PT_HOST_MAX], bool for_file_name)
{
    struct utsname system;
    snprintf(host, PT_HOST_MAX, "%s", uname(&system) ? "unknown" : system.nodename);
    if (for_file_name)
        make_file_name(host);
}

static const char *variable(const char *name)
{
    return getenv(name) ?: "";
}

/* -1 unless the variable holds a number that a rank could be. */
static int64_t number_in(const char *name)
{
    const char *value = variable(name);
    size_t digits = strspn(value, "0123456789");
    return digits && digits < 10 && !value[digits] ? strtol(value, NULL, 10) : -1;
}

/* The whole of /proc/PID/NAME and a NUL, to be freed; or NULL. */
static char *read_about(long pid, const char *name, size_t *size)
{
    char path[64], *bytes = NULL;
    snprintf(path, sizeof path, "/proc/%ld/%s", pid, name);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return NULL;
    ssize_t got = 1;
    for (*size = 0; got > 0; *size += got > 0 ? (size_t)got : 0) {
        char *larger = realloc(bytes, *size + BUFSIZ + 1);
        bytes = larger ?: bytes;
        got = larger ? read(fd, bytes + *size, BUFSIZ) : -1;
    }
    close(fd);
    if (got < 0) {
        free(bytes);
        return NULL;
    }
    bytes[*size] = '\0';
    return bytes;
}

struct ancestor {
    long pid, parent; /* as /proc numbers them, which in a container getppid() may not */
    unsigned long long start_ticks;
    int generation;
};

static bool read_stat(struct ancestor *process)
{
    size_t size;
    char *stat = read_about(process->pid, "stat", &size);
    const char *at = stat ? strrchr(stat, ')') : NULL;
    for (int field = 3; at && field <= 22; field++) {
        at = strchr(at + 1, ' ');
        if (at && field == 4)
            process->parent = strtol(at, NULL, 10);
        if (at && field == 22)
            process->start_ticks = strtoull(at, NULL, 10);
    }
    bool is_whole = at;
    free(stat);
    return is_whole;
}

/* Moves to the parent. Zero-initialized, an ancestor is this process. */
static bool climb(struct ancestor *process)
{
    if (!process->generation) {
        char self[24] = "";
        if (readlink("/proc/self", self, sizeof self - 1) < 0)
            return false;
        process->pid = strtol(self, NULL, 10);
        if (!read_stat(process))
            return false;
    }
    process->pid = process->parent;
    return ++process->generation <= ANCESTORS_MAX && read_stat(process);
}

/* A job step's name is its label, and a hash of whatever else tells it from other steps. */
struct job {
    char label[PT_RUN_ID_MAX - sizeof "-12345678" + 1];
    uint32_t hash;
};

static void mix(struct job *job, const char *text)
{
    if (*text)
        job->hash = job->hash * 31 + pt_checksum(text, strlen(text));
}

static void mix_process(struct job *job, const struct ancestor *process)
{
    char host[PT_HOST_MAX], text[PT_HOST_MAX + 48];
    pt_run_host(host, false);
    snprintf(text, sizeof text, "%s %ld %llu", host, process->pid, process->start_ticks);
    mix(job, text);
}

static bool is_on_one_host(const char *local_size, const char *size)
{
    return number_in(size) > 0 && number_in(local_size) == number_in(size);
}

/* A shell that Slurm started has a step's variables, but each command typed there is a run. */
static bool is_in_slurm_step(void)
{
    const char *step = variable("SLURM_STEP_ID");
    bool has_terminal = getenv("SLURM_PTY_PORT") && (isatty(STDIN_FILENO) || isatty(STDERR_FILENO));
    return *step && strtoull(step, NULL, 10) < SLURM_SPECIAL_STEPS && !has_terminal;
}

static bool name_slurm_step(struct job *job)
{
    snprintf(job->label, sizeof job->label, "slurm-%s-%s", variable("SLURM_JOB_ID"),
             variable("SLURM_STEP_ID"));
    mix(job, variable("SLURM_RESTART_COUNT"));
    return *variable("SLURM_JOB_ID");
}

static bool name_pmix_job(struct job *job)
{
    const char *name = getenv("PMIX_NAMESPACE") ?: variable("OMPI_MCA_ess_base_jobid");
    if (!*name || (!strncmp(name, "slurm.", strlen("slurm.")) && is_in_slurm_step()))
        return false;
    if (snprintf(job->label, sizeof job->label, "mpi-%s", name) >= (int)sizeof job->label)
        mix(job, name);
    /* The name follows from mpirun's pid, which comes round again. This key is random. */
    mix(job, variable("OMPI_MCA_orte_precondition_transports"));
    return true;
}

static bool mix_control_port(struct job *job, const struct ancestor *process)
{
    static const char option[] = "\0--control-port";
    size_t size;
    char *command = read_about(process->pid, "cmdline", &size);
    const char *found = command ? memmem(command, size, option, sizeof option) : NULL;
    bool is_proxy = found && strstr(command, "pmi_proxy");
    if (is_proxy)
        mix(job, found + sizeof option);
    free(command);
    return is_proxy;
}

/* MPICH's mpiexec puts no job id in the environment, but it gives each host's proxy its address. */
static bool name_hydra_job(struct job *job)
{
    snprintf(job->label, sizeof job->label, "mpi");
    for (struct ancestor process = {0}; getenv("MPI_LOCALRANKID") && climb(&process);)
        if (mix_control_port(job, &process)) {
            if (is_on_one_host("MPI_LOCALNRANKS", "PMI_SIZE"))
                mix_process(job, &process);
            mix(job, getenv("SLURM_JOB_ID") ?: variable("PBS_JOBID"));
            return true;
        }
    mix(job, getenv("I_MPI_HYDRA_UUID") ?: variable("PALS_APID"));
    return job->hash;
}

static bool is_torch_worker(const struct ancestor *process)
{
    static const char name[] = "TORCHELASTIC_RUN_ID=";
    size_t size;
    char *environment = read_about(process->pid, "environ", &size);
    bool found = environment && memmem(environment, size, name, sizeof name - 1);
    free(environment);
    return found;
}

static bool name_torch_job(struct job *job)
{
    const char *id = variable("TORCHELASTIC_RUN_ID");
    bool is_named = strcmp(id, "none") != 0; /* torchrun's default */
    bool is_local = is_on_one_host("LOCAL_WORLD_SIZE", "WORLD_SIZE");
    snprintf(job->label, sizeof job->label, "torch%s%s", is_named ? "-" : "", is_named ? id : "");
    mix(job, id);
    mix(job, variable("MASTER_ADDR"));
    mix(job, variable("MASTER_PORT"));
    if (!is_local && is_in_slurm_step())
        return false;
    if (!is_local && is_named)
        return true;
    /* Only the torchrun process tells this job from the last. */
    for (struct ancestor process = {0}; climb(&process);)
        if (!is_torch_worker(&process)) {
            mix_process(job, &process);
            return true;
        }
    return is_named;
}

static bool is_under_torchrun(void)
{
    return getenv("TORCHELASTIC_RUN_ID");
}

/* Innermost first: torchrun and mpirun both run inside Slurm steps. */
static const struct launcher {
    const char *rank_variable;
    bool (*is_present)(void); /* NULL if that variable is proof enough */
    bool (*name_job)(struct job *job);
} launchers[] = {
    {"RANK", is_under_torchrun, name_torch_job},
    {"OMPI_COMM_WORLD_RANK", NULL, name_pmix_job},
    {"PMIX_RANK", NULL, name_pmix_job},
    {"PMI_RANK", NULL, name_hydra_job},
    {"PMI_ID", NULL, name_hydra_job},
    {"SLURM_PROCID", is_in_slurm_step, name_slurm_step},
};

static int64_t rank_from(const struct launcher *launcher)
{
    int64_t rank = number_in(launcher->rank_variable);
    return rank >= 0 && (!launcher->is_present || launcher->is_present()) ? rank : -1;
}

int64_t pt_run_rank(void)
{
    int64_t rank = -1;
    for (size_t i = 0; i < PT_COUNT_OF(launchers) && rank < 0; i++)
        rank = rank_from(&launchers[i]);
    return rank;
}

/* The id that every rank of this job step works out. False outside one. */
static bool name_job_step(char id[PT_RUN_ID_MAX])
{
    for (size_t i = 0; i < PT_COUNT_OF(launchers); i++) {
        struct job job = {0};
        if (rank_from(&launchers[i]) < 0 || !launchers[i].name_job(&job))
            continue;
        int size = snprintf(id, PT_RUN_ID_MAX, "%s", job.label);
        if (job.hash)
            snprintf(id + size, PT_RUN_ID_MAX - (size_t)size, "-%08" PRIx32, job.hash);
        make_file_name(id);
        return true;
    }
    return false;
}

static bool append(char path[PATH_MAX], const char *bytes, size_t size)
{
    size_t used = strlen(path);
    if (size >= PATH_MAX - used) {
        errno = ENAMETOOLONG;
        return false;
    }
    memcpy(path + used, bytes, size);
    path[used + size] = '\0';
    return true;
}

/* Leaves in `path` what must stand before `name` to make it absolute. */
static bool start_path(char path[PATH_MAX], const char *name)
{
    path[0] = '\0';
    if (name[0] == '/')
        return true;
    return getcwd(path, PATH_MAX) && (!strcmp(path, "/") || append(path, "/", 1));
}

static bool append_expanded(char path[PATH_MAX], const char *pattern, bool only_pid)
{
    char pid[24], rank[24], host[PT_HOST_MAX];
    int64_t own_rank = pt_run_rank();
    snprintf(pid, sizeof pid, "%d", (int)getpid());
    snprintf(rank, sizeof rank, "%" PRId64, own_rank < 0 ? 0 : own_rank);
    pt_run_host(host, false);
    const char *const fields[][2] = {{"{pid}", pid}, {"{host}", host}, {"{rank}", rank}};

    while (*pattern) {
        struct pt_text piece = {pattern, 1};
        size_t consumed = 1;
        for (size_t i = 0; i < (only_pid ? 1 : PT_COUNT_OF(fields)); i++)
            if (!strncmp(pattern, fields[i][0], strlen(fields[i][0]))) {
                piece = pt_text_of(fields[i][1]);
                consumed = strlen(fields[i][0]);
            }
        if (!append(path, piece.bytes, piece.size))
            return false;
        pattern += consumed;
    }
    return true;
}

/* Gives the id, and what follows "pytrace-" in the default directory's name. */
static void name_lone_run(char id[PT_RUN_ID_MAX], char short_id[PT_RUN_ID_MAX])
{
    struct timespec now;
    struct tm local = {0};
    char stamp[20];
    clock_gettime(CLOCK_REALTIME, &now);
    localtime_r(&now.tv_sec, &local);
    if (!strftime(stamp, sizeof stamp, "%Y%m%d-%H%M%S", &local))
        stamp[0] = '\0';
    /* In containers the pid repeats, so the id also has the time within the second. */
    snprintf(id, PT_RUN_ID_MAX, "%s-%d-%05x", stamp, (int)getpid(), (unsigned)(now.tv_nsec / 1000));
    snprintf(short_id, PT_RUN_ID_MAX, "%s-%d", stamp, (int)getpid());
}

bool pt_run_begin(struct pt_run *run, const char *output)
{
    char short_id[PT_RUN_ID_MAX], name[sizeof "pytrace-" + PT_RUN_ID_MAX];
    bool is_job = name_job_step(run->id);
    if (!is_job)
        name_lone_run(run->id, short_id);
    snprintf(name, sizeof name, "pytrace-%s", is_job ? run->id : short_id);
    if (!output)
        output = name;
    run->for_ranks[0] = '\0';
    if (pt_run_rank() < 0 && (strstr(output, "{rank}") || strstr(output, "{host}")) &&
        !(start_path(run->for_ranks, output) && append_expanded(run->for_ranks, output, true)))
        return false;
    return start_path(run->directory, output) && append_expanded(run->directory, output, false);
}

bool pt_run_join(struct pt_run *run, const char *output)
{
    const char *value = getenv(PT_RUN_VARIABLE);
    size_t id_size = value ? strspn(value, name_characters) : 0;
    if (!id_size || id_size >= sizeof run->id || strncmp(value + id_size, ":/", 2) != 0)
        return false;
    const char *directory = value + id_size + 1;
    if (output && strcmp(output, directory) != 0)
        return false;
    memcpy(run->id, value, id_size);
    run->id[id_size] = '\0';
    run->directory[0] = run->for_ranks[0] = '\0';
    const char *for_ranks = variable(FOR_RANKS_VARIABLE);
    if (for_ranks[0] == '/' && pt_run_rank() >= 0)
        return append_expanded(run->directory, for_ranks, false);
    return append(run->for_ranks, for_ranks, strlen(for_ranks)) &&
           append(run->directory, directory, strlen(directory));
}

enum pt_announcer pt_run_claim_announcement(const struct pt_run *run)
{
    char id[PT_RUN_ID_MAX];
    if (!name_job_step(id) || strcmp(id, run->id) != 0)
        return PT_ANNOUNCER_CREATOR;
    if (pt_run_rank() || !strcmp(variable(ANNOUNCED_VARIABLE), id))
        return PT_ANNOUNCER_OTHER;
    setenv(ANNOUNCED_VARIABLE, id, 1);
    return PT_ANNOUNCER_SELF;
}

static bool export_absolute(const char *name, const char *value)
{
    char path[PATH_MAX];
    return !value || (start_path(path, value) && append(path, value, strlen(value)) &&
                      !setenv(name, path, 1));
}

static bool export_paths(void)
{
    struct pt_settings settings;
    char error[512];
    return !pt_settings_read(&settings, error, sizeof error) ||
           (export_absolute("PYTRACE_BUFFERS", settings.buffers) &&
            export_absolute(PT_FILTER_VARIABLE, settings.filter));
}

bool pt_run_export(const struct pt_run *run)
{
    char *value;
    if (asprintf(&value, "%s:%s", run->id, run->directory) < 0)
        return false;
    bool exported = !setenv(PT_RUN_VARIABLE, value, 1);
    free(value);
    if (exported)
        exported = *run->for_ranks ? !setenv(FOR_RANKS_VARIABLE, run->for_ranks, 1)
                                   : !unsetenv(FOR_RANKS_VARIABLE);
    const char *output = getenv("PYTRACE_OUTPUT");
    if (exported && output && *output)
        exported = !setenv("PYTRACE_OUTPUT", run->directory, 1);
    return exported && export_paths();
}
