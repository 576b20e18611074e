#include "agent/config.h"

#include "agent/message.h"
#include "agent/record/directory.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Under PYTRACE_CHILDREN=0, the one process that is traced. It keeps its pid across exec. */
#define FIRST_PID_VARIABLE "PYTRACE_FIRST_PID"
#define ARGV_MAX (1u << 20)

struct pt_config pt_config;

/* Servers overwrite their arguments and environment to set a title, so both are copied. */
static bool copy_argv(char **argv)
{
    size_t size = 0, count = 0;
    for (; argv && argv[count] && size + strlen(argv[count]) < ARGV_MAX; count++)
        size += strlen(argv[count]) + 1;
    char *copy = malloc(size + 1);
    pt_config.argv = (struct pt_text){copy, size};
    for (size_t i = 0; copy && i < count; i++)
        copy = stpcpy(copy, argv[i]) + 1;
    return copy;
}

static bool copy_paths(struct pt_settings *settings)
{
    if (settings->output)
        settings->output = pt_config.run.directory;
    if (!settings->buffers)
        return true;
    const char *absolute = getenv("PYTRACE_BUFFERS");
    settings->buffers = absolute ? strdup(absolute) : NULL;
    return settings->buffers;
}

static bool claim_first_process(bool joined)
{
    char pid[16];
    snprintf(pid, sizeof pid, "%d", (int)getpid());
    const char *first = joined ? getenv(FIRST_PID_VARIABLE) : NULL;
    if (first)
        return !strcmp(first, pid);
    /* A shell's second Python inherits nothing from its first. Each rank is a first, though. */
    bool is_first = !joined || pt_run_rank() >= 0 || !pt_directory_run_size();
    setenv(FIRST_PID_VARIABLE, is_first ? pid : "0", 1);
    return is_first;
}

bool pt_config_load(char **argv)
{
    struct pt_settings *settings = &pt_config.settings;
    char error[512];
    if (!pt_settings_read(settings, error, sizeof error)) {
        pt_message("%s; running untraced", error);
        return false;
    }
    bool joined = pt_run_join(&pt_config.run, settings->output);
    if ((!joined && !pt_run_begin(&pt_config.run, settings->output)) ||
        !pt_run_export(&pt_config.run) || !copy_paths(settings) || !copy_argv(argv)) {
        pt_message("cannot work out the trace directory: %m; running untraced");
        return false;
    }
    return settings->children || claim_first_process(joined);
}
