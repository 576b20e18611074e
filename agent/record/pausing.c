#include "agent/record/pausing.h"

#include "agent/storage/run_state.h"

/* Written under the recorder's lock. A forked child inherits them. */
static atomic_bool process_is_paused;
static _Atomic uint64_t order_seen;

/* Tells readers whether the open calls of this process go on counting. */
static _Atomic uint64_t *followed_order(const struct pt_recorder *recorder)
{
    return &recorder->output.buffers.header->followed_order;
}

/* With the recorder's lock held. */
static void adopt(struct pt_recorder *recorder, uint64_t order, bool paused)
{
    atomic_store(&process_is_paused, paused);
    atomic_store(&order_seen, order);
    bool is_first = !atomic_exchange(followed_order(recorder), (order & ~(uint64_t)1) | paused);
    if (is_first && paused)
        pt_output_add_entry(&recorder->output, &(struct pt_entry){PT_ENTRY_BEGAN_PAUSED});
    if (!paused || recorder->noted_as_paused)
        return;
    recorder->noted_as_paused = true;
    struct pt_text text = pt_text_of("recording was paused for some or all of the time");
    pt_output_add_entry(&recorder->output,
                        &(struct pt_entry){PT_ENTRY_NOTE, {PT_NOTE_INFO, pt_clock_ns()}, {text}});
}

static void close_frames(struct pt_thread_buffer *lane)
{
    pt_thread_buffer_record(lane, pt_tag_extended(PT_EVENT_SWITCH, 1, 0), &lane->stack_id);
}

static void pause_lane(struct pt_thread_buffer *lane)
{
    /* Sealing is also how the stack's id comes to be known. */
    if ((uint32_t)lane->cursor->state && pt_thread_buffer_renew(lane)) {
        if (!lane->awaits_frames)
            lane->stack_id = lane->stack.id;
        pt_thread_buffer_record(lane, pt_tag_extended(PT_EVENT_TASK_RUN, 1, 0), &(uint64_t){0});
        close_frames(lane);
    }
    lane->awaits_frames = false;
}

bool pt_pausing_follow(struct pt_recorder *recorder, struct pt_thread_buffer *lane)
{
    const _Atomic uint64_t *order = pt_run_state_order();
    if (lane->paused
            ? pt_cursor_is_paused(lane->cursor)
            : atomic_load(order) == atomic_load(&order_seen) && !atomic_load(&process_is_paused) &&
                  atomic_load(followed_order(recorder)))
        return lane->paused;

    struct pt_critical_section section;
    if (!pt_critical_section_enter(&section))
        return lane->paused;
    pthread_mutex_lock(&recorder->lock);
    uint64_t latest = atomic_load(order);
    bool paused = latest == order_seen ? process_is_paused : pt_order_is_pause(latest);
    adopt(recorder, latest, paused);
    lane->cursor->order = order;
    atomic_store(&lane->cursor->paused_order, paused ? latest : 0);
    pthread_mutex_unlock(&recorder->lock);
    pt_critical_section_leave(&section);

    if (paused && !lane->paused)
        pause_lane(lane);
    else if (!paused && lane->paused)
        lane->awaits_frames = true;
    lane->paused = paused;
    lane->cursor->limit = 0;
    return paused;
}

bool pt_pausing_take_frames(struct pt_thread_buffer *lane)
{
    if (!lane->awaits_frames || lane->paused)
        return false;
    lane->awaits_frames = false;
    if ((uint32_t)lane->cursor->state || lane->stack.depth || lane->stack_id)
        close_frames(lane);
    return true;
}

void pt_pausing_set(struct pt_recorder *recorder, bool paused)
{
    struct pt_critical_section section;
    if (!pt_critical_section_enter(&section))
        return;
    pthread_mutex_lock(&recorder->lock);
    adopt(recorder, atomic_load(pt_run_state_order()), paused);
    for (struct pt_thread_buffer *lane = recorder->lanes; lane; lane = lane->next)
        atomic_store(&lane->cursor->paused_order, 0);
    pthread_mutex_unlock(&recorder->lock);
    pt_critical_section_leave(&section);
    struct pt_thread_buffer *own = pt_recorder_own_buffer();
    if (own)
        pt_pausing_follow(recorder, own);
}

bool pt_pausing_is_paused(void)
{
    uint64_t latest = atomic_load(pt_run_state_order());
    return latest == order_seen ? process_is_paused : pt_order_is_pause(latest);
}

void pt_pausing_reset(struct pt_recorder *recorder)
{
    recorder->noted_as_paused = false;
    atomic_store(&process_is_paused, false);
    atomic_store(&order_seen, 0);
}
