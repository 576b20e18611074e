/* The frame that a `with span()` belongs to. A generator's or a coroutine's spans close with it
 * when it yields, and are resumed with it. */
#pragma once

#include "agent/record/span_thread.h"

struct pt_owner {
    const void *frame; /* NULL unless it can be resumed */
    /* A context manager may enter the span on the owner's behalf. This is then the symbol of its
     * outermost frame, which the span must outlast. Otherwise it is 0. */
    uint32_t helper_symbol;
};

/* For a span that the calling thread is entering. It must be recording, and hold the GIL. */
struct pt_owner pt_owner_find(void);

/* Has the span resumed with its owner, if it has one, until it is released. */
void pt_owner_adopt(const struct pt_span_thread *thread, struct pt_open_span span);
void pt_owner_release(struct pt_open_span span);
