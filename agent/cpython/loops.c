#include "agent/cpython/loops.h"

#include "format/base/bytes.h"

#define FIRST_WITH_RELATIVE_JUMPS 11

/* The opcodes up to 3.10. */
enum {
    JUMP_IF_FALSE_OR_POP = 111, /* the four that follow it are absolute jumps too */
    POP_JUMP_IF_TRUE = 115,
    JUMP_IF_NOT_EXC_MATCH = 121,
    EXTENDED_ARG = 144,
};

/* From 3.11, by version and opcode: those with BACKWARD in their names. */
static const bool jumps_back[][UINT8_MAX + 1] = {
    {[134] = true, [140] = true, [173] = true, [174] = true, [175] = true, [176] = true},
    {[134] = true, [140] = true},
    {[77] = true, [78] = true},
    {[75] = true, [76] = true},
    {[74] = true, [75] = true},
};

static bool has_absolute_jump_back(const uint8_t *bytes, size_t size, unsigned minor)
{
    size_t unit = minor == 10 ? 2 : 1, argument = 0;
    for (size_t at = 0; at + 1 < size; at += 2) {
        uint8_t opcode = bytes[at];
        bool jumps = (opcode >= JUMP_IF_FALSE_OR_POP && opcode <= POP_JUMP_IF_TRUE) ||
                     opcode == JUMP_IF_NOT_EXC_MATCH;
        argument |= bytes[at + 1];
        if (jumps && argument * unit <= at)
            return true;
        argument = opcode == EXTENDED_ARG ? argument << 8 : 0;
    }
    return false;
}

bool pt_bytecode_jumps_back(const uint8_t *bytes, size_t size, unsigned minor)
{
    if (minor < FIRST_WITH_RELATIVE_JUMPS)
        return has_absolute_jump_back(bytes, size, minor);
    if (minor - FIRST_WITH_RELATIVE_JUMPS >= PT_COUNT_OF(jumps_back))
        return true;
    const bool *by_opcode = jumps_back[minor - FIRST_WITH_RELATIVE_JUMPS];
    for (size_t at = 0; at < size; at += 2)
        if (by_opcode[bytes[at]])
            return true;
    return false;
}
