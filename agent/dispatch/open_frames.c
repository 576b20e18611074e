#include "agent/dispatch/open_frames.h"

#include "agent/cpython/frame.h"
#include "agent/cpython/own_work.h"
#include "agent/dispatch/first_sight.h"
#include "agent/dispatch/throttle.h"
#include "agent/dispatch/unseen_frames.h"
#include "agent/record/record.h"
#include "format/base/array.h"

#include <stdlib.h>

struct open_frames {
    uint32_t generation;
    struct open_frame {
        uint32_t symbol;
        int line; /* if its lines are timed */
    } * items;    /* innermost first */
    size_t count, capacity;
};

/* `object` is NULL for a frame that is just being left. */
static bool collect(struct open_frames *open, PyObject *code, PyObject *globals, PyObject *object)
{
    uint64_t state = pt_code_state(code);
    if (pt_function_generation(state) != open->generation &&
        !(state = pt_first_sight_of_code(&(struct pt_code_use){code, globals}, open->generation)))
        return false;
    uint32_t symbol = pt_function_symbol(state);
    unsigned flags = pt_function_flags(state);
    if (flags & PT_FUNCTION_COUNTED)
        pt_throttle_pin(symbol);
    if (!pt_function_is_recorded(state))
        return true;
    if (!PT_ARRAY_RESERVE(open->items, open->capacity, open->count + 1)) {
        pt_record_lost();
        return false;
    }
    open->items[open->count++] = (struct open_frame){
        symbol, flags & PT_FUNCTION_LINES && object ? pt_py.PyFrame_GetLineNumber(object) : 0};
    return true;
}

/* Returns whether the thread has any frame, apart from one that it is just entering. */
static bool collect_all(struct open_frames *open, const struct pt_call *next)
{
    /* The frame hook runs outside its frame; a monitoring callback or a profile function inside. */
    PyObject *frame = pt_py.PyEval_GetFrame();
    bool is_inside = next && frame && pt_frame_of_object(frame) == next->frame;
    if (is_inside && pt_tag_enters(next->op))
        frame = pt_frame_object_caller(frame);
    else if (!is_inside && next && next->frame && pt_tag_leaves(next->op))
        collect(open, next->code, pt_frame_globals(next->frame), NULL);
    bool has_frames = frame;
    while (frame && !pt_unseen_frames_include(frame) &&
           collect(open, pt_frame_object_code(frame), pt_frame_object_globals(frame), frame))
        frame = pt_frame_object_caller(frame);
    return has_frames;
}

void pt_open_frames_continue_line(int line)
{
    if (line > 0 && (unsigned)line < PT_LINE_CONTINUES)
        pt_record(pt_tag(PT_OP_LINE, (uint32_t)line | PT_LINE_CONTINUES));
}

static void record_frames(uint32_t generation, const struct pt_call *next, bool is_switch)
{
    struct open_frames open = {.generation = generation};
    struct pt_own_work work;
    pt_own_work_begin(&work);
    bool begun = pt_frame_objects_begin();
    pt_unseen_frames_meet_thread();
    bool has_frames = collect_all(&open, next);
    pt_frame_objects_end(begun);
    while (open.count-- && pt_cursor->generation == generation) {
        pt_record(pt_tag(PT_OP_OPEN, open.items[open.count].symbol));
        pt_open_frames_continue_line(open.items[open.count].line);
    }
    free(open.items);
    if (!is_switch)
        pt_subscriber->on_thread_found(has_frames);
    pt_own_work_end(&work);
}

uint32_t pt_open_frames_catch_up(const struct pt_call *next)
{
    uint32_t generation = pt_record_generation();
    if (generation && pt_recorder_take_inherited())
        record_frames(generation, next, false);
    return generation;
}

bool pt_open_frames_were_due(void)
{
    uint32_t generation = pt_record_generation();
    bool are_due = generation && pt_recorder_take_inherited();
    if (are_due)
        record_frames(generation, NULL, false);
    return are_due;
}

void pt_open_frames_switch(uint64_t stack_id)
{
    uint32_t generation = pt_record_generation();
    bool is_new = pt_recorder_take_inherited();
    pt_record_event(PT_EVENT_SWITCH, 0, &stack_id, 1);
    if (generation && !pt_cursor_is_paused(pt_cursor))
        record_frames(generation, NULL, !is_new);
}
