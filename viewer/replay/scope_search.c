/* A *scan* replays one thread from a given time. It follows each piece that begins there to its
 * end, and adds the pieces that those hand on. The first scan follows the call. Nothing says where
 * handed work will run, so all of the process's threads are then scanned for the pieces that have
 * not begun, over a time that doubles until none is left. */
#include "viewer/replay/scope_search.h"

#include "viewer/base/memory.h"
#include "viewer/replay/detached_selection.h"
#include "viewer/replay/player.h"
#include "viewer/replay/scope_stage.h"
#include "viewer/trace/clocks.h"

#include <sys/param.h>

#define FIRST_SEARCH_NS 10000000
/* The event that says which task a call runs in is first looked for this far before it. */
#define LOOK_BACK_CHUNKS 16

/* Counts the chunks that have been played. Damage is left for the later replays to report. */
struct progress {
    struct pt_player_observer observer;
    const struct pt_plan *plan;
    size_t chunks;
};

static bool count_chunk(struct pt_player_observer *observer, struct pt_feed *feed, uint64_t events)
{
    ((struct progress *)observer)->chunks++;
    return true;
}

static void ignore_damage(struct pt_player_observer *observer, struct pt_skipped skipped)
{
    free(skipped.what);
}

static uint64_t chunk_start_ns(const struct pt_thread *thread, size_t index)
{
    return pt_clocks_convert(thread->process, thread->recorded->chunks[index].start_ns);
}

/* Plays every frame of one thread, from the chunk that has `from_ns` until the sink has enough. */
static void play(const struct pt_input *input, const struct pt_thread *thread, uint64_t from_ns,
                 struct pt_sink *sink, struct progress *progress)
{
    struct pt_selection all = {.show_importlib = input->selection.show_importlib};
    struct pt_plan plan = pt_plan_make_for_thread(input->trace, &all, thread, from_ns);
    *progress = (struct progress){{count_chunk, ignore_damage}, &plan};
    pt_play(&plan, 0, 1, sink, &progress->observer);
    progress->plan = NULL;
    pt_plan_release(&plan);
}

/* Finds the call's first entry, and the task that it runs in. */
struct entry_finder {
    struct pt_sink sink;
    struct progress progress;
    struct pt_piece call;
    size_t chunk; /* that has the entry */
    uint64_t job;
    bool is_found, knows_task;
    struct pt_keys named_tasks;
    char **names;
};

static void find_entry(struct pt_sink *sink, struct pt_frame *frame)
{
    struct entry_finder *finder = (struct entry_finder *)sink;
    if (finder->is_found || frame->origin != finder->call.id)
        return;
    finder->is_found = true;
    finder->call.function = frame->function;
    finder->call.handed_ns = finder->call.began_ns = frame->start_ns;
}

static void find_task(struct pt_sink *sink, struct pt_frame *frame, const struct pt_event *event)
{
    struct entry_finder *finder = (struct entry_finder *)sink;
    if (!finder->is_found && pt_event_changes_task(event, &finder->call.task)) {
        finder->job = event->type == PT_EVENT_WORK_BEGIN ? event->work.id : 0;
        finder->knows_task = true;
    }
    if (event->type != PT_EVENT_TASK_NAME)
        return;
    size_t count = finder->named_tasks.count;
    uint32_t number = pt_keys_add(&finder->named_tasks, &event->task.id, sizeof event->task.id);
    if (number == count)
        PT_APPEND(finder->names, count) = NULL;
    free(finder->names[number]);
    finder->names[number] = pt_strdup(event->task.name);
}

static bool has_passed_entry(struct pt_sink *sink)
{
    const struct entry_finder *finder = (struct entry_finder *)sink;
    return finder->progress.plan->threads[0].first + finder->progress.chunks > finder->chunk;
}

static bool may_have_tasks(const struct pt_trace *trace)
{
    /* The agent's filters may have left asyncio's functions out. */
    if (pt_trace_setting(trace, "include") || pt_trace_setting(trace, "exclude") ||
        pt_trace_setting(trace, "filter"))
        return true;
    for (size_t i = 0; i < trace->functions.count; i++)
        if (!strncmp(trace->functions.items[i].module, "asyncio.", strlen("asyncio.")))
            return true;
    return false;
}

