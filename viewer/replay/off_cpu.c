#include "viewer/replay/off_cpu.h"

#include "viewer/base/memory.h"

#include <sys/param.h>

/* A thread can't leave the CPU and come back in less time than this. */
#define SHORTEST_ABSENCE_NS 3000
/* The agent always reports the period of a wait that lasted this long. */
#define ALWAYS_MEASURED_NS 1000000
/* How many events may lie between a gap and the event that says what the thread did in it. */
#define NEARBY_EVENTS 16
/* The search for long gaps steps over this many short ones at a time. */
#define SKIPPED_GAPS 8
/* The pause that ends a wait only names its target. If it took this long, it lost its core. */
#define LONGEST_NAMING_NS 1000000

struct pt_off_cpu_period {
    size_t first, end; /* its gaps are those before these events */
    uint64_t off_ns;
    unsigned cause; /* enum pt_off_cpu_cause */
};

/* A part of a gap in which the thread may have been off the CPU. */
struct pt_off_cpu_claim {
    uint64_t length_ns;
    size_t gap;
    enum {
        OF_WAIT,
        OF_REST,
        OF_PAUSE
    } part;
    bool has_blocked;
};

/* One chunk, while it is being read. */
struct pass {
    struct pt_off_cpu *off_cpu;
    const struct pt_functions *functions;
    const struct pt_symbol_map *symbols;
    const struct pt_chunk *chunk;
    uint64_t leading_ns; /* the length of the gap before the first event */
    size_t merged;       /* how many marked gaps have been added to the result */
};

static uint64_t length_before(const struct pass *pass, size_t event)
{
    const struct pt_chunk *chunk = pass->chunk;
    return event ? (uint64_t)(chunk->times[event] - chunk->times[event - 1]) * chunk->head.unit_ns
                 : pass->leading_ns;
}

/* The marked gap before an event, or NULL. The event is one of the latest few that were read. */
static struct pt_gap *find_marked(const struct pt_off_cpu *off_cpu, size_t event)
{
    for (size_t i = off_cpu->marked_count; i-- && off_cpu->marked[i].event >= event;)
        if (off_cpu->marked[i].event == event)
            return &off_cpu->marked[i];
    return NULL;
}

static struct pt_gap *mark(const struct pass *pass, size_t event)
{
    struct pt_off_cpu *off_cpu = pass->off_cpu;
    struct pt_gap *found = find_marked(off_cpu, event);
    if (found)
        return found;
    size_t place = off_cpu->marked_count;
    PT_APPEND(off_cpu->marked, off_cpu->marked_count) = (struct pt_gap){0};
    for (; place && off_cpu->marked[place - 1].event > event; place--)
        off_cpu->marked[place] = off_cpu->marked[place - 1];
    off_cpu->marked[place] =
        (struct pt_gap){.event = (uint32_t)event, .length_ns = length_before(pass, event)};
    return &off_cpu->marked[place];
}

static void mark_pause(const struct pass *pass, size_t event, uint64_t duration_ns)
{
    const uint32_t *tags = pass->chunk->tags;
    bool is_sealing = pt_tag_detail(tags[event]) == PT_PAUSE_SEALING;
    /* A flight recorder states the stack at the end of a pause, just before it records that. */
    if (event == 1 && pt_tag_has_type(tags[0], PT_EVENT_STACK) && !length_before(pass, 1))
        event = 0;
    if (length_before(pass, event) < SHORTEST_ABSENCE_NS)
        return;
    struct pt_gap *gap = mark(pass, event);
    duration_ns = MIN(duration_ns, gap->length_ns);
    gap->length_ns -= duration_ns;
    gap->pause_ns = is_sealing ? 0 : duration_ns;
}

/* Whether the thread is in the same frame and task on both sides of this event, and the same wait
 * may so have lasted across it. */
static bool may_lie_within_wait(uint32_t tag)
{
    return pt_tag_op(tag) == PT_OP_EXTENDED && !pt_tag_has_type(tag, PT_EVENT_WAIT) &&
           !pt_tag_has_type(tag, PT_EVENT_SWITCH) && !pt_tag_has_type(tag, PT_EVENT_TASK_RUN);
}

/* The agent may record a few events of its own between a wait and the event for it. So the wait is
 * taken to lie in the longest of the gaps that it reaches back to. */
static void mark_wait(const struct pass *pass, size_t event, uint64_t duration_ns)
{
    const uint32_t *tags = pass->chunk->tags;
    size_t longest = event;
    uint64_t longest_ns = 0, reached_ns = 0;
    for (size_t i = event;; i--) {
        const struct pt_gap *marked = find_marked(pass->off_cpu, i);
        uint64_t length_ns = marked ? marked->length_ns : length_before(pass, i);
        if (length_ns > longest_ns) {
            longest = i;
            longest_ns = length_ns;
        }
        reached_ns += length_ns;
        if (!i || reached_ns >= duration_ns || event - i == NEARBY_EVENTS ||
            !may_lie_within_wait(tags[i - 1]))
            break;
    }
    struct pt_gap *gap = mark(pass, longest);
    gap->has_wait = true;
    gap->wait_event = (uint32_t)event;
    gap->wait_cause = (uint8_t)MIN(pt_tag_detail(tags[event]), PT_WAIT_CAUSE_COUNT);
    gap->recorded_ns = duration_ns;
    gap->wait_ns = MIN(duration_ns, gap->length_ns);
}

