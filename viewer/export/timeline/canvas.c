#include "viewer/export/timeline/canvas.h"

#include "format/trace/record.h"
#include "viewer/base/memory.h"

struct pt_track pt_canvas_add_track(struct pt_canvas *canvas, enum pt_track_kind kind,
                                    const char *name, const char *unit)
{
    struct pt_track track = {++canvas->track_count, kind, name, unit};
    pt_canvas_writer(canvas)->add_track(canvas->writer, &track);
    return track;
}

void pt_canvas_offer(struct pt_canvas *canvas, const struct pt_mark *slice)
{
    uint64_t duration_ns = slice->end_ns - slice->start_ns;
    if (slice->end_ns <= slice->start_ns || duration_ns < canvas->input->selection.min_duration_ns)
        return;
    if (duration_ns < canvas->min_ns) {
        canvas->left_out.too_short++;
        return;
    }
    canvas->kept++;
    pt_canvas_writer(canvas)->slice(canvas->writer, slice);
}

const struct pt_function *pt_canvas_label(const struct pt_canvas *canvas, uint64_t symbol)
{
    uint32_t label = pt_symbols_find(&canvas->thread->process->symbols, symbol);
    return &canvas->input->trace->functions.items[label];
}

uint64_t pt_canvas_arrow_id(const struct pt_canvas *canvas, uint64_t id)
{
    const char *run = canvas->thread->process->identity->run;
    if (!strcmp(run, canvas->input->trace->run))
        return id;
    return id ^ (uint64_t)pt_checksum(run, strlen(run)) << 32;
}

struct pt_value pt_payload_number(const struct pt_event *event)
{
    struct pt_value value = {.type = pt_tag_detail(event->tag) == PT_VALUE_DOUBLE ? PT_IS_REAL
                                                                                  : PT_IS_INTEGER};
    memcpy(&value.integer, &event->payload[1], sizeof value.integer);
    return value;
}
