/* The numbers of a symbol entry that describe a Python function's code. The first two tell apart
 * functions with the same name and place. */
#pragma once

#include "format/trace/entry.h"

/* Their positions among the entry's numbers. */
enum {
    PT_SYMBOL_BODY = PT_SYMBOL_GROUP + 1, /* a hash of the function's code, or a value below */
    PT_SYMBOL_COMPILER,    /* hashes can be compared only where this is equal: see docs/format.md */
    PT_SYMBOL_HAS_NO_LOOP, /* 1 if the code is known never to jump backwards, else 0 */
    PT_SYMBOL_SUSPENDS,    /* enum pt_suspends */
};

/* Whether a function's calls can be suspended, and whether the trace says when they are. */
enum pt_suspends {
    PT_SUSPENDS_NOT_STATED = 0,
    PT_SUSPENDS_NEVER = 1,    /* except with its whole greenlet */
    PT_SUSPENDS_UNMARKED = 2, /* a plain generator, whose yields look like returns */
    PT_SUSPENDS_MARKED = 3,   /* a coroutine: see PT_EVENT_SUSPENDS */
};

enum {
    PT_BODY_UNKNOWN = 0,
    PT_BODY_OTHER = 1, /* stands for all further bodies at a place that has too many */
    PT_BODY_FIRST_HASH = 2,
};
