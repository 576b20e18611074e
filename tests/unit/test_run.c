#include "format/config/run.h"
#include "tests/unit/sample.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static struct pt_run run, joined;

static int start_afresh(void **state)
{
    (void)state;
    return clearenv() || chdir("/");
}

static void default_directory_has_the_time_and_pid(void **state)
{
    (void)state;
    char pattern[64];
    snprintf(pattern, sizeof pattern, "/pytrace-[0-9]*-[0-9]*-%d", (int)getpid());
    assert_true(pt_run_begin(&run, NULL));
    assert_int_equal(fnmatch(pattern, run.directory, 0), 0);
    assert_true(*run.id && !strpbrk(run.id, "./: "));
}

static void fields_are_expanded(void **state)
{
    (void)state;
    char host[PT_HOST_MAX], wanted[256];
    setenv("PMIX_RANK", "12", 1);
    pt_run_host(host, false);
    snprintf(wanted, sizeof wanted, "/out/%d-%s-12-{other}{", (int)getpid(), host);
    assert_true(pt_run_begin(&run, "out/{pid}-{host}-{rank}-{other}{"));
    assert_string_equal(run.directory, wanted);
}

static void overlong_directory_is_refused(void **state)
{
    (void)state;
    char output[PATH_MAX] = {0};
    memset(output, 'x', sizeof output - 1);
    assert_false(pt_run_begin(&run, output));
    assert_int_equal(errno, ENAMETOOLONG);
}

static void descendants_join_unless_sent_elsewhere(void **state)
{
    (void)state;
    assert_false(pt_run_join(&joined, NULL));
    setenv("PYTRACE_OUTPUT", "a:b", 1);
    setenv("PYTRACE_BUFFERS", "buffers", 1);
    assert_true(pt_run_begin(&run, "a:b") && pt_run_export(&run));
    assert_string_equal(getenv("PYTRACE_BUFFERS"), "/buffers");
    assert_true(pt_run_join(&joined, getenv("PYTRACE_OUTPUT")));
    assert_string_equal(joined.id, run.id);
    assert_string_equal(joined.directory, "/a:b");
    assert_false(pt_run_join(&joined, "/elsewhere"));
}

static void malformed_runs_are_not_joined(void **state)
{
    (void)state;
    char overlong[PT_RUN_ID_MAX + 3];
    snprintf(overlong, sizeof overlong, "%0*d:/", PT_RUN_ID_MAX, 0);
    const char *const values[] = {"", "id", ":/out", "id:out", "../id:/out", "a.b:/out", overlong};
    for (size_t i = 0; i < PT_COUNT_OF(values); i++) {
        setenv(PT_RUN_VARIABLE, values[i], 1);
        assert_false(pt_run_join(&joined, NULL));
    }
}

static void rank_comes_from_the_innermost_launcher(void **state)
{
    (void)state;
    setenv("RANK", "1", 1);
    setenv("SLURM_PROCID", "2", 1);
    setenv("PMI_RANK", "3x", 1);
    assert_true(pt_run_rank() == -1);
    setenv("SLURM_STEP_ID", "0", 1);
    assert_int_equal(pt_run_rank(), 2);
    setenv("OMPI_COMM_WORLD_RANK", "4", 1);
    assert_int_equal(pt_run_rank(), 4);
    setenv("TORCHELASTIC_RUN_ID", "job", 1);
    assert_int_equal(pt_run_rank(), 1);
}

static void set_all(const char *assignments)
{
    char *copy = strdup(assignments), *rest = copy;
    for (char *word; (word = strsep(&rest, " "));) {
        const char *name = strsep(&word, "=");
        setenv(name, word, 1);
    }
    free(copy);
}

#define SLURM "SLURM_JOB_ID=77 SLURM_STEP_ID=2 SLURM_PROCID=0"
#define TORCH "TORCHELASTIC_RUN_ID=job RANK=0 WORLD_SIZE=4 LOCAL_WORLD_SIZE=2 MASTER_PORT=1"
#define SLURM_PMIX SLURM " PMIX_RANK=0 PMIX_NAMESPACE=slurm.pmix.77.2"
#define JSRUN "LSB_JOBID=55 LSB_JOBINDEX=0 PMIX_NAMESPACE=1 PMIX_RANK=0 OMPI_COMM_WORLD_RANK=0"
#define FLUX "FLUX_JOB_ID=\u01923ETxsR9H FLUX_TASK_RANK=0 PMI_RANK=0"
#define OPEN_MPI_5 "PMIX_NAMESPACE=prterun-a-1@1 OMPI_COMM_WORLD_RANK=0 OMPI_COMM_WORLD_SIZE=2"

