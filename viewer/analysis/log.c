#include "viewer/analysis/log.h"

#include "viewer/analysis/frees.h"
#include "viewer/base/memory.h"
#include "viewer/output/decimal.h"
#include "viewer/replay/payload.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

struct logger {
    struct pt_sink sink;
    const struct pt_functions *functions;
    const struct pt_thread *thread;
    struct pt_frees *frees;
    bool (*visit)(void *context, const struct pt_log_record *record);
    void *context;
    bool needs_frame; /* --include is given, so events outside those functions are noise */
    bool ended;
};

static const struct {
    const char *name;
    unsigned words; /* that it needs */
} extended_events[] = {
    [PT_EVENT_TRACER_PAUSE] = {"tracer_pause", 1},
    [PT_EVENT_SWITCH] = {"switch", 1},
    [PT_EVENT_ARGUMENT] = {"argument", 1},
    [PT_EVENT_INSTANT] = {"instant", 1},
    [PT_EVENT_COUNTER] = {"counter", 2},
    [PT_EVENT_FLOW_START] = {"flow_start", 1},
    [PT_EVENT_FLOW_END] = {"flow_end", 1},
    [PT_EVENT_ALLOCATE] = {"malloc", 2},
    [PT_EVENT_FREE] = {"free", 1},
    [PT_EVENT_TASK_CREATE] = {"task_create", 1},
    [PT_EVENT_TASK_RUN] = {"task_run", 1},
    [PT_EVENT_TASK_END] = {"task_end", 1},
    [PT_EVENT_TASK_NAME] = {"task_name", 1},
};

static struct pt_shown show_number(uint64_t number)
{
    struct pt_shown shown;
    *pt_put_decimal(shown.text, number) = '\0';
    return shown;
}

static struct pt_log_record record_in(const struct logger *logger, const struct pt_frame *frame,
                                      uint64_t time_ns, const char *event, uint64_t value)
{
    return (struct pt_log_record){
        .thread = logger->thread,
        .time_ns = time_ns,
        .event = event,
        .value1 = show_number(value),
        .function = frame->function,
        .caller = frame->depth ? frame[-1].function : PT_NO_FUNCTION,
    };
}

static void emit(struct logger *logger, const struct pt_log_record *record)
{
    logger->ended = logger->ended || pt_frees_have_failed(logger->frees) ||
                    !logger->visit(logger->context, record);
}

/* Any kind but Python puts its name first, as in `c_call`. */
static void emit_frame(struct logger *logger, const struct pt_frame *frame, uint64_t time_ns,
                       const char *event, bool value)
{
    unsigned kind = logger->functions->items[frame->function].kind;
    char name[32];
    if (kind != PT_KIND_PYTHON) {
        snprintf(name, sizeof name, "%s_%s", pt_kind_name(kind), event);
        event = name;
    }
    struct pt_log_record record = record_in(logger, frame, time_ns, event, value);
    emit(logger, &record);
}

static void on_enter(struct pt_sink *sink, struct pt_frame *frame)
{
    emit_frame((struct logger *)sink, frame, frame->start_ns,
               frame->beginning == PT_BEGAN_OPEN ? "open" : "call",
               frame->beginning == PT_BEGAN_RESUME);
}

static void on_leave(struct pt_sink *sink, struct pt_frame *frame, uint64_t end_ns,
                     enum pt_ending ending)
{
    struct logger *logger = (struct logger *)sink;
    bool raised = ending == PT_ENDED_UNWIND;
    const char *event = raised || ending == PT_ENDED_EXIT ? "return" : "close";
    if (raised && logger->functions->items[frame->function].kind != PT_KIND_PYTHON)
        event = "exception";
    emit_frame(logger, frame, end_ns, event, raised);
}

static struct pt_shown show_value(const struct pt_event *event)
{
    struct pt_shown shown = {""};
    double real;
    memcpy(&real, &event->payload[1], sizeof real);
    if (pt_tag_detail(event->tag) != PT_VALUE_DOUBLE)
        snprintf(shown.text, sizeof shown.text, "%" PRId64, (int64_t)event->payload[1]);
    else if (isfinite(real))
        for (int digits = 15; digits <= 17 && (!*shown.text || strtod(shown.text, NULL) != real);)
            snprintf(shown.text, sizeof shown.text, "%.*g", digits++, real);
    return shown;
}