/* Plays more and more of what comes before the call, until that says which task it runs in. */
static void look_back(struct entry_finder *finder, const struct pt_input *input)
{
    const struct pt_thread *thread = finder->call.thread;
    for (size_t chunks = LOOK_BACK_CHUNKS;; chunks *= 4) {
        size_t first = finder->chunk - MIN(finder->chunk, chunks);
        finder->is_found = false;
        play(input, thread, chunk_start_ns(thread, first), &finder->sink, &finder->progress);
        if (!first || !finder->is_found || finder->knows_task || !may_have_tasks(input->trace))
            return;
    }
}

static bool add_call(struct pt_call_scope *scope, const struct pt_input *input)
{
    struct pt_call_id id = input->selection.call;
    struct entry_finder finder = {
        .sink = {.enter = find_entry,
                 .leave = pt_sink_ignore_leave,
                 .event = find_task,
                 .has_failed = has_passed_entry,
                 .event_types = PT_EVENTS_THAT_CHANGE_TASK | PT_EVENT_BIT(PT_EVENT_TASK_NAME)},
        .call = {PT_PIECE_CALL, PT_NO_PIECE, .id = id.origin},
    };
    const struct pt_thread *thread = pt_call_id_find(input->trace, id, &finder.chunk);
    if (!thread)
        return false;
    finder.call.thread = thread;
    look_back(&finder, input);
    uint32_t named = pt_keys_find(&finder.named_tasks, &finder.call.task, sizeof finder.call.task);
    for (size_t i = 0; i < finder.named_tasks.count; i++) {
        if (i == named && finder.is_found)
            finder.call.task_name = finder.names[i];
        else
            free(finder.names[i]);
    }
    free(finder.names);
    pt_keys_release(&finder.named_tasks);
    if (!finder.is_found) {
        pt_say("call %s can't be shown: its chunk is damaged, or it is one of importlib's, which "
               "need --show-importlib",
               pt_call_id_show(id).text);
        return false;
    }
    scope->call_job = finder.job;
    pt_call_scope_add(scope, finder.call);
    return true;
}

/* The sink of the scans. It follows the scope stage, and so sees only what is in the scope. */
struct scanner {
    struct pt_sink sink;
    struct progress progress;
    struct pt_call_scope *scope;
    uint64_t *searched_ns; /* by piece: it has not begun on any thread before this time */
    size_t not_begun;      /* pieces that are still looked for */
    /* The rest is of the current scan. */
    const struct pt_thread *thread;
    uint64_t to_ns;   /* until when it looks for the pieces that have not begun */
    size_t first_new; /* the first piece that it has added */
    size_t awaited;   /* pieces that it is following, or expects to begin on this thread */
    uint32_t piece, task_piece; /* of the outermost frame; of the running task */
};

static void add_piece(struct scanner *scanner, enum pt_piece_kind kind,
                      const struct pt_frame *frame, const struct pt_event *event)
{
    bool is_task = kind == PT_PIECE_TASK;
    size_t count = scanner->scope->piece_count;
    PT_APPEND(scanner->searched_ns, count) = event->time_ns;
    pt_call_scope_add(
        scanner->scope,
        (struct pt_piece){
            .kind = kind,
            .parent = scanner->task_piece == PT_NO_PIECE ? scanner->piece : scanner->task_piece,
            .function = frame->function,
            .id = is_task ? event->task.id : event->work.id,
            .task = is_task ? event->task.id : 0,
            .handed_ns = event->time_ns,
            .began_ns = event->time_ns,
            .ended_ns = event->time_ns,
        });
    scanner->not_begun++;
    scanner->awaited += is_task;
}

static void begin_piece(struct scanner *scanner, uint32_t number, const struct pt_event *event)
{
    struct pt_piece *piece = &scanner->scope->pieces[number];
    if (piece->thread)
        return;
    piece->thread = scanner->thread;
    piece->began_ns = event->time_ns;
    piece->ended_ns = MAX(event->time_ns, scanner->thread->process->end_ns);
    pt_event_changes_task(event, &piece->task);
    scanner->not_begun--;
    scanner->awaited += piece->kind != PT_PIECE_TASK || number < scanner->first_new;
}

static void end_piece(struct scanner *scanner, uint32_t number, uint64_t time_ns)
{
    struct pt_piece *piece = &scanner->scope->pieces[number];
    if (piece->has_ended || piece->thread != scanner->thread)
        return;
    piece->has_ended = true;
    piece->ended_ns = time_ns;
    scanner->awaited -= scanner->awaited > 0;
}

