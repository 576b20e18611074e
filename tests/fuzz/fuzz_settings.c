/* The input is | a byte that picks a variable | its value |. */
#include "format/config/run.h"
#include "format/config/settings.h"
#include "tests/fuzz/target.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* setenv would keep every value for ever. */
static void set_environment(const char *variable, const uint8_t *value, size_t size)
{
    static char *variables[2];
    free(variables[0]);
    variables[0] = calloc(1, strlen(variable) + size + 2);
    assert(variables[0]);
    memcpy(stpcpy(stpcpy(variables[0], variable), "="), value, size);
    environ = variables;
}

static void check_setting(const char *variable)
{
    struct pt_settings settings;
    struct pt_run run;
    char text[512];
    if (!pt_settings_read(&settings, text, sizeof text)) {
        assert(strstr(text, variable));
        for (const char *at = text; *at; at++)
            assert(*at >= ' ' && *at <= '~');
        return;
    }
    assert((settings.mode | 0177) == 0777 && settings.tool_id >= 0 && settings.tool_id <= 5);
    pt_sources_format(settings.sources, text, sizeof text);
    if (settings.output && pt_run_begin(&run, settings.output))
        assert(run.directory[0] == '/');
}

static void check_run(void)
{
    struct pt_run run;
    if (pt_run_join(&run, NULL))
        assert(*run.id && !strpbrk(run.id, "./") && run.directory[0] == '/');
    assert(pt_run_rank() >= -1);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const others[] = {PT_RUN_VARIABLE, "PMIX_RANK"};
    if (!size)
        return 0;
    size_t count = 0;
    while (pt_setting_table[count].variable)
        count++;
    size_t choice = data[0] % (count + 2);
    const char *variable =
        choice < count ? pt_setting_table[choice].variable : others[choice - count];
    set_environment(variable, data + 1, size - 1);
    if (choice < count)
        check_setting(variable);
    else
        check_run();
    return 0;
}
