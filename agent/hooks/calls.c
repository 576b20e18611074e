#include "agent/hooks/calls.h"

#include "agent/cpython/frame.h"
#include "agent/record/recorder.h"
#include "agent/sources/sources.h"

#include <stdlib.h>

#define WATCH_MASK ((1u << PT_GENERATION_SHIFT) - 1)

static bool is_current(uint64_t word, uint32_t generation)
{
    return ((word >> 32) & ~(uint64_t)WATCH_MASK) == generation;
}

/* 0 if recording has stopped. */
static uint64_t learn_word(PyObject *code, PyObject *globals, uint32_t generation)
{
    struct pt_symbol symbol;
    uint64_t word = 0;
    uint32_t id = pt_code_describe(code, globals, &symbol) ? pt_record_symbol(&symbol) : 0;
    if (id) {
        word = (uint64_t)(generation | pt_watch_find(code, &symbol)) << 32 | pt_tag(0, id);
        pt_code_set_word(code, word);
    }
    pt_code_release_symbol(&symbol);
    return word;
}

struct open_frames {
    uint32_t generation;
    PyObject *entering; /* a frame whose own event is about to be recorded */
    uint32_t *tags;     /* innermost first */
    size_t count, capacity;
};

static bool collect_frame(void *context, PyObject *code, PyObject *globals)
{
    struct open_frames *open = context;
    bool skipped = code == open->entering;
    open->entering = NULL;
    if (skipped)
        return true;
    if (open->count == open->capacity) {
        uint32_t *tags = reallocarray(open->tags, 2 * open->capacity + 64, sizeof *tags);
        if (!tags)
            return false;
        open->tags = tags;
        open->capacity = 2 * open->capacity + 64;
    }
    uint64_t word = pt_code_word(code);
    if (!is_current(word, open->generation))
        word = learn_word(code, globals, open->generation);
    if (word)
        open->tags[open->count++] = (uint32_t)word | PT_OP_OPEN;
    return word;
}

/* The frames that a forked child was born with, before the event on `code` if there is one. */
static void record_inherited_frames(uint32_t generation, PyObject *code, enum pt_op op, void *frame)
{
    struct open_frames open = {.generation = generation};
    struct pt_aside aside;
    pt_python_step_aside(&aside);
    /* The frame hook runs outside its frame, and a monitoring callback inside. */
    if (frame && pt_tag_leaves(op))
        collect_frame(&open, code, pt_frame_globals(frame, code));
    else if (!frame && pt_tag_enters(op))
        open.entering = code;
    pt_frames_walk(collect_frame, &open);
    while (open.count)
        pt_record(open.tags[--open.count]);
    free(open.tags);
    pt_python_step_back(&aside);
}

void pt_calls_switch_stack(uint64_t stack_id)
{
    uint32_t generation = pt_record_generation();
    pt_recorder_take_inherited();
    pt_record_event(PT_EVENT_SWITCH, 0, &stack_id, 1);
    if (generation)
        record_inherited_frames(generation, NULL, PT_OP_OPEN, NULL);
}

static void run_watch(unsigned watch, const struct pt_call *call)
{
    struct pt_aside aside;
    pt_python_step_aside(&aside);
    pt_watch_run(watch, call);
    pt_python_step_back(&aside);
}

void pt_calls_record_slowly(PyObject *code, enum pt_op op, void *frame)
{
    uint32_t generation = pt_record_generation();
    if (generation && pt_recorder_take_inherited())
        record_inherited_frames(generation, code, op, frame);

    uint64_t word = generation ? pt_code_word(code) : 0;
    if (generation && !is_current(word, generation)) {
        struct pt_aside aside;
        pt_python_step_aside(&aside);
        word = learn_word(code, pt_frame_globals(frame, code), generation);
        pt_python_step_back(&aside);
    }
    if (!word) {
        pt_record_lost();
        return;
    }

    /* What a watch records lies inside the function's own frame. */
    unsigned watch = (word >> 32) & WATCH_MASK;
    const struct pt_call call = {code, frame, op};
    if (watch && pt_tag_leaves(op))
        run_watch(watch, &call);
    pt_record((uint32_t)word | op);
    if (watch && pt_tag_enters(op))
        run_watch(watch, &call);
}

static PyObject *after_fork_in_child(PyObject *self, PyObject *const *arguments, ssize_t count)
{
    (void)self, (void)arguments, (void)count;
    uint32_t generation = pt_record_generation();
    if (generation && pt_recorder_take_inherited())
        record_inherited_frames(generation, NULL, PT_OP_OPEN, NULL);
    return pt_python_none();
}

void pt_calls_follow_forks(void)
{
    static const struct pt_method_def method = {"pytrace", after_fork_in_child, PT_METH_FASTCALL};
    PyObject *posix = pt_py.PyImport_ImportModule("posix");
    PyObject *function = pt_python_attribute(posix, "register_at_fork");
    PyObject *callback = pt_py.PyCFunction_NewEx(&method, NULL, NULL);
    PyObject *none = pt_py.Py_BuildValue("()");
    PyObject *keywords = callback ? pt_py.Py_BuildValue("{sO}", "after_in_child", callback) : NULL;
    if (function && none && keywords)
        pt_py.Py_DecRef(pt_py.PyObject_Call(function, none, keywords));
    PyObject *const references[] = {keywords, none, callback, function, posix};
    for (size_t i = 0; i < PT_COUNT_OF(references); i++)
        pt_py.Py_DecRef(references[i]);
    pt_py.PyErr_Clear();
}

uint32_t pt_calls_symbol(PyObject *code)
{
    uint64_t word = pt_code_word(code);
    return is_current(word, pt_cursor->generation) ? pt_tag_symbol((uint32_t)word) : 0;
}

bool pt_calls_add_watch(PyObject *code, unsigned watch)
{
    uint64_t word = pt_code_word(code);
    if (pt_calls_symbol(code) && !(word >> 32 & WATCH_MASK))
        pt_code_set_word(code, word | (uint64_t)watch << 32);
    return (pt_code_word(code) >> 32 & WATCH_MASK) == watch;
}
