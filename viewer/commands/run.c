#include "format/config/run.h"
#include "format/config/filter_file.h"
#include "format/config/settings.h"
#include "viewer/base/memory.h"
#include "viewer/cli/values.h"
#include "viewer/commands/command.h"
#include "viewer/launch/preload.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define EXIT_CANNOT_EXECUTE 126 /* a shell uses the same two statuses */
#define EXIT_NOT_FOUND 127

static bool print_library;
static struct pt_option *setting_options; /* row for row, those of pt_setting_table */

static const struct pt_option options[] = {
    {"print-library", 0, NULL, "print the path of libpytrace.so, and run nothing", pt_parse_flag},
    {0},
};

static struct pt_option_group groups[] = {
    {"Settings (--max-size sets PYTRACE_MAX_SIZE, and so on)", NULL, &setting_options},
    {"Options", options, &print_library},
    {0},
};

#define TERM_IF_PT_ON(name, help) {#name, help " (on)"},
#define TERM_IF_PT_OFF(name, help) {#name, help " (off)"},
#define TERM_IF_PT_ALWAYS(name, help)
#define SOURCE_TERM(name, default, help, ...) TERM_IF_##default(name, help)
static const struct pt_help_term sources[] = {PT_SOURCE_TABLE(SOURCE_TERM, SOURCE_TERM){0}};

/* The value is checked later, together with the variables that were set already. */
static bool set_variable(const struct pt_option *option, const char *value, void *field)
{
    return *value && !setenv(pt_setting_table[option - setting_options].variable, value, 1);
}

static void prepare(void)
{
    size_t count = 0;
    if (setting_options)
        return;
    for (const struct pt_setting *setting = pt_setting_table; setting->variable; setting++)
        PT_APPEND(setting_options, count) = (struct pt_option){
            .name = setting->flag,
            .short_name = setting->short_flag,
            .argument = setting->argument,
            .help = setting->help,
            .parse = set_variable,
            .accepted = setting->accepted,
            .implied = setting->implied,
        };
    PT_APPEND(setting_options, count) = (struct pt_option){0};
    groups[0].options = setting_options;
}

/* A bad pattern is not fatal, and the agent will report it. */
static void say_if_fatal(const char *message, bool is_fatal)
{
    if (is_fatal)
        pt_say("%s", message);
}

static bool check_filter(const char *path)
{
    struct pt_filter_file *filter = pt_filter_file_load(path, say_if_fatal);
    bool is_sound = filter;
    pt_filter_file_free(filter);
    return is_sound;
}

static enum pt_exit begin_run(void)
{
    struct pt_settings settings;
    struct pt_run run;
    char error[512];
    if (!pt_settings_read(&settings, error, sizeof error)) {
        pt_say("%s", error);
        return PT_EXIT_USAGE;
    }
    if (settings.filter && !check_filter(settings.filter))
        return PT_EXIT_USAGE;
    /* This is a run of its own, even inside a traced program. */
    unsetenv("PYTRACE_FIRST_PID");
    if (!pt_run_begin(&run, settings.output) || !pt_run_export(&run)) {
        pt_say("cannot name the trace directory: %s", strerror(errno));
        return PT_EXIT_FAILED;
    }
    return PT_EXIT_DONE;
}

static enum pt_exit show_library(void)
{
    char *library = pt_preload_find_library();
    if (!library)
        return PT_EXIT_FAILED;
    puts(library);
    free(library);
    return PT_EXIT_DONE;
}

static enum pt_exit run_traced(char **command)
{
    if (print_library)
        return show_library();
    if (!command[0]) {
        pt_say("run needs a command, as in 'pytrace run -- python app.py'");
        return PT_EXIT_USAGE;
    }
    enum pt_exit status = begin_run();
    if (status != PT_EXIT_DONE)
        return status;
    char *library = pt_preload_find_library();
    bool ready = library && pt_preload_add(library);
    free(library);
    if (!ready)
        return PT_EXIT_FAILED;

    execvp(command[0], command);
    int cause = errno;
    const char *suffix = strrchr(command[0], '.');
    pt_say("cannot run %s: %s%s", command[0], strerror(cause),
           suffix && !strcmp(suffix, ".py") ? "; put 'python' before a script" : "");
    exit(cause == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE);
}

const struct pt_command pt_run_command = {
    .name = "run",
    .summary = "run a command, and trace every Python process that it starts",
    .usage = "[OPTIONS] [--] COMMAND [ARGUMENT...]",
    .description =
        "Sets the PYTRACE_* variables, adds libpytrace.so to LD_PRELOAD and becomes the\n"
        "command, whose exit status is therefore its own.",
    .examples = "pytrace run -- python app.py\n"
                "pytrace run -o my-trace --max-size 500M -- pytest -x",
    .options = groups,
    .terms_title = "What --events can add or remove, and its default",
    .terms = sources,
    .stops_at_operand = true,
    .prepare = prepare,
    .run = run_traced,
};
