#include "viewer/replay/detached.h"

#include "viewer/base/memory.h"

#include <sys/param.h>

#define ARGUMENTS_MAX 64

enum {
    SYMBOL,
    ELAPSED_NS,
    UNCOUNTED_NS,
    THREAD_NUMBER,
    SEQUENCE_AND_INDEX,
    WORD_COUNT,
};

static void read_argument(struct pt_detached_spans *spans, struct pt_event_reader *reader,
                          uint32_t tag, uint64_t time_ns)
{
    struct pt_event argument;
    tag = pt_tag_extended(PT_EVENT_ARGUMENT, pt_tag_payload_words(tag), pt_tag_detail(tag));
    if (!pt_event_read(reader, tag, time_ns, &argument) || spans->argument_count == ARGUMENTS_MAX)
        return;
    if (argument.value.type == PT_IS_TEXT)
        argument.value.text = pt_strdup(argument.value.text);
    PT_APPEND(spans->arguments, spans->argument_count) = argument;
}

/* If the trace no longer has that thread, the current one stands in for it. */
static const struct pt_thread *find_thread(const struct pt_thread *current, uint64_t number)
{
    const struct pt_process *process = current->process;
    size_t low = 0, high = process->thread_count;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        *(process->threads[middle].recorded->number <= number ? &low : &high) = middle;
    }
    return process->threads[low].recorded->number == number ? &process->threads[low] : current;
}

static enum pt_ending ending_of(unsigned flags)
{
    if (flags & PT_DETACHED_IS_UNFINISHED)
        return PT_ENDED_UNFINISHED;
    return flags & PT_DETACHED_HAS_RAISED ? PT_ENDED_UNWIND : PT_ENDED_EXIT;
}

bool pt_detached_read(struct pt_detached_spans *spans, struct pt_event_reader *reader, uint32_t tag,
                      uint64_t time_ns, struct pt_detached_span *span)
{
    if (pt_tag_type(tag) == PT_EVENT_DETACHED_ARGUMENT) {
        read_argument(spans, reader, tag, time_ns);
        return false;
    }
    const uint64_t *words = reader->payload;
    unsigned flags = pt_tag_detail(tag);
    pt_event_skip(reader, tag);
    if (pt_tag_type(tag) == PT_EVENT_SPAN_EXIT) {
        spans->has_mark = true;
        spans->mark = flags;
        return false;
    }
    if (pt_tag_payload_words(tag) < WORD_COUNT)
        return false;
    uint64_t elapsed_ns = MIN(words[ELAPSED_NS], time_ns);
    uint64_t uncounted_ns = MIN(words[UNCOUNTED_NS], elapsed_ns);
    *span = (struct pt_detached_span){
        .frame =
            {
                .start_ns = time_ns - uncounted_ns,
                .callees_ns = uncounted_ns,
                .origin = pt_position((uint32_t)(words[SEQUENCE_AND_INDEX] >> 32),
                                      (uint16_t)words[SEQUENCE_AND_INDEX]),
                .function = pt_symbol_map_find(reader->symbols, words[SYMBOL]),
                .beginning = flags & PT_DETACHED_WAS_COUNTED ? PT_BEGAN_OPEN : PT_BEGAN_CALL,
                .outermost = true,
            },
        .ending = ending_of(flags),
        .start_ns = time_ns - elapsed_ns,
        .has_beginning = true,
        .thread = find_thread(spans->thread, words[THREAD_NUMBER]),
        .arguments = spans->arguments,
        .argument_count = spans->argument_count,
    };
    return true;
}

bool pt_detached_by_exit(const struct pt_detached_spans *spans, const struct pt_frame *frame,
                         uint32_t tag)
{
    if (spans->has_mark)
        return spans->mark == PT_SPAN_EXIT_DETACHES;
    /* In format 1 such a span was cut short, and no event follows for it. */
    return pt_tag_symbol(frame->unwind_tag) != pt_tag_symbol(tag) &&
           spans->thread->process->identity->major > 1;
}

void pt_detached_forget_arguments(struct pt_detached_spans *spans)
{
    for (size_t i = 0; i < spans->argument_count; i++)
        if (spans->arguments[i].value.type == PT_IS_TEXT)
            free((void *)spans->arguments[i].value.text);
    free(spans->arguments);
    spans->arguments = NULL;
    spans->argument_count = 0;
}

void pt_detached_clip(struct pt_detached_span *span, uint64_t from_ns)
{
    if (span->start_ns >= from_ns)
        return;
    uint64_t cut_ns = from_ns - MIN(from_ns, span->frame.start_ns);
    span->start_ns = from_ns;
    span->frame.start_ns += cut_ns;
    span->frame.callees_ns -= cut_ns;
    span->frame.beginning = PT_BEGAN_OPEN;
    span->has_beginning = false;
}
