#include "agent/session/config.h"

#include "agent/os/message.h"
#include "agent/record/truncation.h"
#include "agent/storage/directory.h"
#include "format/config/pattern.h"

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
    if (pt_config.argv.bytes)
        return true;
    size_t size = 0, count = 0;
    for (; argv && argv[count] && size + strlen(argv[count]) < ARGV_MAX; count++)
        size += strlen(argv[count]) + 1;
    bool is_truncated = argv && argv[count];
    size += is_truncated ? sizeof PT_TRUNCATION_MARK : 0;
    char *copy = malloc(size + 1);
    pt_config.argv = (struct pt_text){copy, size};
    for (size_t i = 0; copy && i < count; i++)
        copy = stpcpy(copy, argv[i]) + 1;
    if (copy && is_truncated)
        stpcpy(copy, PT_TRUNCATION_MARK);
    return copy;
}

/* An earlier recording's copy is freed only when it differs: a thread may just be leaving a hook.
 */
static bool copy_text(const char **text, char **copy)
{
    /* It is replaced before it is freed, so that a child forked in between can't free it again. */
    if (*text && (!*copy || strcmp(*copy, *text) != 0))
        free(__atomic_exchange_n(copy, strdup(*text), __ATOMIC_SEQ_CST));
    return !*text || (*text = *copy);
}

/* They are read again, now that their paths are absolute. */
static bool copy_settings(struct pt_settings *settings)
{
    static char *copies[5];
    const char **texts[PT_COUNT_OF(copies)] = {&settings->buffers, &settings->include,
                                               &settings->exclude, &settings->lines,
                                               &settings->filter};
    bool copied = pt_settings_read(settings, NULL, 0);
    for (size_t i = 0; i < PT_COUNT_OF(texts); i++)
        copied &= copy_text(texts[i], &copies[i]);
    if (settings->output)
        settings->output = pt_config.run.directory;
    return copied;
}

static void complain(const char *message, bool is_fatal)
{
    pt_message("%s%s", message, is_fatal ? PT_UNTRACED : "");
}

static bool load_filter(const char *path)
{
    pt_filter_file_free(__atomic_exchange_n(&pt_config.filter, NULL, __ATOMIC_SEQ_CST));
    pt_config.filter = path ? pt_filter_file_load(path, complain) : NULL;
    return !path || pt_config.filter;
}

static bool claim_first_process(bool joined)
{
    char pid[16];
    snprintf(pid, sizeof pid, "%d", (int)getpid());
    const char *first = joined ? getenv(FIRST_PID_VARIABLE) : NULL;
    if (first)
        return !strcmp(first, pid);
    /* A shell's second Python inherits nothing from its first. Each rank is a first, though. */
    bool is_first = !joined || pt_run_rank() >= 0 || !pt_directory_has_run(&pt_config.run);
    setenv(FIRST_PID_VARIABLE, is_first ? pid : "0", 1);
    return is_first;
}

bool pt_config_load(char **argv, bool starts_late)
{
    struct pt_settings given, *settings = &pt_config.settings;
    char error[512];
    if (!pt_settings_read(&given, error, sizeof error)) {
        pt_message("%s" PT_UNTRACED, error);
        return false;
    }
    if (!load_filter(given.filter))
        return false;
    bool joined = pt_run_join(&pt_config.run, given.output);
    if ((!joined && !pt_run_begin(&pt_config.run, given.output)) ||
        !pt_run_export(&pt_config.run) || !copy_settings(settings) || !copy_argv(argv)) {
        pt_message("cannot work out the trace directory: %m" PT_UNTRACED);
        return false;
    }
    if (!getcwd(pt_config.directory, sizeof pt_config.directory))
        pt_config.directory[0] = '\0';
    snprintf(pt_config.pattern_base, sizeof pt_config.pattern_base, "%s",
             getenv(PT_PATTERN_BASE_VARIABLE) ?: "");
    pt_config.starts_late = starts_late;
    if (!settings->children && !claim_first_process(joined))
        return false;
    pt_config.announcer =
        starts_late ? PT_ANNOUNCER_OTHER : pt_run_claim_announcement(&pt_config.run);
    return true;
}
