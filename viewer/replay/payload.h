/* What an extended event holds. */
#pragma once

#include "viewer/replay/sink.h"

static inline bool pt_tag_has_type(uint32_t tag, enum pt_event_type type)
{
    return pt_tag_op(tag) == PT_OP_EXTENDED && pt_tag_type(tag) == type;
}

/* The event's type if it is about a task, else 0. */
static inline unsigned pt_task_event_type(const struct pt_event *event)
{
    unsigned type = pt_tag_type(event->tag);
    return pt_tag_op(event->tag) == PT_OP_EXTENDED && pt_tag_payload_words(event->tag) &&
                   type >= PT_EVENT_TASK_CREATE && type <= PT_EVENT_TASK_NAME
               ? type
               : 0;
}

static inline bool pt_is_allocation(const struct pt_event *event)
{
    return pt_tag_has_type(event->tag, PT_EVENT_ALLOCATE) && pt_tag_payload_words(event->tag) >= 2;
}

/* The text that follows an event's first word, which it must have. The caller frees it. */
char *pt_payload_text(const struct pt_event *event);
