#include "viewer/analysis/deadlocks.h"

#include "format/trace/holder.h"
#include "viewer/analysis/held_up.h"
#include "viewer/base/memory.h"

#include <sys/param.h>

/* The threads of a running process are not all read at the same moment. Waits that are this old
 * were all going on together. */
#define SETTLED_NS 100000000

struct waiter {
    struct pt_deadlocked_thread shown;
    uint32_t holder_tid;
    bool is_certain;
    size_t walk; /* the number of the search that reached it, from 1 */
};

struct finder {
    struct pt_sink sink;
    struct pt_held_up_finder held_up;
    const struct pt_function *functions;
    const struct pt_thread *thread;
    uint64_t to_ns;
    struct pt_keys ids; /* numbers the waiters by their process and tid */
    struct waiter *waiters;
    size_t waiter_count;
};

struct thread_id {
    uint64_t process, tid;
};

static void on_begin_thread(struct pt_sink *sink, const struct pt_thread *thread)
{
    struct finder *finder = (struct finder *)sink;
    finder->thread = thread;
    pt_held_up_forget(&finder->held_up);
}

static void on_event(struct pt_sink *sink, struct pt_frame *frame, const struct pt_event *event)
{
    struct finder *finder = (struct finder *)sink;
    const struct pt_wait *wait = &event->wait;
    const struct pt_process *process = finder->thread->process;
    if (event->type != PT_EVENT_WAIT || !wait->is_unfinished || wait->hold == PT_HOLD_NONE)
        return;
    uint64_t start_ns = event->time_ns - MIN(wait->duration_ns, event->time_ns);
    if (process->end_ns > finder->to_ns ||
        (process->is_running && start_ns + SETTLED_NS > process->end_ns))
        return;
    struct thread_id id = {(uintptr_t)process, finder->thread->recorded->tid};
    if (!pt_keys_claim(&finder->ids, &id, sizeof id))
        return;
    uint32_t function = pt_held_up_find(&finder->held_up, frame);
    PT_APPEND(finder->waiters, finder->waiter_count) = (struct waiter){
        {
            .thread = finder->thread,
            .function = function == PT_NO_FUNCTION ? NULL : &finder->functions[function],
            .target = pt_strdup(wait->target),
            .start_ns = start_ns,
        },
        wait->holder_tid,
        wait->hold == PT_HOLD_OWNED,
    };
}

/* NULL if the holder is not waiting itself. */
static struct waiter *holder_of(const struct finder *finder, const struct waiter *waiter)
{
    struct thread_id id = {(uintptr_t)waiter->shown.thread->process, waiter->holder_tid};
    uint32_t index = pt_keys_find(&finder->ids, &id, sizeof id);
    return index == PT_NO_KEY ? NULL : &finder->waiters[index];
}

static void release_deadlock(struct pt_deadlock *deadlock)
{
    for (size_t i = 0; i < deadlock->thread_count; i++)
        free(deadlock->threads[i].target);
    free(deadlock->threads);
}

static void add_cycle(struct pt_deadlocks *found, const struct finder *finder,
                      const struct waiter *first, const struct pt_selection *selection)
{
    struct pt_deadlock deadlock = {.is_certain = true};
    bool is_selected = false;
    const struct waiter *waiter = first;
    do {
        const struct waiter *holder = holder_of(finder, waiter);
        struct pt_deadlocked_thread shown = waiter->shown;
        shown.holder = holder->shown.thread;
        shown.target = pt_strdup(shown.target);
        PT_APPEND(deadlock.threads, deadlock.thread_count) = shown;
        deadlock.is_certain &= waiter->is_certain;
        is_selected |= pt_selection_has_thread(selection, shown.thread);
        waiter = holder;
    } while (waiter != first);
    if (is_selected)
        PT_APPEND(found->items, found->count) = deadlock;
    else
        release_deadlock(&deadlock);
}

struct pt_deadlocks pt_deadlocks_find(const struct pt_input *input)
{
    const struct pt_function *functions = input->trace->functions.items;
    struct finder finder = {
        .sink = {.begin_thread = on_begin_thread, .leave = pt_sink_ignore_leave, .event = on_event},
        .held_up = {functions},
        .functions = functions,
        .to_ns = pt_moment_in_trace(input->selection.to, input->trace, UINT64_MAX),
    };
    struct pt_input whole = *input;
    whole.selection =
        (struct pt_selection){.pids = input->selection.pids, .ranks = input->selection.ranks};
    whole.reported_no_match = true;
    pt_replay_with(&whole, &finder.sink, PT_REPLAY_KILLED_ENDS | PT_REPLAY_POSSIBLE_DEADLOCKS);

    /* Each waiter has one holder, so a search that meets its own trail has found a cycle. */
    struct pt_deadlocks found = {0};
    for (size_t i = 0; i < finder.waiter_count; i++) {
        struct waiter *waiter = &finder.waiters[i];
        while (!waiter->walk) {
            waiter->walk = i + 1;
            struct waiter *holder = holder_of(&finder, waiter);
            if (!holder)
                break;
            if (holder->walk == i + 1)
                add_cycle(&found, &finder, holder, &input->selection);
            waiter = holder;
        }
    }
    for (size_t i = 0; i < finder.waiter_count; i++)
        free(finder.waiters[i].shown.target);
    free(finder.waiters);
    pt_keys_release(&finder.ids);
    pt_held_up_forget(&finder.held_up);
    return found;
}

void pt_deadlocks_release(struct pt_deadlocks *found)
{
    for (size_t i = 0; i < found->count; i++)
        release_deadlock(&found->items[i]);
    free(found->items);
}
