/* Finds what a mistyped word was meant to be. */
#pragma once

#include "format/base/bytes.h"

/* Set `typed` and zero the rest. */
struct pt_spelling {
    struct pt_text typed;
    const char *nearest; /* NULL while no candidate is near */
    size_t distance;
};

void pt_spelling_consider(struct pt_spelling *spelling, const char *candidate);
