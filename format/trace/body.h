/* The numbers of a symbol entry that describe a Python function's code. The first two tell apart
 * functions with the same name and place. */
#pragma once

#include "format/trace/entry.h"

/* Their positions among the entry's numbers. */
enum {
    PT_SYMBOL_BODY = PT_SYMBOL_GROUP + 1, /* a hash of the function's code, or a value below */
    PT_SYMBOL_COMPILER,    /* hashes can be compared only where this is equal: see docs/format.md */
    PT_SYMBOL_HAS_NO_LOOP, /* 1 if the code is known never to jump backwards, else 0 */
};

enum {
    PT_BODY_UNKNOWN = 0,
    PT_BODY_OTHER = 1, /* stands for all further bodies at a place that has too many */
    PT_BODY_FIRST_HASH = 2,
};
