#include "viewer/analysis/lines.h"

#include "viewer/base/memory.h"
#include "viewer/base/order.h"

#define CACHE_SIZE 4096

/* A moment or a duration, with the cost of tracing up to it or within it. */
struct timing {
    uint64_t ns, cost_ns;
};
#define BYTES_PER_LINE 150 /* roughly, with its key */

/* Time in which at least one frame of the current thread is at a line, or in a function. */
struct stopwatch {
    struct timing total, since;
    uint32_t frames;
};

struct line {
    uint32_t owner, number;
    uint64_t hits;
    struct timing innermost;
    struct stopwatch time;
};

struct owner {
    const struct pt_function *function;
    struct pt_group_key group;
    struct stopwatch time;
    uint32_t innermost; /* the line that its innermost frame is at: an index plus one, or 0 */
    struct timing innermost_since;
};

/* The low half of a frame's `data` is its current line's index plus one, or 0. The high half is
 * what its owner's `innermost` was before the frame reached its first line. */
struct builder {
    struct pt_sink sink;
    const struct pt_functions *functions;
    bool corrects_times;
    struct pt_group_tracker groups;
    uint64_t *tasks; /* under PT_BY_TASK, the task of the open frame at each depth */
    size_t task_count;
    const struct pt_thread *thread;
    struct pt_keys line_keys, owner_keys;
    struct line *lines;
    struct owner *owners;
    size_t line_count, owner_count;
    struct cached_line {
        uint32_t function, number, index;
        const struct pt_thread *thread;
        uint64_t task;
    } cache[CACHE_SIZE];
};

static struct timing moment(const struct builder *builder, uint64_t time_ns, uint64_t cost_ns)
{
    return (struct timing){builder->corrects_times ? time_ns - cost_ns : time_ns, cost_ns};
}

static void add(struct timing *sum, struct timing more)
{
    sum->ns += more.ns;
    sum->cost_ns += more.cost_ns;
}

static void add_interval(struct timing *sum, struct timing since, struct timing until)
{
    add(sum, (struct timing){until.ns - since.ns, until.cost_ns - since.cost_ns});
}

static void start(struct stopwatch *watch, struct timing now)
{
    if (!watch->frames++)
        watch->since = now;
}

static void stop(struct stopwatch *watch, struct timing now)
{
    if (!--watch->frames)
        add_interval(&watch->total, watch->since, now);
}

static void move_innermost(struct builder *builder, struct owner *owner, uint32_t line,
                           struct timing now)
{
    if (owner->innermost)
        add_interval(&builder->lines[owner->innermost - 1].innermost, owner->innermost_since, now);
    owner->innermost = line;
    owner->innermost_since = now;
}

static uint32_t find_owner(struct builder *builder, const struct pt_function *function,
                           struct pt_group_key group)
{
    /* A file may be imported under several names, but "<string>" is another text in each module. */
    const char *module = function->file[0] == '<' ? function->module : NULL;
    const uint64_t key[] = {(uintptr_t)function->file,
                            (uintptr_t)function->name,
                            function->line,
                            (uintptr_t)module,
                            (uint64_t)group.rank,
                            (uintptr_t)group.process,
                            (uintptr_t)group.thread,
                            group.task};
    uint32_t index = pt_keys_add(&builder->owner_keys, key, sizeof key);
    if (index == builder->owner_count)
        PT_APPEND(builder->owners, builder->owner_count) = (struct owner){function, group};
    if (function->source && !builder->owners[index].function->source)
        builder->owners[index].function = function;
    return index;
}

static uint32_t find_owned_line(struct builder *builder, uint32_t owner, uint32_t number)
{
    const uint32_t key[] = {owner, number};
    uint32_t index = pt_keys_add(&builder->line_keys, key, sizeof key);
    if (index == builder->line_count)
        PT_APPEND(builder->lines, builder->line_count) = (struct line){owner, number};
    return index;
}

