#include "agent/dispatch/calls.h"

#include "agent/cpython/frame.h"
#include "agent/dispatch/open_frames.h"
#include "agent/sources/lines/lines.h"
#include "agent/sources/sources.h"

/* 0 if the thread is not recording. */
static uint64_t current_word(const struct pt_call *call)
{
    const struct pt_cursor *cursor = pt_cursor;
    uint64_t word = pt_code_state(call->code);
    if (cursor->limit && cursor->generation && pt_function_generation(word) == cursor->generation)
        return word;
    for (uint32_t generation; (generation = pt_open_frames_catch_up(call));) {
        word = pt_code_state(call->code);
        if (pt_function_generation(word) != generation) {
            struct pt_own_work work;
            uint64_t began_ns = pt_clock_ns();
            pt_own_work_begin(&work);
            const struct pt_code_use use = {call->code, pt_frame_globals(call->frame, call->code),
                                            call->op == PT_OP_CALL, call->frame};
            word = pt_function_learn_use(&use, generation);
            pt_own_work_end(&work);
            pt_record_own_time(began_ns);
        }
        /* Else another thread ended that recording meanwhile, and the next has other ids. */
        if (pt_cursor->generation == generation)
            return word;
    }
    return 0;
}

static void run_watch(unsigned watch, const struct pt_call *call)
{
    struct pt_own_work work;
    pt_own_work_begin(&work);
    pt_watch_run(watch, call);
    pt_own_work_end(&work);
}

static void change_word(PyObject *code, uint64_t word)
{
    struct pt_own_work work;
    pt_own_work_begin(&work);
    pt_code_set_state(code, word);
    pt_own_work_end(&work);
}

void pt_calls_record_slowly(PyObject *code, enum pt_op op, void *frame)
{
    const struct pt_call call = {code, frame, op};
    uint64_t word = current_word(&call);
    if (!word) {
        pt_record_lost();
        return;
    }

    /* What a watch records lies inside the function's own frame. */
    unsigned watch = pt_function_flags(word) & PT_FUNCTION_WATCH;
    if (watch && pt_tag_leaves(op))
        run_watch(watch, &call);
    uint64_t changed = pt_function_record(word, op);
    if (changed != word)
        change_word(code, changed);
    if (pt_function_flags(word) & PT_FUNCTION_LINES && op == PT_OP_RESUME) {
        struct pt_own_work work;
        pt_own_work_begin(&work);
        pt_lines_continue(pt_frame_line(frame, code));
        pt_own_work_end(&work);
    }
    if (watch && pt_tag_enters(op))
        run_watch(watch, &call);
}

uint32_t pt_calls_symbol(PyObject *code)
{
    uint64_t word = pt_code_state(code);
    bool is_recorded =
        pt_function_generation(word) == pt_cursor->generation && pt_function_is_recorded(word);
    return is_recorded ? pt_function_symbol(word) : 0;
}

bool pt_calls_add_watch(PyObject *code, unsigned watch)
{
    uint64_t word = pt_code_state(code);
    if (pt_calls_symbol(code) && !(pt_function_flags(word) & PT_FUNCTION_WATCH))
        pt_code_set_state(code, (word & ~pt_function_state(PT_FUNCTION_COUNTED, 0)) |
                                    pt_function_state(watch, 0));
    return (pt_function_flags(pt_code_state(code)) & PT_FUNCTION_WATCH) == watch;
}
