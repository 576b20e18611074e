#include "viewer/analysis/frame_waits.h"

#include "viewer/base/memory.h"

#include <sys/param.h>

/* Each frame is cleared only once while it is open, so deep stacks take linear time. */
static void extend(struct pt_frame_waits *waits, uint32_t depth)
{
    if (depth >= waits->capacity) {
        waits->capacity = 2 * (size_t)depth;
        waits->frames = pt_resize(waits->frames, waits->capacity, sizeof *waits->frames);
    }
    while (waits->depth < depth)
        waits->frames[++waits->depth] = (struct pt_open_waits){0};
}

void pt_frame_waits_note(struct pt_frame_waits *waits, const struct pt_frame *frame,
                         const struct pt_event *event)
{
    if (event->type != PT_EVENT_WAIT || !frame->depth)
        return;
    extend(waits, frame->depth);
    struct pt_waited *self = &waits->frames[frame->depth].self;
    /* No wait is longer than its frame has been open, whatever a damaged trace says. */
    uint64_t wait_ns = MIN(event->wait.off_cpu_ns, event->time_ns - frame->start_ns);
    pt_waited_add(self, (struct pt_waited){wait_ns, event->wait.is_idle ? wait_ns : 0});
}

struct pt_stretch_waits pt_frame_waits_leave(struct pt_frame_waits *waits,
                                             const struct pt_frame *frame, uint64_t end_ns)
{
    if (!pt_frame_waits_has(waits, frame))
        return (struct pt_stretch_waits){0};
    const struct pt_open_waits *open = &waits->frames[frame->depth];
    struct pt_stretch_waits stretch = {.total = open->callees};
    stretch.self.wait_ns = MIN(open->self.wait_ns, pt_frame_self_ns(frame, end_ns));
    stretch.self.idle_ns = MIN(open->self.idle_ns, stretch.self.wait_ns);
    pt_waited_add(&stretch.total, stretch.self);
    waits->depth = frame->depth - 1;
    if (waits->depth)
        pt_waited_add(&waits->frames[waits->depth].callees, stretch.total);
    return stretch;
}

void pt_frame_waits_release(struct pt_frame_waits *waits)
{
    free(waits->frames);
    *waits = (struct pt_frame_waits){0};
}

const struct pt_process *pt_input_process_without_waits(const struct pt_input *input)
{
    for (size_t p = 0; p < input->trace->process_count; p++) {
        const struct pt_process *process = &input->trace->processes[p];
        for (size_t t = 0; t < process->thread_count && !process->records_waits; t++)
            if (pt_input_has_thread(input, &process->threads[t]))
                return process;
    }
    return NULL;
}