static uint32_t find_line(struct builder *builder, const struct pt_frame *frame, uint32_t number)
{
    uint32_t function = frame->function;
    uint64_t task = builder->tasks ? builder->tasks[frame->depth] : 0;
    struct cached_line *cached = &builder->cache[(function * 61 + number) % CACHE_SIZE];
    if (cached->function == function && cached->number == number &&
        cached->thread == builder->thread && cached->task == task)
        return cached->index;
    struct pt_group_key group = builder->groups.running;
    group.task = task;
    uint32_t owner = find_owner(builder, &builder->functions->items[function], group);
    uint32_t index = find_owned_line(builder, owner, number);
    *cached = (struct cached_line){function, number, index, builder->thread, task};
    return index;
}

static void on_begin_thread(struct pt_sink *sink, const struct pt_thread *thread)
{
    struct builder *builder = (struct builder *)sink;
    builder->thread = thread;
    pt_group_tracker_begin_thread(&builder->groups, thread);
}

static void on_enter(struct pt_sink *sink, struct pt_frame *frame)
{
    struct builder *builder = (struct builder *)sink;
    frame->data = 0;
    if (builder->groups.grouping != PT_BY_TASK)
        return;
    while (builder->task_count <= frame->depth)
        PT_APPEND(builder->tasks, builder->task_count) = 0;
    builder->tasks[frame->depth] = pt_group_tracker_find(&builder->groups, frame).task;
}

static void on_event(struct pt_sink *sink, struct pt_frame *frame, const struct pt_event *event)
{
    struct builder *builder = (struct builder *)sink;
    pt_group_tracker_note(&builder->groups, event);
    if (event->type != PT_EVENT_LINE || !frame->depth)
        return;
    uint32_t index = find_line(builder, frame, event->line.number);
    struct line *line = &builder->lines[index];
    struct owner *owner = &builder->owners[line->owner];
    struct timing now = moment(builder, event->time_ns, event->cost_ns);
    uint64_t outer_line = frame->data ? frame->data >> 32 : owner->innermost;
    if (frame->data)
        stop(&builder->lines[(uint32_t)frame->data - 1].time, now);
    else
        start(&owner->time, now);
    move_innermost(builder, owner, index + 1, now);
    start(&line->time, now);
    line->hits += !event->line.continues;
    frame->data = outer_line << 32 | (index + 1);
}

static void on_leave(struct pt_sink *sink, struct pt_frame *frame, uint64_t end_ns,
                     enum pt_ending ending)
{
    struct builder *builder = (struct builder *)sink;
    if (!frame->data)
        return;
    struct line *line = &builder->lines[(uint32_t)frame->data - 1];
    struct owner *owner = &builder->owners[line->owner];
    struct timing now = moment(builder, end_ns, frame->end_cost_ns);
    stop(&line->time, now);
    stop(&owner->time, now);
    move_innermost(builder, owner, (uint32_t)(frame->data >> 32), now);
}

static int compare_lines(const void *left, const void *right)
{
    const struct line *a = left, *b = right;
    return PT_COMPARE(a->number, b->number);
}

static int compare_functions(const void *left, const void *right)
{
    const struct pt_timed_function *first = left, *second = right;
    const struct pt_function *a = first->function, *b = second->function;
    int order = pt_group_keys_compare(&first->group, &second->group);
    if (!order)
        order = strcmp(a->file, b->file);
    if (!order)
        order = PT_COMPARE(a->line, b->line);
    if (!order)
        order = strverscmp(a->name, b->name);
    return order ? order : strcmp(a->module, b->module);
}

