#include "viewer/export/timeline.h"

#include "viewer/base/memory.h"
#include "viewer/output/units.h"

/* Most calls are shorter than this. Counting those by duration keeps them out of the heap. */
#define SHORT_NS 65536

/* A first pass, to find the duration of the longest slice that does not fit the budget. */
struct census {
    struct pt_sink sink;
    uint64_t budget, max_depth;
    uint64_t *short_counts; /* by duration */
    uint64_t *heap;         /* the budget + 1 longest of the rest, with the least at the top */
    size_t heap_count;
};

static void sift_down(uint64_t *heap, size_t count, size_t at)
{
    uint64_t value = heap[at];
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && heap[child + 1] < heap[child];
        if (heap[child] >= value)
            break;
        heap[at] = heap[child];
    }
    heap[at] = value;
}

static void count_slice(struct pt_sink *sink, struct pt_frame *frame, uint64_t end_ns,
                        enum pt_ending ending)
{
    struct census *census = (struct census *)sink;
    uint64_t duration_ns = end_ns - frame->start_ns;
    if (frame->depth > census->max_depth)
        return;
    if (duration_ns < SHORT_NS) {
        census->short_counts[duration_ns]++;
    } else if (census->heap_count <= census->budget) {
        PT_APPEND(census->heap, census->heap_count) = duration_ns;
        if (census->heap_count > census->budget)
            for (size_t at = census->heap_count / 2; at--;)
                sift_down(census->heap, census->heap_count, at);
    } else if (duration_ns > census->heap[0]) {
        census->heap[0] = duration_ns;
        sift_down(census->heap, census->heap_count, 0);
    }
}

/* Sets the rules' min_ns and tie_quota so that they keep the budget's worth. */
static void choose_threshold(const struct census *census, struct pt_filter_rules *rules)
{
    uint64_t longer = 0;
    if (census->heap_count > census->budget) {
        for (size_t i = 0; i < census->heap_count; i++)
            longer += census->heap[i] > census->heap[0];
        rules->min_ns = census->heap[0] + 1;
    } else {
        longer = census->heap_count;
        for (rules->min_ns = SHORT_NS;
             rules->min_ns && longer + census->short_counts[rules->min_ns - 1] <= census->budget;)
            longer += census->short_counts[--rules->min_ns];
    }
    rules->tie_quota = census->budget - longer;
}

/* Each slice starts with an event, or is stated by the chunk after a gap. */
static bool surely_fits(const struct pt_trace *trace, uint64_t budget)
{
    return !budget || (trace->events <= budget && !trace->damage_count);
}

static void apply_budget(struct pt_input *input, uint64_t budget, struct pt_filter_rules *rules)
{
    struct census census = {
        .sink = {.leave = count_slice},
        .budget = budget,
        .max_depth = rules->max_depth ? rules->max_depth : UINT64_MAX,
        .short_counts = pt_alloc(SHORT_NS, sizeof *census.short_counts),
    };
    pt_replay(input, &census.sink);
    choose_threshold(&census, rules);
    free(census.short_counts);
    free(census.heap);
}

static char *describe(struct pt_filter_counts counts, const struct pt_filter_rules *rules)
{
    char *short_note = pt_format(
        "kept the %s longest slices, and left out %s of %s or less. Zoom in with --from and --to, "
        "or raise --max-slices (0 for all)",
        pt_show_count(counts.kept).text, pt_show_count(counts.too_short).text,
        pt_show_duration(rules->min_ns - 1).text);
    char *deep_note = pt_format("left out %s deeper than %s levels, which viewers can't show",
                                pt_show_counted(counts.too_deep, "slice", "slices").text,
                                pt_show_count(rules->max_depth).text);
    char *note = pt_format("%s%s%s", counts.too_short ? short_note : "",
                           counts.too_short && counts.too_deep ? "; also " : "",
                           counts.too_deep ? deep_note : "");
    free(short_note);
    free(deep_note);
    return note;
}

char *pt_timeline_replay(struct pt_input *input, struct pt_sink *sink, uint64_t max_slices,
                         uint64_t max_depth)
{
    struct pt_filter_rules rules = {.to_ns = UINT64_MAX, .max_depth = max_depth};
    if (!surely_fits(input->trace, max_slices))
        apply_budget(input, max_slices, &rules);
    struct pt_sink *filter = pt_filter_new(&rules, sink);
    pt_replay(input, filter);
    struct pt_filter_counts counts = pt_filter_finish(filter);
    if ((!counts.too_short && !counts.too_deep) || (sink->has_failed && sink->has_failed(sink)))
        return NULL;
    char *note = describe(counts, &rules);
    pt_say("%s", note);
    return note;
}
