#include "format/run.h"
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

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(default_directory_has_the_time_and_pid, start_afresh),
        cmocka_unit_test_setup(fields_are_expanded, start_afresh),
        cmocka_unit_test_setup(overlong_directory_is_refused, start_afresh),
        cmocka_unit_test_setup(descendants_join_unless_sent_elsewhere, start_afresh),
        cmocka_unit_test_setup(malformed_runs_are_not_joined, start_afresh),
        cmocka_unit_test_setup(rank_comes_from_the_innermost_launcher, start_afresh),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
