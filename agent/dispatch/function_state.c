#include "agent/dispatch/function_state.h"

#include "agent/dispatch/throttle.h"
#include "agent/record/record.h"

bool pt_function_is_recorded(uint64_t state)
{
    unsigned flags = pt_function_flags(state);
    return !(flags & PT_FUNCTION_DROPPED) &&
           !(flags & PT_FUNCTION_COUNTED && pt_throttle_hides(pt_function_symbol(state)));
}

uint64_t pt_function_record(uint64_t state, enum pt_op op)
{
    unsigned flags = pt_function_flags(state);
    if (!(flags & (PT_FUNCTION_DROPPED | PT_FUNCTION_COUNTED)))
        pt_record((uint32_t)state | op);
    else if (flags & PT_FUNCTION_COUNTED && pt_throttle_record(pt_function_symbol(state), op))
        state ^=
            pt_function_state(PT_FUNCTION_COUNTED | PT_FUNCTION_DROPPED | PT_FUNCTION_LASTING, 0);
    return state;
}
