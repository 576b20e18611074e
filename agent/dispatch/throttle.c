#include "agent/dispatch/throttle.h"

#include "agent/os/mappings.h"
#include "agent/record/record.h"

#define SYMBOLS_MAX (1u << 18) /* later ones are never muted */
#define HIDDEN_MAX 8

/* A state is these flags, and the number of recorded frames that are open on all threads. */
#define DRAINING (1u << 31)
#define MUTED (1u << 30)
#define PINNED (1u << 29)
#define OPEN_FRAMES (PINNED - 1)

struct count {
    _Atomic uint32_t generation, state, calls;
    /* The sum of the exit times less the sum of the entry times. If no frame is open, that is the
     * total time of the calls. */
    _Atomic uint64_t balance_ns;
};

static struct count *counts; /* by symbol; pages that no symbol reaches cost nothing */
static uint32_t first_generation;
static const struct pt_settings *settings;

/* The calling thread's frames whose entries were hidden. Their exits must be hidden too. */
static PT_THREAD_LOCAL struct {
    uint32_t generation;
    struct hidden {
        uint32_t symbol, frames;
    } functions[HIDDEN_MAX];
} hidden;

void pt_throttle_start(const struct pt_settings *recording, uint32_t generation)
{
    settings = recording;
    first_generation = generation;
    if (!counts && settings->throttle_calls &&
        !(counts = pt_mapping_new(SYMBOLS_MAX * sizeof *counts)))
        pt_record_note(PT_NOTE_INFO, "nothing is throttled: out of memory");
}

bool pt_throttle_admit(uint32_t symbol, uint32_t generation)
{
    if (!counts || !settings->throttle_calls || symbol >= SYMBOLS_MAX)
        return false;
    struct count *count = &counts[symbol];
    if (count->generation != generation) {
        count->state = count->calls = 0;
        count->balance_ns = 0;
        count->generation = generation;
    }
    return true;
}

static void note_muted(uint32_t symbol)
{
    pt_record_entry(&(struct pt_entry){PT_ENTRY_MUTED, {symbol, pt_clock_ns()}});
}

bool pt_throttle_inherits(uint32_t generation, uint32_t symbol)
{
    if (generation >= first_generation)
        note_muted(symbol);
    return generation >= first_generation;
}

bool pt_throttle_hides(uint32_t symbol)
{
    return counts[symbol].state & DRAINING;
}

uint32_t pt_throttle_hidden_frames(uint32_t symbol)
{
    if (counts[symbol].state & MUTED)
        return UINT32_MAX;
    for (size_t i = 0; i < HIDDEN_MAX && hidden.generation == pt_cursor->generation; i++)
        if (hidden.functions[i].frames && hidden.functions[i].symbol == symbol)
            return hidden.functions[i].frames;
    return 0;
}

void pt_throttle_pin(uint32_t symbol)
{
    counts[symbol].state |= PINNED;
}

/* False if the event has to be recorded after all. */
static bool hide(uint32_t symbol, bool enters)
{
    if (hidden.generation != pt_cursor->generation) {
        memset(&hidden, 0, sizeof hidden);
        hidden.generation = pt_cursor->generation;
    }
    struct hidden *spare = NULL;
    for (struct hidden *each = hidden.functions; each < hidden.functions + HIDDEN_MAX; each++) {
        if (each->frames && each->symbol == symbol) {
            each->frames += enters ? 1 : -1;
            return true;
        }
        if (!each->frames || counts[each->symbol].state & MUTED)
            spare = each;
    }
    if (spare && enters)
        *spare = (struct hidden){symbol, 1};
    return spare && enters;
}

static void judge(uint32_t symbol, uint64_t now_ns)
{
    struct count *count = &counts[symbol];
    uint64_t closing_ns = (count->state & OPEN_FRAMES) * now_ns;
    uint64_t taken_ns = atomic_exchange(&count->balance_ns, -closing_ns) + closing_ns;
    count->calls = 0;
    if (taken_ns < settings->throttle_calls * settings->throttle_mean_ns &&
        !(atomic_fetch_or(&count->state, DRAINING) & DRAINING))
        note_muted(symbol);
}

static void count_exit(uint32_t symbol)
{
    struct count *count = &counts[symbol];
    uint32_t state = count->state;
    while (state & OPEN_FRAMES && !atomic_compare_exchange_weak(&count->state, &state, state - 1))
        continue;
    if (!(state & OPEN_FRAMES) || state & DRAINING)
        return;
    uint64_t now_ns = pt_cursor_last_ns(pt_cursor);
    count->balance_ns += now_ns;
    if (!pt_cursor_is_paused(pt_cursor) && ++count->calls == settings->throttle_calls)
        judge(symbol, now_ns);
}

bool pt_throttle_record(uint32_t symbol, enum pt_op op)
{
    struct count *count = &counts[symbol];
    uint32_t state = count->state;
    if (state & MUTED ||
        (state == DRAINING && atomic_compare_exchange_strong(&count->state, &state, state | MUTED)))
        return true;
    if (state & DRAINING && hide(symbol, pt_tag_enters(op)))
        return false;
    if (pt_tag_enters(op) && count->state++ & MUTED)
        return true;
    pt_record(pt_tag(op, symbol));
    if (pt_tag_enters(op))
        count->balance_ns -= pt_cursor_last_ns(pt_cursor);
    else
        count_exit(symbol);
    return false;
}