static void on_event(struct pt_sink *sink, struct pt_frame *frame, const struct pt_event *event)
{
    struct scanner *scanner = (struct scanner *)sink;
    uint32_t number = pt_call_scope_find(scanner->scope, event);
    if (event->type == PT_EVENT_PIECE)
        scanner->piece = event->piece;
    if (event->type == PT_EVENT_TASK_RUN)
        scanner->task_piece = number;
    if (number == PT_NO_PIECE) {
        if (event->type == PT_EVENT_TASK_CREATE)
            add_piece(scanner, PT_PIECE_TASK, frame, event);
        else if (event->type == PT_EVENT_HAND_OFF)
            add_piece(scanner, event->work.kind == PT_WORK_JOB ? PT_PIECE_JOB : PT_PIECE_THREAD,
                      frame, event);
    } else if (event->type == PT_EVENT_TASK_RUN || event->type == PT_EVENT_WORK_BEGIN) {
        begin_piece(scanner, number, event);
    } else if (event->type == PT_EVENT_TASK_END || event->type == PT_EVENT_WORK_END) {
        end_piece(scanner, number, event->time_ns);
    } else if (event->type == PT_EVENT_TASK_NAME) {
        free(scanner->scope->pieces[number].task_name);
        scanner->scope->pieces[number].task_name = pt_strdup(event->task.name);
    }
}

static void end_call(struct scanner *scanner, uint64_t time_ns, enum pt_ending ending)
{
    struct pt_call_scope *scope = scanner->scope;
    scope->is_detached |= ending == PT_ENDED_DETACHED && scanner->thread == scope->pieces[0].thread;
    end_piece(scanner, 0, time_ns);
}

static void on_leave(struct pt_sink *sink, struct pt_frame *frame, uint64_t end_ns,
                     enum pt_ending ending)
{
    struct scanner *scanner = (struct scanner *)sink;
    bool is_suspended = frame->instance && frame->instance->is_suspended;
    scanner->scope->has_awaits |= is_suspended;
    if (frame->origin == scanner->scope->pieces[0].id && ending != PT_ENDED_UNFINISHED &&
        !is_suspended)
        end_call(scanner, end_ns, ending);
}

static void on_abandon(struct pt_sink *sink, const struct pt_instance *instance, uint64_t time_ns,
                       enum pt_ending ending)
{
    struct scanner *scanner = (struct scanner *)sink;
    if (instance->origin == scanner->scope->pieces[0].id && ending != PT_ENDED_UNFINISHED)
        end_call(scanner, time_ns, ending);
}

static void on_begin_thread(struct pt_sink *sink, const struct pt_thread *thread)
{
    struct scanner *scanner = (struct scanner *)sink;
    scanner->thread = thread;
    scanner->first_new = scanner->scope->piece_count;
    scanner->piece = 0;
    scanner->task_piece = PT_NO_PIECE;
}

static bool has_enough(struct pt_sink *sink)
{
    const struct scanner *scanner = (struct scanner *)sink;
    const struct pt_planned_thread *planned = &scanner->progress.plan->threads[0];
    size_t next = planned->first + scanner->progress.chunks;
    return !scanner->awaited && (!scanner->not_begun || next == planned->end ||
                                 chunk_start_ns(scanner->thread, next) > scanner->to_ns);
}

static void scan(struct scanner *scanner, const struct pt_input *input,
                 const struct pt_thread *thread, uint64_t from_ns)
{
    struct pt_sink *stage =
        pt_scope_stage_new(scanner->scope, input->trace->functions.count, &scanner->sink);
    play(input, thread, from_ns, stage, &scanner->progress);
    pt_scope_stage_free(stage);
    scanner->awaited = 0;
}

static bool has_events_between(const struct pt_thread *thread, uint64_t from_ns, uint64_t to_ns)
{
    const struct pt_image_thread *recorded = thread->recorded;
    return recorded->chunk_count && chunk_start_ns(thread, 0) <= to_ns &&
           pt_clocks_convert(thread->process, recorded->chunks[recorded->chunk_count - 1].end_ns) >=
               from_ns;
}

/* Looks for the pieces that have not begun, each for as long again as it has been looked for.
 * Returns false if there was none left to look for. */