static struct pt_lines collect(const struct builder *builder)
{
    struct pt_lines result = {pt_alloc(builder->owner_count, sizeof *result.functions)};
    if (builder->line_count)
        qsort(builder->lines, builder->line_count, sizeof *builder->lines, compare_lines);
    for (size_t i = 0; i < builder->line_count; i++) {
        const struct line *line = &builder->lines[i];
        struct pt_timed_function *timed = &result.functions[line->owner];
        if (line->hits)
            PT_APPEND(timed->lines, timed->line_count) =
                (struct pt_line_timing){line->number,
                                        line->hits,
                                        line->time.total.ns,
                                        line->innermost.ns,
                                        line->time.total.cost_ns,
                                        line->innermost.cost_ns};
    }
    for (size_t i = 0; i < builder->owner_count; i++) {
        struct pt_timed_function timed = result.functions[i];
        timed.function = builder->owners[i].function;
        timed.group = builder->owners[i].group;
        timed.total_ns = builder->owners[i].time.total.ns;
        timed.total_cost_ns = builder->owners[i].time.total.cost_ns;
        if (timed.line_count)
            result.functions[result.function_count++] = timed;
    }
    qsort(result.functions, result.function_count, sizeof *result.functions, compare_functions);
    return result;
}

static struct builder *new_builder(const struct pt_functions *functions, bool corrects_times,
                                   struct pt_group_tracker groups)
{
    struct builder *builder = pt_alloc(1, sizeof *builder);
    builder->sink = (struct pt_sink){
        .begin_thread = on_begin_thread, .enter = on_enter, .leave = on_leave, .event = on_event};
    builder->functions = functions;
    builder->groups = groups;
    builder->corrects_times = corrects_times;
    return builder;
}

static void free_builder(struct pt_sink *sink)
{
    struct builder *builder = (struct builder *)sink;
    pt_keys_release(&builder->line_keys);
    pt_keys_release(&builder->owner_keys);
    free(builder->tasks);
    free(builder->lines);
    free(builder->owners);
    free(builder);
}

static struct pt_sink *new_partial(const struct pt_sink *sink)
{
    const struct builder *builder = (const struct builder *)sink;
    return &new_builder(builder->functions, builder->corrects_times, builder->groups)->sink;
}

static size_t finish_partial(struct pt_sink *sink)
{
    const struct builder *partial = (struct builder *)sink;
    return sizeof *partial + (partial->line_count + partial->owner_count) * BYTES_PER_LINE;
}

static void merge(struct pt_sink *sink, struct pt_sink *partial_sink)
{
    struct builder *builder = (struct builder *)sink, *partial = (struct builder *)partial_sink;
    for (size_t i = 0; i < partial->owner_count; i++) {
        uint32_t owner = find_owner(builder, partial->owners[i].function, partial->owners[i].group);
        add(&builder->owners[owner].time.total, partial->owners[i].time.total);
    }
    for (size_t i = 0; i < partial->line_count; i++) {
        const struct line *more = &partial->lines[i];
        const struct owner *its_owner = &partial->owners[more->owner];
        uint32_t owner = find_owner(builder, its_owner->function, its_owner->group);
        uint32_t index = find_owned_line(builder, owner, more->number);
        builder->lines[index].hits += more->hits;
        add(&builder->lines[index].innermost, more->innermost);
        add(&builder->lines[index].time.total, more->time.total);
    }
}

static const struct pt_reducer reducer = {new_partial, finish_partial, merge, free_builder};

struct pt_lines pt_lines_build(struct pt_input *input, enum pt_grouping grouping)
{
    struct pt_group_tracker groups = pt_group_tracker_make(input, grouping);
    struct builder *builder = new_builder(&input->trace->functions, input->corrects_times, groups);
    builder->sink.reducer = &reducer;
    pt_replay_with(input, &builder->sink, PT_REPLAY_FOR_TOTALS);
    struct pt_lines lines = collect(builder);
    free_builder(&builder->sink);
    pt_group_tracker_release(&groups);
    return lines;
}

void pt_lines_release(struct pt_lines *lines)
{
    for (size_t i = 0; i < lines->function_count; i++)
        free(lines->functions[i].lines);
    free(lines->functions);
}
