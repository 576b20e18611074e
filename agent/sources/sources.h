/* Sources add to the trace what the calls alone do not say. Each is a file here, and a line in the
 * table of sources.c. */
#pragma once

#include "agent/cpython/api.h"
#include "agent/record/symbol_table.h"
#include "format/config/settings.h"
#include "format/trace/event.h"

/* A watched function is being entered or left. `frame` is as in cpython/frame.h. */
struct pt_call {
    PyObject *code;
    void *frame;
    enum pt_op op;
};

/* Asks to be called for one Python function. The callback may use the API: the program's exception
 * is put aside, and one that it leaves behind is dropped. */
struct pt_watch {
    const char *module;
    const char *name;   /* not qualified, since older versions know no other */
    int argument_count; /* or PT_ANY_COUNT */
    void (*on_call)(const struct pt_call *call);
    bool anywhere; /* also in a library that is not installed, such as a checkout */
};

#define PT_ANY_COUNT (-1)

struct pt_source {
    /* The PYTRACE_EVENTS bit that it needs, or 0 if it is always on. */
    unsigned source;
    /* Runs as each interpreter starts. May be NULL. */
    void (*start)(bool main_interpreter);
    /* Undoes `start` in the main interpreter, which may then run again. May be NULL. */
    void (*stop)(void);
    /* Runs on a thread that was running unseen, as its open frames are recorded. May be NULL. */
    void (*greet_thread)(void);
    /* At most 16, then a row whose module is NULL. May be NULL. */
    const struct pt_watch *watches;
};

void pt_sources_start(bool main_interpreter);
void pt_sources_stop(void);
void pt_sources_greet_thread(void);

/* The number of the watch on this function, from 1 to 255; or 0. */
unsigned pt_watch_find(PyObject *code, const struct pt_symbol *symbol);
/* The number of the first of a plugin's watches. */
unsigned pt_watch_number(const struct pt_watch *watches);

void pt_watch_run(unsigned number, const struct pt_call *call);