static bool search_further(struct scanner *scanner, const struct pt_input *input)
{
    const struct pt_call_scope *scope = scanner->scope;
    const struct pt_process *process = scope->pieces[0].thread->process;
    size_t count = scope->piece_count;
    uint64_t from_ns = UINT64_MAX, to_ns = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t searched_ns = scanner->searched_ns[i];
        if (scope->pieces[i].thread || searched_ns > process->end_ns)
            continue;
        from_ns = MIN(from_ns, searched_ns);
        to_ns = MAX(to_ns,
                    searched_ns + MAX(searched_ns - scope->pieces[i].handed_ns, FIRST_SEARCH_NS));
    }
    if (!to_ns)
        return false;
    scanner->to_ns = to_ns;
    /* Workers are among the later threads, so the search goes from the last to the first. */
    for (size_t i = process->thread_count; i-- && scanner->not_begun;)
        if (has_events_between(&process->threads[i], from_ns, to_ns))
            scan(scanner, input, &process->threads[i], from_ns);
    for (size_t i = 0; i < count; i++)
        scanner->searched_ns[i] = MAX(scanner->searched_ns[i], to_ns);
    return true;
}

static void add_handed_pieces(struct pt_call_scope *scope, const struct pt_input *input)
{
    struct scanner scanner = {
        .sink = {on_begin_thread, NULL, on_leave, on_event, .abandon = on_abandon,
                 .has_failed = has_enough, .event_types = UINT64_MAX},
        .scope = scope,
        .awaited = 1,
    };
    struct pt_piece *call = &scope->pieces[0];
    size_t count = 0;
    PT_APPEND(scanner.searched_ns, count) = call->began_ns;
    call->ended_ns = MAX(call->began_ns, call->thread->process->end_ns);
    scan(&scanner, input, call->thread, call->began_ns);
    while (!scope->is_detached && search_further(&scanner, input))
        continue;
    free(scanner.searched_ns);
}

static void name_tasks_of_jobs(struct pt_call_scope *scope)
{
    for (size_t i = 1; i < scope->piece_count; i++) {
        struct pt_piece *piece = &scope->pieces[i];
        const struct pt_piece *parent = &scope->pieces[piece->parent];
        if (!piece->task_name && parent->task_name && piece->task == parent->task)
            piece->task_name = pt_strdup(parent->task_name);
    }
}

static void find_ranges(struct pt_call_scope *scope)
{
    const struct pt_process *process = scope->pieces[0].thread->process;
    scope->ranges = pt_alloc(process->thread_count, sizeof *scope->ranges);
    for (size_t i = 0; i < scope->piece_count; i++) {
        const struct pt_piece *piece = &scope->pieces[i];
        if (!piece->thread)
            continue;
        struct pt_scope_range *range = &scope->ranges[piece->thread - process->threads];
        /* A task gets its name before its first step. */
        uint64_t from_ns = piece->kind == PT_PIECE_TASK ? piece->handed_ns : piece->began_ns;
        range->from_ns = range->thread ? MIN(range->from_ns, from_ns) : from_ns;
        range->to_ns = MAX(range->to_ns, piece->ended_ns);
        range->thread = piece->thread;
    }
}

static void narrow_window(struct pt_selection *selection, const struct pt_trace *trace)
{
    struct pt_call_scope *scope = selection->scope;
    uint64_t start_ns = scope->pieces[0].began_ns, end_ns = 0;
    bool is_unfinished = false;
    for (size_t i = 0; i < scope->piece_count; i++) {
        end_ns = MAX(end_ns, scope->pieces[i].ended_ns + 1);
        is_unfinished |= scope->pieces[i].thread && !scope->pieces[i].has_ended;
    }
    scope->start_ns = start_ns;
    scope->end_ns = end_ns;
    if (pt_moment_in_trace(selection->from, trace, 0) < start_ns)
        selection->from = (struct pt_moment){.base = PT_MOMENT_FROM_START, .ns = start_ns};
    if (pt_moment_in_trace(selection->to, trace, UINT64_MAX) > end_ns && !is_unfinished)
        selection->to = (struct pt_moment){.base = PT_MOMENT_FROM_START, .ns = end_ns};
}

bool pt_scope_search(struct pt_input *input)
{
    struct pt_call_scope *scope = pt_alloc(1, sizeof *scope);
    if (!add_call(scope, input)) {
        pt_call_scope_free(scope);
        return false;
    }
    add_handed_pieces(scope, input);
    if (scope->is_detached) {
        pt_select_detached_span(input, &scope->pieces[0]);
        pt_call_scope_free(scope);
        return true;
    }
    name_tasks_of_jobs(scope);
    find_ranges(scope);
    input->selection.scope = scope;
    narrow_window(&input->selection, input->trace);
    return true;
}
