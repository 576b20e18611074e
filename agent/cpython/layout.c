#include "agent/cpython/layout.h"

#include "format/base/bytes.h"

#define WITH_GIL .object_type = 8, .module_def_slots = 72, .thread_interpreter = 16

#define FRAME_OBJECTS                                                                              \
    WITH_GIL, .exec_slot = 2, .thread_tracing = 44, .code_flags = 36, .code_argument_count = 16,   \
              .code_first_line = 40, .code_file = 104, .code_name = 112,                           \
              .code_qualified_name = 112, .code_extra = 144, .frame_code = 32,                     \
              .frame_globals = 48, .frame_back = 24, .thread_current_frame = 24,                   \
              .thread_profile_function = 56

#define MONITORING                                                                                 \
    WITH_GIL, .hook = PT_HOOK_MONITORING, .first_module = "_codecs", .builtin_vectorcall = 48,     \
              .code_flags = 48, .code_argument_count = 52, .code_first_line = 68,                  \
              .code_file = 112, .code_name = 120, .code_qualified_name = 128, .frame_globals = 24, \
              .frame_object_data = 24, .frame_previous = 8, .frame_last_instruction = 56,          \
              .config_perf_profiling = 40

#define SUSPENDED(first, last) .first_suspended_state = (first), .last_suspended_state = (last)

static const struct pt_layout layouts[] = {
    {8, FRAME_OBJECTS, .hook = PT_HOOK_EVAL_FRAME_ONLY, .first_module = "_io",
     .thread_use_tracing = 48, .interpreter_eval_frame = 568, .frame_last_instruction = 104,
     .frame_object_line = 108, .frame_variables = 360, .frame_state = 72},
    {9, FRAME_OBJECTS, .hook = PT_HOOK_EVAL_OBJECT, .first_module = "_codecs",
     .thread_use_tracing = 48, .interpreter_eval_frame = 1400, .frame_last_instruction = 104,
     .frame_object_line = 108, .frame_variables = 360, .frame_state = 72},
    {10, FRAME_OBJECTS, .hook = PT_HOOK_EVAL_OBJECT, .first_module = "_codecs",
     .thread_c_frame = 48, .interpreter_eval_frame = 1368, .frame_last_instruction = 96,
     .frame_object_line = 100, .frame_variables = 352, .frame_state = 108, SUSPENDED(-1, -1)},
    {
        11,
        WITH_GIL,
        .hook = PT_HOOK_EVAL_INLINING,
        .first_module = "_codecs",
        .exec_slot = 2,
        .function_version = 128,
        .thread_tracing = 44,
        .thread_profile_function = 64,
        .thread_c_frame = 56,
        .interpreter_eval_frame = 1424,
        .runtime_gil = 360,
        .code_flags = 48,
        .code_argument_count = 56,
        .code_first_line = 72,
        .code_file = 112,
        .code_name = 120,
        .code_qualified_name = 128,
        .code_extra = 176,
        .code_instructions = 184,
        .frame_function = 0,
        .frame_code = 32,
        .frame_globals = 8,
        .frame_locals = 24,
        .frame_variables = 72,
        .frame_last_instruction = 56,
        .frame_owner = 69,
        .frame_state = -5,
        SUSPENDED(-1, -1),
        .frame_previous = 48,
        .frame_object_line = 40,
        .frame_object_data = 24,
    },
    {12, MONITORING, .frame_state = -5, SUSPENDED(-1, -1), .thread_tracing = 44,
     .thread_recursion_remaining = 28, .thread_c_recursion_remaining = 36,
     .c_recursion_per_evaluation = 2, .frame_owner = 70, .code_instructions = 192,
     .frame_variables = 72, .thread_c_frame = 56, .thread_profile_function = 64,
     .star_call_opcode = 142, .exec_slot = 2, .code_extra = 184, .code_first_traceable = 176},
    {13, MONITORING, .frame_state = -5, SUSPENDED(-2, -1), .thread_tracing = 60,
     .thread_recursion_remaining = 44, .thread_c_recursion_remaining = 52,
     .c_recursion_per_evaluation = 2, .frame_owner = 70, .code_instructions = 200,
     .frame_variables = 72, .thread_current_frame = 72, .thread_profile_function = 80,
     .star_call_opcode = 54, .exec_slot = 2, .code_extra = 192, .code_first_traceable = 184},
    {14, MONITORING, .frame_state = -5, SUSPENDED(-2, -1), .thread_tracing = 60,
     .thread_recursion_remaining = 48, .frame_owner = 74, .code_instructions = 208,
     .frame_variables = 80, .thread_current_frame = 72, .thread_profile_function = 80,
     .star_call_opcode = 4, .exec_slot = 2, .code_extra = 200, .code_first_traceable = 192},
    {15, MONITORING, .frame_state = -5, SUSPENDED(1, 3), .thread_tracing = 64,
     .thread_recursion_remaining = 52, .frame_owner = 74, .code_instructions = 208,
     .frame_variables = 80, .thread_current_frame = 72, .thread_profile_function = 104,
     .star_call_opcode = 4, .exec_slot = 85, .code_extra = 200, .code_first_traceable = 192},
    {
        14,
        .free_threaded = true,
        .hook = PT_HOOK_MONITORING,
        .first_module = "_codecs",
        .exec_slot = 2,
        .object_type = 24,
        .module_def_slots = 88,
        .builtin_vectorcall = 64,
        .thread_interpreter = 16,
        .thread_profile_function = 80,
        .star_call_opcode = 4,
        .code_flags = 64,
        .code_argument_count = 68,
        .code_first_line = 84,
        .code_file = 128,
        .code_name = 136,
        .code_qualified_name = 144,
        .code_extra = 216,
        .code_first_traceable = 208,
        .thread_current_frame = 72,
        .frame_globals = 24,
        .frame_variables = 80,
        .frame_object_data = 40,
        .frame_previous = 8,
    },
};

const struct pt_layout *pt_layout_find(unsigned major, unsigned minor, bool free_threaded)
{
    for (size_t i = 0; major == 3 && i < PT_COUNT_OF(layouts); i++)
        if (layouts[i].minor == minor && layouts[i].free_threaded == free_threaded)
            return &layouts[i];
    return NULL;
}
