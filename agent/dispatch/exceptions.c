#include "agent/dispatch/exceptions.h"

#include "agent/record/record.h"

PT_THREAD_LOCAL struct pt_noted_exception pt_noted_exception;

/* The type before the last one, since many programs alternate between two. */
static PT_THREAD_LOCAL struct pt_exception_type earlier;

/* Stands for a type that must be looked up each time. */
#define NOT_KNOWN ((const PyObject *)&pt_noted_exception)

static struct pt_exception_type look_up(const PyObject *type)
{
    struct pt_exception_type known = {type};
    if (!type)
        return known;
    struct pt_text name = pt_text_of(pt_type_name(type));
    known.label = pt_record_symbol(&(struct pt_symbol){PT_KIND_LABEL, .name = name});
    if (!(pt_type_flags(type) & PT_TYPE_FLAG_HEAP))
        return known;
    size_t words = name.size / sizeof(uint64_t) + 1;
    if (words > PT_EXCEPTION_NAME_WORDS || (uintptr_t)name.bytes % sizeof(uint64_t))
        return (struct pt_exception_type){NOT_KNOWN, known.label};
    for (; known.name_words < words; known.name_words++)
        known.name[known.name_words] =
            pt_get64((const uint8_t *)name.bytes + known.name_words * sizeof(uint64_t));
    return known;
}

void pt_exception_record(const PyObject *type)
{
    const struct pt_cursor *cursor = pt_cursor;
    struct pt_noted_exception *noted = &pt_noted_exception;
    /* A thread that is paused, or has yet to record, has not recorded the call's entry either. */
    if (!cursor->limit || !cursor->generation)
        return;
    if (noted->generation != cursor->generation)
        noted->last = earlier = (struct pt_exception_type){0};
    noted->generation = cursor->generation;
    noted->sequence = (uint32_t)(cursor->state >> 32);
    if (!pt_exception_type_is(&noted->last, type)) {
        struct pt_exception_type known =
            pt_exception_type_is(&earlier, type) ? earlier : look_up(type);
        earlier = noted->last;
        noted->last = known;
    }
    uint64_t label = noted->last.label;
    pt_record_event(PT_EVENT_EXCEPTION, 0, &label, 1);
}

void pt_exception_note_if_type(const PyObject *object)
{
    pt_exception_note(pt_type_flags(pt_type_of(object)) & PT_TYPE_FLAG_TYPE ? object : NULL);
}
