#include "agent/hooks/slots.h"

#include "agent/cpython/frame.h"
#include "agent/hooks/calls.h"

/* All of this runs under the GIL. */

bool pt_slots_are_used;

struct slot {
    pt_trace_function *wanted, *ours; /* `ours` outlasts a stop, after which threads give it up */
    unsigned index;
    const char *note, *refusal;
    uint32_t noted_generation;
    bool is_refused;
};

static struct slot profile = {
    .index = 0,
    .note = "C calls are missing: they pause while the program has a profile function of its own",
    .refusal = "C calls are missing: an audit hook of the program refused sys.setprofile",
};

static struct slot trace = {
    .index = 1,
    .note = "lines are missing: they pause while the program has a trace function of its own",
    .refusal = "lines are missing: an audit hook of the program refused sys.settrace",
};

static pt_trace_function **place_of(const struct slot *slot, PyThreadState *thread)
{
    return &PT_FIELD(pt_trace_function *, thread, pt_py.layout.thread_profile_function) +
           slot->index;
}

static __attribute__((noinline)) void change(struct slot *slot, pt_trace_function *held,
                                             pt_trace_function *wanted)
{
    if (slot->is_refused)
        return;
    if (held && held != slot->ours) {
        if (wanted && slot->noted_generation != pt_cursor->generation)
            pt_record_note(PT_NOTE_LOSS, slot->note);
        slot->noted_generation = wanted ? pt_cursor->generation : slot->noted_generation;
        return;
    }
    PyObject *type, *value, *traceback;
    pt_py.PyErr_Fetch(&type, &value, &traceback);
    (slot == &profile ? pt_py.PyEval_SetProfile : pt_py.PyEval_SetTrace)(wanted, NULL);
    pt_py.PyErr_Restore(type, value, traceback);
    /* The interpreter prints each refusal, so it is not asked again. */
    slot->is_refused = *place_of(slot, pt_py.PyThreadState_GetUnchecked()) != wanted;
    if (slot->is_refused)
        pt_record_note(PT_NOTE_LOSS, slot->refusal);
}

static inline void suit(struct slot *slot, PyThreadState *thread, bool is_wanted)
{
    pt_trace_function *held = *place_of(slot, thread), *wanted = is_wanted ? slot->wanted : NULL;
    if (PT_UNLIKELY(held != wanted))
        change(slot, held, wanted);
}

bool pt_slots_enter(PyThreadState *thread, PyObject *code)
{
    bool caller_has_lines = trace.ours && *place_of(&trace, thread) == trace.ours;
    suit(&profile, thread, true);
    suit(&trace, thread, pt_word_flags(pt_code_word(code)) & PT_WORD_LINES);
    return caller_has_lines;
}

void pt_slots_leave(PyThreadState *thread, bool result_of_enter)
{
    suit(&profile, thread, true);
    suit(&trace, thread, result_of_enter);
}

void pt_slots_refresh(void)
{
    PyObject *frame = profile.ours || trace.ours ? pt_py.PyEval_GetFrame() : NULL;
    if (frame)
        pt_slots_enter(pt_py.PyThreadState_GetUnchecked(), pt_frame_object_code(frame));
}

void pt_slots_use_profile(pt_trace_function *function)
{
    profile.wanted = profile.ours = function;
    pt_slots_are_used = true;
    pt_slots_refresh();
}

void pt_slots_use_trace(pt_trace_function *function)
{
    trace.wanted = trace.ours = function;
    pt_slots_are_used = true;
}

void pt_slots_release(void)
{
    profile.wanted = trace.wanted = NULL;
    pt_slots_are_used = false;
    pt_slots_refresh();
    profile.is_refused = trace.is_refused = false;
}
