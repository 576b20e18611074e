/* The PYTRACE_* variables. The agent and `pytrace run` check them with this one parser. */
#pragma once

#include "format/trace/sources.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PT_FILTER_VARIABLE "PYTRACE_FILTER"

enum pt_hook_setting {
    PT_HOOK_AUTO,
    PT_HOOK_FRAME,
    PT_HOOK_INTERPRETER, /* sys.monitoring, or the profile function up to 3.11 */
};

/* Strings are borrowed from the values that were parsed. */
struct pt_settings {
    const char *output;  /* NULL for the default */
    const char *buffers; /* NULL for the trace directory */
    bool buffers_in_memory;
    unsigned mode;
    enum pt_hook_setting hook;
    int tool_id;
    pt_source_set sources;
    const char *include, *exclude, *lines; /* lists for pattern.h, or NULL */
    const char *arguments;                 /* a list for argument_list.h, or NULL */
    const char *filter;                    /* a PerfStubs filter file, or NULL */
    uint64_t throttle_calls;               /* 0 for no throttling */
    uint64_t throttle_mean_ns;
    uint64_t max_size;     /* 0 for no limit */
    uint64_t keep_last;    /* 0 to keep everything */
    const char *keep_slow; /* a list for time_limits.h, or NULL */
    bool start_paused;
    bool children;
    bool quiet;
};

struct pt_setting {
    const char *variable; /* "PYTRACE_MAX_SIZE" */
    const char *flag;     /* "max-size" */
    char short_flag;      /* or 0 */
    const char *argument; /* "SIZE", for help */
    const char *implied;  /* the value of the flag given bare, or NULL if it needs one */
    const char *help;
    const char *accepted; /* completes "expected ..." */
    bool (*parse)(const char *value, struct pt_settings *settings);
};

/* Ends with a row whose variable is NULL. */
extern const struct pt_setting pt_setting_table[];

/* Reads the environment; an empty variable counts as unset. On a bad value it returns false, with
 * one printable line in `error` that names the variable and the accepted forms. */
bool pt_settings_read(struct pt_settings *settings, char *error, size_t error_size);

/* Writes the sources that are on as a comma list. */
void pt_sources_format(pt_source_set sources, char *out, size_t size);
