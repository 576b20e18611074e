#include "format/run.h"

#include "format/bytes.h"
#include "format/settings.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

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

int64_t pt_run_rank(void)
{
    /* Innermost launcher first: torchrun and mpirun both run inside Slurm steps. */
    const char *const variables[] = {
        getenv("TORCHELASTIC_RUN_ID") ? "RANK" : NULL,
        "OMPI_COMM_WORLD_RANK",
        "PMIX_RANK",
        "PMI_RANK",
        getenv("SLURM_STEP_ID") ? "SLURM_PROCID" : NULL,
    };
    for (size_t i = 0; i < PT_COUNT_OF(variables); i++) {
        const char *value = variables[i] ? getenv(variables[i]) : NULL;
        size_t digits = value ? strspn(value, "0123456789") : 0;
        if (digits && digits < 10 && !value[digits])
            return strtol(value, NULL, 10);
    }
    return -1;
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

static bool append_expanded(char path[PATH_MAX], const char *pattern)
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
        for (size_t i = 0; i < PT_COUNT_OF(fields); i++)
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

bool pt_run_begin(struct pt_run *run, const char *output)
{
    struct timespec now;
    struct tm local = {0};
    char stamp[20], name[PT_RUN_ID_MAX];
    clock_gettime(CLOCK_REALTIME, &now);
    localtime_r(&now.tv_sec, &local);
    if (!strftime(stamp, sizeof stamp, "%Y%m%d-%H%M%S", &local))
        stamp[0] = '\0';
    /* In containers the pid repeats, so the id also has the time within the second. */
    snprintf(run->id, sizeof run->id, "%s-%d-%05x", stamp, (int)getpid(),
             (unsigned)(now.tv_nsec / 1000));
    snprintf(name, sizeof name, "pytrace-%s-%d", stamp, (int)getpid());
    if (!output)
        output = name;
    return start_path(run->directory, output) && append_expanded(run->directory, output);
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
    run->directory[0] = '\0';
    return append(run->directory, directory, strlen(directory));
}

static bool export_absolute_buffers(void)
{
    struct pt_settings settings;
    char path[PATH_MAX];
    if (!pt_settings_read(&settings, path, sizeof path) || !settings.buffers)
        return true;
    return start_path(path, settings.buffers) &&
           append(path, settings.buffers, strlen(settings.buffers)) &&
           !setenv("PYTRACE_BUFFERS", path, 1);
}

bool pt_run_export(const struct pt_run *run)
{
    char *value;
    if (asprintf(&value, "%s:%s", run->id, run->directory) < 0)
        return false;
    bool exported = !setenv(PT_RUN_VARIABLE, value, 1);
    free(value);
    const char *output = getenv("PYTRACE_OUTPUT");
    if (exported && output && *output)
        exported = !setenv("PYTRACE_OUTPUT", run->directory, 1);
    return exported && export_absolute_buffers();
}
