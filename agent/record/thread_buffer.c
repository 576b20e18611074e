#include "agent/record/thread_buffer.h"

#include "agent/os/critical_section.h"
#include "agent/os/mappings.h"
#include "agent/session/config.h"
#include "format/trace/event.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A buffer this old is sealed at its next event, so its times fit their 31 bits. */
#define CHUNK_AGE_MAX_NS 10000000000u

_Static_assert(CHUNK_AGE_MAX_NS / PT_UNIT_NS < PT_CHUNK_SPAN_MAX / 4 * 3, "room for one window");

struct pt_thread_buffer *pt_thread_buffer_new(struct pt_output *output)
{
    struct pt_thread_buffer *lane = calloc(1, sizeof *lane);
    if (lane)
        lane->cursor = pt_mapping_new_wiped_on_fork(sizeof *lane->cursor);
    if (!lane || !lane->cursor) {
        pt_output_stop(output, "out of memory");
        free(lane);
        return NULL;
    }
    lane->output = output;
    lane->finished = true;
    return lane;
}

void pt_thread_buffer_drop_slot(struct pt_thread_buffer *lane)
{
    if (lane->slot)
        munmap(lane->slot, PT_LIVE_SLOT_SIZE);
    lane->slot = NULL;
}

void pt_thread_buffer_retire(struct pt_thread_buffer *lane)
{
    pthread_mutex_lock(&lane->lock);
    lane->stranded = false;
    /* The owner may be writing these too. At worst it fills the blank slot for a moment. */
    __atomic_store_n(&lane->cursor->generation, 0, __ATOMIC_RELAXED);
    __atomic_store_n(&lane->cursor->limit, 0, __ATOMIC_RELAXED);
    atomic_store(&lane->cursor->paused_order, 0);
    if (lane->slot)
        pt_mapping_blank(lane->slot, PT_LIVE_SLOT_SIZE);
    lane->retired = true;
    pthread_mutex_unlock(&lane->lock);
}

static void start_buffer(struct pt_thread_buffer *lane, uint64_t not_before_ns)
{
    struct pt_live_slot *slot = lane->slot;
    uint64_t now = pt_clock_ns();
    slot->start_unix_ns = pt_clock_to_unix(now);
    slot->start_ns = now > not_before_ns ? now : not_before_ns;
    lane->cursor->payload_count = 0;
    lane->cursor->state = atomic_load(&slot->state);
    lane->cursor->limit = 0;
}

bool pt_thread_buffer_begin(struct pt_thread_buffer *lane, uint32_t thread, uint32_t generation)
{
    if (lane->retired)
        pt_thread_buffer_drop_slot(lane);
    if (!lane->slot && !(lane->slot = pt_output_add_slot(lane->output, &lane->durable)))
        return false;
    struct pt_live_slot *slot = lane->slot;
    pthread_mutex_lock(&lane->lock);
    lane->finished = lane->retired = false;
    pt_stack_release(&lane->stack);
    lane->paused = lane->awaits_frames = false;
    lane->stack_id = lane->sampled_ns = 0;
    slot->thread = thread;
    slot->tid = (uint32_t)syscall(SYS_gettid);
    slot->first_sequence = (uint32_t)(atomic_load(&slot->state) >> 32);
    *lane->cursor = (struct pt_cursor){.generation = generation, .slot = slot};
    start_buffer(lane, 0);
    pthread_mutex_unlock(&lane->lock);
    return true;
}

static bool has_room(const struct pt_thread_buffer *lane, unsigned payload_words, uint64_t now)
{
    return (uint32_t)lane->cursor->state + lane->cursor->payload_count + payload_words <
               PT_LIVE_SLOT_WORDS &&
           now < lane->slot->start_ns + CHUNK_AGE_MAX_NS;
}

static void put(struct pt_thread_buffer *lane, const struct pt_clock_anchor *anchor, uint32_t tag,
                const uint64_t *payload)
{
    struct pt_cursor *cursor = lane->cursor;
    uint64_t start_ns = lane->slot->start_ns;
    unsigned words = payload ? pt_tag_payload_words(tag) : 0;
    for (unsigned i = 0; i < words; i++)
        lane->slot->words[PT_LIVE_SLOT_WORDS - ++cursor->payload_count] = payload[i];

    cursor->base = (anchor->ns > start_ns ? anchor->ns - start_ns : 0) << (32 - PT_UNIT_SHIFT);
    cursor->anchor_ticks = anchor->ticks;
    cursor->rate = anchor->rate >> PT_UNIT_SHIFT;
    cursor->window = anchor->window;
    bool may_hurry = anchor->window && !lane->awaits_frames;
    cursor->limit = may_hurry ? (uint32_t)PT_LIVE_SLOT_WORDS - cursor->payload_count : 0;
    pt_cursor_put(cursor, cursor->base, tag);
}

/* With the lane's lock held. False if the events stay in the slot; else they were written, or
 * counted as lost. */