static void add_period(const struct pass *pass, size_t event, const uint64_t *payload)
{
    struct pt_off_cpu *off_cpu = pass->off_cpu;
    size_t end = event + 1;
    size_t earliest = off_cpu->period_count ? off_cpu->periods[off_cpu->period_count - 1].end : 0;
    PT_APPEND(off_cpu->periods, off_cpu->period_count) = (struct pt_off_cpu_period){
        .first = end - MIN(payload[1], end - earliest),
        .end = end,
        .off_ns = MIN(payload[0], UINT64_MAX / 1000) * 1000,
        .cause = pt_tag_detail(pass->chunk->tags[event]),
    };
}

static void read_events(const struct pass *pass, const struct pt_timing_events *timing)
{
    for (size_t i = 0; i < timing->count; i++) {
        size_t event = timing->items[i].event;
        const uint64_t *payload = pass->chunk->payload + timing->items[i].payload;
        uint32_t tag = pass->chunk->tags[event];
        if (pt_tag_type(tag) == PT_EVENT_TRACER_PAUSE)
            mark_pause(pass, event, payload[0]);
        else if (pt_tag_type(tag) == PT_EVENT_WAIT)
            mark_wait(pass, event, payload[0]);
        else if (pt_tag_payload_words(tag) >= 2)
            add_period(pass, event, payload);
    }
}

/* Adds the marked gaps before `end` to the result. */
static void add_marked(struct pass *pass, size_t end)
{
    struct pt_off_cpu *off_cpu = pass->off_cpu;
    while (pass->merged < off_cpu->marked_count && off_cpu->marked[pass->merged].event < end)
        PT_APPEND(off_cpu->gaps, off_cpu->gap_count) = off_cpu->marked[pass->merged++];
}

static void add_long_gaps(struct pass *pass, const struct pt_off_cpu_period *period)
{
    struct pt_off_cpu *off_cpu = pass->off_cpu;
    const uint32_t *times = pass->chunk->times;
    uint32_t shortest = SHORTEST_ABSENCE_NS / MAX(pass->chunk->head.unit_ns, 1);
    for (size_t i = period->first; i < period->end; i++) {
        /* Most runs of gaps are, all together, shorter than one long gap. */
        while (i && i + SKIPPED_GAPS < period->end &&
               times[i + SKIPPED_GAPS - 1] - times[i - 1] <= shortest)
            i += SKIPPED_GAPS;
        if (PT_LIKELY(i && times[i] - times[i - 1] <= shortest))
            continue;
        add_marked(pass, i + 1);
        if (!off_cpu->gap_count || off_cpu->gaps[off_cpu->gap_count - 1].event != i)
            PT_APPEND(off_cpu->gaps, off_cpu->gap_count) =
                (struct pt_gap){.event = (uint32_t)i, .length_ns = length_before(pass, i)};
    }
    add_marked(pass, period->end);
}

static bool is_wait_for_gil(const struct pass *pass, size_t event)
{
    const struct pt_chunk *chunk = pass->chunk;
    size_t last = MIN(event + NEARBY_EVENTS, chunk->head.event_count - 1);
    while (event < last && pt_tag_op(chunk->tags[event]) == PT_OP_EXTENDED)
        event++;
    uint32_t tag = chunk->tags[event];
    return pt_tag_leaves(tag) &&
           pass->functions->items[pt_symbol_map_find(pass->symbols, pt_tag_symbol(tag))].kind ==
               PT_KIND_GIL;
}

static void add_claim(struct pt_off_cpu *off_cpu, struct pt_off_cpu_claim claim)
{
    if (claim.length_ns)
        PT_APPEND(off_cpu->claims, off_cpu->claim_count) = claim;
}

static void add_claims(const struct pass *pass, size_t place, unsigned cause)
{
    struct pt_off_cpu *off_cpu = pass->off_cpu;
    const struct pt_gap *gap = &off_cpu->gaps[place];
    /* A long read or write of a file often only copies from or to the page cache. */
    bool wait_blocked = cause != PT_OFF_CPU_PREEMPTED && gap->wait_cause != PT_WAIT_FILE;
    add_claim(off_cpu, (struct pt_off_cpu_claim){gap->wait_ns, place, OF_WAIT, wait_blocked});
    add_claim(off_cpu, (struct pt_off_cpu_claim){gap->length_ns - gap->wait_ns, place, OF_REST,
                                                 is_wait_for_gil(pass, gap->event)});
    bool pause_was_preempted = gap->has_wait && gap->pause_ns >= LONGEST_NAMING_NS;
    add_claim(off_cpu,
              (struct pt_off_cpu_claim){gap->pause_ns, place, OF_PAUSE, pause_was_preempted});
}