static void inherited_variables_do_not_give_the_rank(void **state)
{
    const struct {
        const char *variables;
        int rank;
    } cases[] = {
        {SLURM_PMIX " MPI_LOCALRANKID=1 PMI_RANK=3", 3},
        {SLURM_PMIX " PMI_RANK=0 MPI_LOCALRANKID=1 PMI_ID=3", 3},
        {SLURM_PMIX " OMPI_COMM_WORLD_RANK=3", 3},
        {SLURM_PMIX " " FLUX " FLUX_TASK_RANK=3", 3},
        {SLURM_PMIX " SLURM_STEP_ID=4294967290", -1},
        {"PMIX_RANK=2 PMIX_NAMESPACE=slurm.pmix.77.2", -1}, /* a Flux batch script under Slurm */
        {"LSB_JOBID=55 PMIX_NAMESPACE=1 PMIX_RANK=0 MPI_LOCALRANKID=1 PMI_RANK=3", 3},
        {"LSB_JOBID=55 PMIX_NAMESPACE=1 PMIX_RANK=0 " FLUX " FLUX_TASK_RANK=3", 3},
        {FLUX " MPI_LOCALRANKID=1 PMI_RANK=3", 3},
        {FLUX " " TORCH " RANK=3", 3},
    };
    for (size_t i = 0; i < PT_COUNT_OF(cases); i++) {
        start_afresh(state);
        set_all(cases[i].variables);
        assert_int_equal(pt_run_rank(), cases[i].rank);
    }
}

static void a_job_step_is_one_run_and_the_next_another(void **state)
{
    const struct {
        const char *first_rank, *other_rank, *next_step, *directory;
    } jobs[] = {
        {SLURM, "SLURM_PROCID=1", "SLURM_STEP_ID=3", "/pytrace-slurm-77-2"},
        {SLURM, "SLURM_PROCID=1", "SLURM_RESTART_COUNT=1", "/pytrace-slurm-77-2"},
        {SLURM " PMI_RANK=0", "PMI_RANK=1", "SLURM_JOB_ID=78", "/pytrace-slurm-77-2"},
        {SLURM " PMIX_RANK=0 PMIX_NAMESPACE=slurm.pmix.77.2", "PMIX_RANK=1", "SLURM_STEP_ID=3",
         "/pytrace-slurm-77-2"},
        {SLURM " " TORCH, "RANK=3", "SLURM_STEP_ID=3", "/pytrace-slurm-77-2"},
        {TORCH, "RANK=3", "MASTER_PORT=2", "/pytrace-torch-job-????????"},
        {JSRUN, "PMIX_RANK=1 OMPI_COMM_WORLD_RANK=1", "LSB_JOBID=56", "/pytrace-lsf-55-1"},
        {JSRUN, "PMIX_RANK=1", "PMIX_NAMESPACE=2", "/pytrace-lsf-55-1"},
        {JSRUN, "PMIX_RANK=1", "LSB_JOBINDEX=2", "/pytrace-lsf-55-1"},
        /* Open MPI 4 under LSF may reach other hosts through ssh, without LSF's variables. */
        {"PMIX_NAMESPACE=9 OMPI_COMM_WORLD_RANK=0 PMIX_RANK=0 OMPI_MCA_orte_hnp_uri=8.0",
         "OMPI_COMM_WORLD_RANK=1 LSB_JOBID=55", "PMIX_NAMESPACE=10", "/pytrace-mpi-9"},
        {FLUX, "FLUX_TASK_RANK=1 FLUX_URI=other-host", "FLUX_JOB_ID=f4", "/pytrace-flux-f3ETxsR9H"},
        {FLUX " FLUX_JOB_ID_PATH=/f1/f2", "FLUX_TASK_RANK=1", "FLUX_JOB_ID_PATH=/f3/f2",
         "/pytrace-flux-f3ETxsR9H-????????"},
        {FLUX " FLUX_JOB_NNODES=1 FLUX_URI=a", "FLUX_TASK_RANK=1", "FLUX_URI=b",
         "/pytrace-flux-f3ETxsR9H-????????"},
        {OPEN_MPI_5 " OMPI_COMM_WORLD_LOCAL_SIZE=1 PMIX_SERVER_URI4=a",
         "OMPI_COMM_WORLD_RANK=1 PMIX_SERVER_URI4=b", "PMIX_NAMESPACE=prterun-a-2@1",
         "/pytrace-mpi-prterun-a-1_1"},
        /* Only the ranks on other hosts than mpirun's are in a Slurm step. */
        {"PMIX_RANK=0 PMIX_NAMESPACE=prterun-a/b-9@1", SLURM " PMIX_RANK=1",
         "OMPI_MCA_orte_precondition_transports=key", "/pytrace-mpi-prterun-a_b-9_1"},
    };
    for (size_t i = 0; i < PT_COUNT_OF(jobs); i++) {
        start_afresh(state);
        set_all(jobs[i].first_rank);
        assert_true(pt_run_begin(&run, NULL));
        assert_int_equal(fnmatch(jobs[i].directory, run.directory, 0), 0);
        assert_int_equal(pt_run_claim_announcement(&run), PT_ANNOUNCER_SELF);
        assert_int_equal(pt_run_claim_announcement(&run), PT_ANNOUNCER_OTHER);
        start_afresh(state);
        set_all(jobs[i].first_rank);
        set_all(jobs[i].other_rank);
        assert_true(pt_run_begin(&joined, NULL));
        assert_string_equal(joined.id, run.id);
        assert_string_equal(joined.directory, run.directory);
        assert_int_equal(pt_run_claim_announcement(&joined), PT_ANNOUNCER_OTHER);
        set_all(jobs[i].next_step);
        assert_true(pt_run_begin(&joined, NULL));
        assert_string_not_equal(joined.id, run.id);
        assert_string_not_equal(joined.directory, run.directory);
    }
}

