/* Slices that are not calls of a function, such as a garbage collection, an import or a wait. They
 * lie on the thread's stack like calls, so each must begin and end within one frame. */
#pragma once

#include "agent/record/record.h"

#define PT_LITERAL_TEXT(literal)                                                                   \
    {                                                                                              \
        (literal), sizeof(literal) - 1                                                             \
    }

/* A symbol that is known when the agent is compiled. */
struct pt_fixed_symbol {
    struct pt_symbol symbol;
    struct pt_symbol_cache cache;
};

#define PT_FIXED_SYMBOL(symbol_kind, symbol_group, literal)                                        \
    {                                                                                              \
        .symbol = {                                                                                \
            .kind = (symbol_kind),                                                                 \
            .group = (symbol_group),                                                               \
            .name = PT_LITERAL_TEXT(literal)                                                       \
        }                                                                                          \
    }

/* The format has no fields for a counter's unit and scope, so its module and line hold them. */
static inline struct pt_symbol pt_counter_label(struct pt_text name, struct pt_text unit,
                                                bool per_thread)
{
    return (struct pt_symbol){PT_KIND_LABEL, .line = per_thread, .name = name, .module = unit};
}

static inline uint32_t pt_slice_id(struct pt_fixed_symbol *fixed)
{
    return pt_record_cached_symbol(&fixed->cache, &fixed->symbol);
}

/* Get the id anew for each end of a slice: the process may have forked between them. */
static inline void pt_slice_record(uint32_t id, enum pt_op op)
{
    if (id)
        pt_record(pt_tag(op, id));
    else
        pt_record_lost();
}

/* Adds an argument to the innermost open slice. The label's kind is PT_KIND_LABEL. */
static inline void pt_slice_argument(struct pt_fixed_symbol *label, int64_t value)
{
    const uint64_t payload[] = {pt_slice_id(label), (uint64_t)value};
    if (payload[0])
        pt_record_event(PT_EVENT_ARGUMENT, PT_VALUE_INTEGER, payload, PT_COUNT_OF(payload));
    else
        pt_record_lost();
}
