#include "viewer/export/timeline/durations.h"

#include "viewer/base/memory.h"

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

static void make_heap(struct pt_durations *durations)
{
    for (size_t at = durations->heap_count / 2; at--;)
        sift_down(durations->heap, durations->heap_count, at);
}

struct pt_durations pt_durations_new(uint64_t budget)
{
    return (struct pt_durations){budget, .short_counts = pt_alloc(PT_SHORT_NS, sizeof(uint64_t))};
}

void pt_durations_add_long(struct pt_durations *durations, uint64_t ns)
{
    if (durations->heap_count <= durations->budget) {
        PT_APPEND(durations->heap, durations->heap_count) = ns;
        if (durations->heap_count > durations->budget)
            make_heap(durations);
    } else if (ns > durations->heap[0]) {
        durations->heap[0] = ns;
        sift_down(durations->heap, durations->heap_count, 0);
    }
}

void pt_durations_finish(struct pt_durations *durations, uint64_t room,
                         struct pt_filter_rules *rules)
{
    uint64_t longer = 0, *heap = durations->heap;
    if (durations->heap_count > room) {
        make_heap(durations);
        while (durations->heap_count > room + 1) {
            heap[0] = heap[--durations->heap_count];
            sift_down(heap, durations->heap_count, 0);
        }
        for (size_t i = 0; i < durations->heap_count; i++)
            longer += heap[i] > heap[0];
        rules->min_ns = heap[0] + 1;
    } else {
        longer = durations->heap_count;
        for (rules->min_ns = PT_SHORT_NS;
             rules->min_ns && longer + durations->short_counts[rules->min_ns - 1] <= room;)
            longer += durations->short_counts[--rules->min_ns];
    }
    rules->tie_quota = room - longer;
    free(durations->short_counts);
    free(heap);
}