static void an_allocations_shell_is_no_job_step(void **state)
{
    (void)state;
    set_all(SLURM " SLURM_STEP_ID=4294967290");
    assert_true(pt_run_rank() == -1 && pt_run_begin(&run, NULL));
    assert_null(strstr(run.id, "slurm"));
    assert_int_equal(pt_run_claim_announcement(&run), PT_ANNOUNCER_CREATOR);
}

static void each_rank_expands_what_its_driver_could_not(void **state)
{
    (void)state;
    char wanted[64];
    snprintf(wanted, sizeof wanted, "/%d-5", (int)getpid());
    assert_true(pt_run_begin(&run, "{pid}-{rank}") && pt_run_export(&run));
    assert_true(pt_run_join(&joined, NULL) && pt_run_export(&joined));
    assert_string_equal(joined.directory, run.directory);
    for (int rank = 5; rank < 7; rank++) {
        set_all(rank == 5 ? "PMI_RANK=5" : "PMI_RANK=6");
        assert_true(pt_run_join(&joined, NULL) && pt_run_export(&joined));
        assert_string_equal(joined.directory, wanted);
        assert_string_equal(joined.id, run.id);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(default_directory_has_the_time_and_pid, start_afresh),
        cmocka_unit_test_setup(fields_are_expanded, start_afresh),
        cmocka_unit_test_setup(overlong_directory_is_refused, start_afresh),
        cmocka_unit_test_setup(descendants_join_unless_sent_elsewhere, start_afresh),
        cmocka_unit_test_setup(malformed_runs_are_not_joined, start_afresh),
        cmocka_unit_test_setup(rank_comes_from_the_innermost_launcher, start_afresh),
        cmocka_unit_test_setup(inherited_variables_do_not_give_the_rank, start_afresh),
        cmocka_unit_test_setup(a_job_step_is_one_run_and_the_next_another, start_afresh),
        cmocka_unit_test_setup(an_allocations_shell_is_no_job_step, start_afresh),
        cmocka_unit_test_setup(each_rank_expands_what_its_driver_could_not, start_afresh),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
