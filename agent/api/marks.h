/* Instants, counters and arguments, for both the C header and the Python module. */
#pragma once

#include "agent/record/span_thread.h"

struct pt_mark_value {
    struct pt_text name;
    enum pt_value_type type;
    union {
        int64_t integer;
        double real;
        uint64_t bits;
    };
    struct pt_text text;
};

/* False if it was not recorded, so that its arguments would describe something else. */
bool pt_mark_instant(struct pt_span_thread *caller, struct pt_text name);

/* Describes the instant or the span that was recorded just before. */
void pt_mark_argument(struct pt_span_thread *caller, const struct pt_mark_value *argument);

/* `sample` is a number. */
void pt_mark_counter(const struct pt_mark_value *sample, struct pt_text unit);
