#include "format/base/quantity.h"
#include "format/config/settings.h"
#include "tests/unit/sample.h"

#include <stdlib.h>

static struct pt_settings settings;
static char error[512];

static bool read_with(const char *variable, const char *value)
{
    for (const struct pt_setting *setting = pt_setting_table; setting->variable; setting++)
        unsetenv(setting->variable);
    setenv(variable, value, 1);
    return pt_settings_read(&settings, error, sizeof error);
}

static void empty_values_give_the_defaults(void **state)
{
    (void)state;
    for (const struct pt_setting *setting = pt_setting_table; setting->variable; setting++) {
        assert_true(read_with(setting->variable, ""));
        assert_true(!settings.output && !settings.buffers && !settings.buffers_in_memory);
        assert_true(settings.children && !settings.quiet &&
                    settings.sources & PT_SOURCE_BIT(calls));
        assert_int_equal(settings.mode, 0600);
        assert_int_equal(settings.max_size, UINT64_C(10) << 30);
    }
}

static void good_values(void **state)
{
    (void)state;
    assert_true(read_with("PYTRACE_MODE", "0644") && settings.mode == 0644);
    assert_true(read_with("PYTRACE_TOOL_ID", " 3 ") && settings.tool_id == 3);
    assert_true(read_with("PYTRACE_CHILDREN", "No") && !settings.children);
    assert_true(read_with("PYTRACE_QUIET", "1") && settings.quiet);
    assert_true(read_with("PYTRACE_MAX_SIZE", "0") && !settings.max_size);
    assert_true(read_with("PYTRACE_BUFFERS", "memory") && settings.buffers_in_memory);
    assert_true(read_with("PYTRACE_BUFFERS", "./memory") && !settings.buffers_in_memory);
    assert_string_equal(settings.buffers, "./memory");
    assert_true(read_with("PYTRACE_EVENTS", "-calls") &&
                !(settings.sources & PT_SOURCE_BIT(calls)));
    assert_true(read_with("PYTRACE_EVENTS", "-calls, calls,") &&
                settings.sources & PT_SOURCE_BIT(calls));
}

static void bad_values_name_their_variable(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"PYTRACE_MODE", "648"},   {"PYTRACE_MODE", "444"},
        {"PYTRACE_MODE", "1777"},  {"PYTRACE_TOOL_ID", "6"},
        {"PYTRACE_TOOL_ID", "-1"}, {"PYTRACE_TOOL_ID", "18446744073709551619"},
        {"PYTRACE_CHILDREN", "2"}, {"PYTRACE_EVENTS", "calls,nonsense"},
        {"PYTRACE_EVENTS", "-"},   {"PYTRACE_MAX_SIZE", "big"},
    };
    for (size_t i = 0; i < PT_COUNT_OF(cases); i++) {
        assert_false(read_with(cases[i][0], cases[i][1]));
        assert_true(strstr(error, cases[i][0]) && strstr(error, cases[i][1]));
        assert_non_null(strstr(error, "expected "));
    }
    assert_false(read_with("PYTRACE_QUIET", "\x1b[2J\n"));
    assert_string_equal(error, "PYTRACE_QUIET is '?[2J?': expected 0 or 1");
}

static void sizes(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        uint64_t bytes;
    } good[] = {
        {"4096", 4096},         {"12b", 12},           {"1k", 1024},
        {" 200M ", 200u << 20}, {"1.5 GiB", 3u << 29}, {"2TB", UINT64_C(2) << 40},
    };
    static const char *const bad[] = {
        "",   "G",   "-1",  "1.",        ".5G",      "1,5G",
        "1x", "1GG", "0.1", "1.0000001", "8388608T", "18446744073709551616",
    };
    uint64_t bytes;
    for (size_t i = 0; i < PT_COUNT_OF(good); i++) {
        assert_true(pt_size_parse(good[i].text, &bytes));
        assert_int_equal(bytes, good[i].bytes);
    }
    for (size_t i = 0; i < PT_COUNT_OF(bad); i++)
        assert_false(pt_size_parse(bad[i], &bytes));
}

static void sources_are_written_within_the_buffer(void **state)
{
    (void)state;
    char text[16];
    pt_sources_format(PT_SOURCE_BIT(calls), text, sizeof text);
    assert_string_equal(text, "calls");
    pt_sources_format(UINT_MAX, text, 3);
    assert_string_equal(text, "ca");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(empty_values_give_the_defaults),        cmocka_unit_test(good_values),
        cmocka_unit_test(bad_values_name_their_variable),        cmocka_unit_test(sizes),
        cmocka_unit_test(sources_are_written_within_the_buffer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