static bool write_out(struct pt_thread_buffer *lane, uint64_t *end_ns)
{
    struct pt_live_slot *slot = lane->slot;
    /* Pairs with pt_cursor_put, which the owner may be running. */
    uint64_t state = atomic_load_explicit(&slot->state, memory_order_acquire);
    struct pt_chunk_head head = {
        .thread = slot->thread,
        .tid = slot->tid,
        .sequence = (uint32_t)(state >> 32) - slot->first_sequence,
        .event_count = (uint32_t)state,
        .unit_ns = PT_UNIT_NS,
    };
    *end_ns = 0;
    if (!head.event_count)
        return true;
    head.start_ns = slot->start_ns;
    head.start_unix_ns = slot->start_unix_ns;

    enum pt_write_result result = PT_WRITE_FAILED;
    struct pt_pooled_encoder *taken = pt_encoders_take(&lane->output->encoders);
    if (taken) {
        struct pt_encoded chunk =
            pt_encode_chunk(taken->encoder, &head, slot->words, PT_LIVE_SLOT_WORDS, &lane->stack);
        result = pt_output_write_chunk(lane->output, chunk, taken->encoder);
        pt_encoders_give_back(taken);
    } else {
        pt_output_stop(lane->output, "out of memory");
    }
    *end_ns = pt_chunk_end_ns(&head);
    if (result == PT_WRITTEN)
        return true;
    /* A reader finds them in the live file, unless that would break the size limit. */
    lane->finished = true;
    lane->stranded = result == PT_WRITE_FAILED && lane->durable;
    if (!lane->stranded)
        pt_output_count_lost(lane->output, head.event_count);
    return !lane->stranded;
}

bool pt_thread_buffer_seal(struct pt_thread_buffer *lane)
{
    uint64_t end_ns;
    pthread_mutex_lock(&lane->lock);
    if (!lane->finished && write_out(lane, &end_ns)) {
        if ((uint32_t)lane->cursor->state)
            pt_live_file_advance(&lane->slot->state);
        start_buffer(lane, end_ns);
    }
    bool usable = !lane->finished;
    pthread_mutex_unlock(&lane->lock);
    lane->cursor->limit = 0;
    return usable && !atomic_load(&lane->output->stopped);
}

/* A slot has no head to state its stack in, and the chunks before it may be discarded. */
static void state_stack(struct pt_thread_buffer *lane, const struct pt_clock_anchor *anchor)
{
    const struct pt_stack *stack = &lane->stack;
    uint64_t payload[PT_PAYLOAD_MAX] = {stack->id};
    unsigned words = 1 + (stack->depth + 1) / 2;
    if (stack->unknown || words > PT_PAYLOAD_MAX)
        return;
    if (stack->depth)
        memcpy(payload + 1, stack->frames + 1, stack->depth * sizeof *stack->frames);
    put(lane, anchor, pt_tag_extended(PT_EVENT_STACK, words, 0), payload);
}

/* Seals the buffer, and starts the next with how long that took. Moves the anchor to its end. */
static bool renew(struct pt_thread_buffer *lane, struct pt_clock_anchor *anchor)
{
    struct pt_critical_section section;
    if (!pt_critical_section_enter(&section))
        return false;
    bool sealed = pt_thread_buffer_seal(lane);
    pt_critical_section_leave(&section);
    if (!sealed)
        return false;
    uint64_t began_ns = anchor->ns;
    *anchor = pt_clock_take_anchor();
    uint64_t pause_ns = anchor->ns - began_ns;
    if (pt_config.settings.keep_last)
        state_stack(lane, anchor);
    put(lane, anchor, pt_tag_extended(PT_EVENT_TRACER_PAUSE, 1, PT_PAUSE_SEALING), &pause_ns);
    return true;
}

uint64_t pt_thread_buffer_record(struct pt_thread_buffer *lane, uint32_t tag,
                                 const uint64_t *payload)
{
    struct pt_clock_anchor anchor = pt_clock_take_anchor();
    if (!has_room(lane, payload ? pt_tag_payload_words(tag) : 0, anchor.ns) &&
        !renew(lane, &anchor))
        return 0;
    put(lane, &anchor, tag, payload);
    return anchor.ns;
}

void pt_thread_buffer_record_pause(struct pt_thread_buffer *lane, uint64_t began_ns)
{
    struct pt_clock_anchor anchor = pt_clock_take_anchor();
    uint64_t last_ns = pt_cursor_last_ns(lane->cursor);
    began_ns = began_ns > last_ns ? began_ns : last_ns;
    uint64_t pause_ns = anchor.ns > began_ns ? anchor.ns - began_ns : 0;
    /* Sealing records a pause of its own, which then starts earlier. */
    if (has_room(lane, 1, anchor.ns))
        put(lane, &anchor, pt_tag_extended(PT_EVENT_TRACER_PAUSE, 1, PT_PAUSE_OTHER), &pause_ns);
    else
        renew(lane, &(struct pt_clock_anchor){.ns = began_ns});
}

bool pt_thread_buffer_renew(struct pt_thread_buffer *lane)
{
    struct pt_clock_anchor anchor = pt_clock_take_anchor();
    return renew(lane, &anchor);
}

bool pt_thread_buffer_finish(struct pt_thread_buffer *lane)
{
    uint64_t end_ns;
    pthread_mutex_lock(&lane->lock);
    if (!lane->finished)
        write_out(lane, &end_ns);
    lane->finished = true;
    bool emptied = !lane->stranded;
    pthread_mutex_unlock(&lane->lock);
    return emptied;
}