/* Returns the record's text, for the caller to free. */
static char *describe_labelled(const struct logger *logger, const struct pt_event *event,
                               struct pt_log_record *record)
{
    enum pt_event_type type = pt_tag_type(event->tag);
    record->caller = record->function;
    record->function = pt_symbols_find(&logger->thread->process->symbols, event->payload[0]);
    record->value1 = show_number(0);
    if (type == PT_EVENT_ARGUMENT && pt_tag_detail(event->tag) == PT_VALUE_TEXT) {
        char *value = pt_payload_text(event);
        char *text = pt_format("%s=%s", logger->functions->items[record->function].name, value);
        free(value);
        return text;
    }
    if (type != PT_EVENT_INSTANT && pt_tag_payload_words(event->tag) >= 2)
        record->value1 = show_value(event);
    return NULL;
}

static void describe_memory(const struct logger *logger, const struct pt_event *event,
                            struct pt_log_record *record)
{
    bool allocates = pt_tag_type(event->tag) == PT_EVENT_ALLOCATE;
    uint64_t size =
        allocates ? event->payload[1] : pt_frees_size(logger->frees, logger->thread, event);
    record->is_memory = true;
    record->bytes = (int64_t)(allocates ? size : -size);
    if (pt_tag_detail(event->tag) == PT_ALLOCATOR_REALLOC)
        record->event = allocates ? "realloc" : "realloc_free";
    else if (pt_tag_detail(event->tag) == PT_ALLOCATOR_CALLOC && allocates)
        record->event = "calloc";
}

static void emit_extended(struct logger *logger, const struct pt_frame *frame,
                          const struct pt_event *event)
{
    enum pt_event_type type = pt_tag_type(event->tag);
    if (type >= PT_COUNT_OF(extended_events) || !extended_events[type].name ||
        pt_tag_payload_words(event->tag) < extended_events[type].words)
        return;
    struct pt_log_record record =
        record_in(logger, frame, event->time_ns, extended_events[type].name, event->payload[0]);
    char *text = NULL;
    if (type == PT_EVENT_ALLOCATE || type == PT_EVENT_FREE) {
        describe_memory(logger, event, &record);
    } else if (type == PT_EVENT_ARGUMENT || type == PT_EVENT_INSTANT || type == PT_EVENT_COUNTER) {
        text = describe_labelled(logger, event, &record);
    } else if (type == PT_EVENT_TASK_NAME) {
        record.caller = record.function;
        record.function = PT_NO_FUNCTION;
        text = pt_payload_text(event);
    }
    record.text = text;
    emit(logger, &record);
    free(text);
}

static void on_event(struct pt_sink *sink, struct pt_frame *frame, const struct pt_event *event)
{
    struct logger *logger = (struct logger *)sink;
    if (logger->needs_frame && !frame->depth)
        return;
    if (pt_tag_op(event->tag) == PT_OP_EXTENDED) {
        emit_extended(logger, frame, event);
    } else if (pt_tag_op(event->tag) == PT_OP_LINE &&
               !(pt_tag_symbol(event->tag) & PT_LINE_CONTINUES)) {
        struct pt_log_record record =
            record_in(logger, frame, event->time_ns, "line", pt_tag_symbol(event->tag));
        emit(logger, &record);
    }
}

static void on_begin_thread(struct pt_sink *sink, const struct pt_thread *thread)
{
    ((struct logger *)sink)->thread = thread;
}

static bool has_failed(struct pt_sink *sink)
{
    return ((struct logger *)sink)->ended;
}

bool pt_log_replay(struct pt_input *input,
                   bool (*visit)(void *context, const struct pt_log_record *), void *context)
{
    struct logger logger = {
        .sink = {.begin_thread = on_begin_thread,
                 .enter = on_enter,
                 .leave = on_leave,
                 .event = on_event,
                 .has_failed = has_failed},
        .functions = &input->trace->functions,
        .frees = pt_frees_new(input),
        .needs_frame = input->selection.include != NULL,
        .visit = visit,
        .context = context,
    };
    pt_replay(input, &logger.sink);
    bool failed = pt_frees_have_failed(logger.frees);
    pt_frees_release(logger.frees);
    return !failed;
}
