#include "agent/api/marks.h"

bool pt_mark_instant(struct pt_span_thread *caller, struct pt_text name)
{
    uint64_t label = pt_span_thread_symbol(caller, PT_KIND_LABEL, name, (struct pt_text){0});
    if (label)
        pt_record_event(PT_EVENT_INSTANT, 0, &label, 1);
    return label;
}

void pt_mark_argument(struct pt_span_thread *caller, const struct pt_mark_value *argument)
{
    uint64_t label =
        pt_span_thread_symbol(caller, PT_KIND_LABEL, argument->name, (struct pt_text){0});
    if (label && argument->type == PT_VALUE_TEXT)
        pt_record_text_event(PT_EVENT_ARGUMENT, PT_VALUE_TEXT, label, argument->text);
    else if (label)
        pt_record_event(PT_EVENT_ARGUMENT, argument->type, (uint64_t[]){label, argument->bits}, 2);
}

void pt_mark_counter(const struct pt_mark_value *sample, struct pt_text unit)
{
    struct pt_span_thread *caller = pt_span_thread_enter();
    if (!caller)
        return;
    uint64_t label = pt_span_thread_symbol(caller, PT_KIND_LABEL, sample->name, unit);
    if (label)
        pt_record_event(PT_EVENT_COUNTER, sample->type, (uint64_t[]){label, sample->bits}, 2);
    pt_span_thread_leave(caller);
}