/* Meets a claim with up to `off_ns`, and returns what it took. What falls to a pause is the
 * tracer's own time, which no report counts. */
static uint64_t grant(struct pt_off_cpu *off_cpu, struct pt_off_cpu_claim *claim, uint64_t off_ns)
{
    off_ns = MIN(off_ns, claim->length_ns);
    if (claim->part == OF_WAIT)
        off_cpu->gaps[claim->gap].wait_off_ns = off_ns;
    else if (claim->part == OF_REST)
        off_cpu->gaps[claim->gap].rest_off_ns = off_ns;
    claim->length_ns = 0;
    return off_ns;
}

/* Returns what is left. If there is too little for them all, each gets the same fraction. */
static uint64_t grant_to_blocked(struct pt_off_cpu *off_cpu, uint64_t off_ns)
{
    struct pt_off_cpu_claim *claims = off_cpu->claims;
    uint64_t claimed_ns = 0;
    for (size_t i = 0; i < off_cpu->claim_count; i++)
        claimed_ns += claims[i].has_blocked ? claims[i].length_ns : 0;
    for (size_t i = 0; i < off_cpu->claim_count; i++)
        if (claims[i].has_blocked)
            grant(off_cpu, &claims[i], pt_in_proportion(claims[i].length_ns, off_ns, claimed_ns));
    return off_ns - MIN(off_ns, claimed_ns);
}

static int longest_first(const void *left, const void *right)
{
    const struct pt_off_cpu_claim *a = left, *b = right;
    if (a->length_ns != b->length_ns)
        return a->length_ns > b->length_ns ? -1 : 1;
    if (a->gap != b->gap)
        return a->gap > b->gap ? -1 : 1;
    return (int)a->part - (int)b->part;
}

static void grant_to_longest(struct pt_off_cpu *off_cpu, uint64_t off_ns)
{
    struct pt_off_cpu_claim *claims = off_cpu->claims, *longest = claims;
    if (!off_cpu->claim_count)
        return;
    /* One gap usually takes it all, and then there is no need to sort. */
    for (size_t i = 1; i < off_cpu->claim_count; i++)
        if (longest_first(&claims[i], longest) < 0)
            longest = &claims[i];
    if (!longest->length_ns || !(off_ns -= grant(off_cpu, longest, off_ns)))
        return;
    qsort(claims, off_cpu->claim_count, sizeof *claims, longest_first);
    for (size_t i = 0; i < off_cpu->claim_count && claims[i].length_ns && off_ns; i++)
        off_ns -= grant(off_cpu, &claims[i], off_ns);
}

static void share_period(struct pass *pass, const struct pt_off_cpu_period *period)
{
    struct pt_off_cpu *off_cpu = pass->off_cpu;
    add_marked(pass, period->first);
    size_t first = off_cpu->gap_count;
    add_long_gaps(pass, period);
    off_cpu->claim_count = 0;
    for (size_t i = first; i < off_cpu->gap_count; i++) {
        off_cpu->gaps[i].is_measured = true;
        off_cpu->gaps[i].was_preempted = period->cause == PT_OFF_CPU_PREEMPTED ||
                                         period->cause == PT_OFF_CPU_WAITED_AND_PREEMPTED;
        add_claims(pass, i, period->cause);
    }
    grant_to_longest(off_cpu, grant_to_blocked(off_cpu, period->off_ns));
}

/* A wait outside every reported period is among a thread's last events, or the thread kept running
 * through it. Only a short transfer is likely to be of the second kind. */
static void judge_unmeasured_wait(struct pt_gap *gap)
{
    bool is_transfer = gap->wait_cause == PT_WAIT_FILE || gap->wait_cause == PT_WAIT_SOCKET;
    if (!is_transfer || gap->recorded_ns >= ALWAYS_MEASURED_NS)
        gap->wait_off_ns = gap->wait_ns;
}

void pt_off_cpu_share(struct pt_off_cpu *off_cpu, const struct pt_functions *functions,
                      const struct pt_symbol_map *symbols, const struct pt_chunk *chunk,
                      const struct pt_timing_events *timing, uint64_t start_ns,
                      uint64_t previous_ns)
{
    uint64_t first_ns = start_ns + (uint64_t)chunk->times[0] * chunk->head.unit_ns;
    struct pass pass = {off_cpu, functions, symbols, chunk, first_ns - previous_ns};
    off_cpu->gap_count = off_cpu->marked_count = off_cpu->period_count = 0;
    read_events(&pass, timing);
    for (size_t i = 0; i < off_cpu->period_count; i++)
        share_period(&pass, &off_cpu->periods[i]);
    add_marked(&pass, chunk->head.event_count);
    for (size_t i = 0; i < off_cpu->gap_count; i++)
        if (!off_cpu->gaps[i].is_measured)
            judge_unmeasured_wait(&off_cpu->gaps[i]);
}

void pt_off_cpu_release(struct pt_off_cpu *off_cpu)
{
    free(off_cpu->gaps);
    free(off_cpu->marked);
    free(off_cpu->periods);
    free(off_cpu->claims);
}
