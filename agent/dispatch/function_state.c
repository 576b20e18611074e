#include "agent/dispatch/function_state.h"

#include "agent/cpython/fingerprint.h"
#include "agent/dispatch/function_filter.h"
#include "agent/dispatch/throttle.h"
#include "agent/record/record.h"
#include "agent/sources/lines/lines.h"
#include "agent/sources/lines/source_text.h"
#include "agent/sources/sources.h"

#define MUTED (PT_FUNCTION_DROPPED | PT_FUNCTION_LASTING)
#define NAMED_FOR_LINES (PT_FUNCTION_LINES | PT_FUNCTION_LASTING)

static bool has_all(uint64_t word, unsigned flags)
{
    return (pt_function_flags(word) & flags) == flags;
}

uint64_t pt_function_decide(const struct pt_symbol *symbol, uint32_t generation, unsigned flags,
                            uint64_t earlier)
{
    enum pt_choice choice = pt_choice_make(symbol);
    if (has_all(earlier, NAMED_FOR_LINES) || flags & PT_FUNCTION_LINES)
        flags |= NAMED_FOR_LINES;
    else if (choice == PT_CHOICE_LINES)
        flags |= PT_FUNCTION_LINES;
    else if (choice == PT_CHOICE_DROP)
        return pt_function_state(generation | flags | PT_FUNCTION_DROPPED, 0);

    uint32_t id = pt_record_symbol(symbol);
    if (!id)
        return 0;
    /* A forked child inherits instructions that no longer report. */
    if (has_all(earlier, MUTED) && pt_throttle_inherits(pt_function_generation(earlier), id))
        flags |= MUTED;
    else if (!(flags & ~PT_FUNCTION_FRAMELESS) && pt_throttle_admit(id, generation))
        flags |= PT_FUNCTION_COUNTED;
    return pt_function_state(generation | flags, id);
}

uint64_t pt_function_learn_use(const struct pt_code_use *use, uint32_t generation)
{
    PyObject *code = use->code;
    struct pt_symbol symbol;
    uint64_t word = 0;
    if (pt_code_describe(use, &symbol)) {
        if (use->is_starting && pt_text_is(symbol.name, "<module>"))
            pt_source_text_expire(symbol.file.bytes);
        symbol.body = pt_code_fingerprint(code);
        symbol.compiler = pt_py.layout.minor * 100u + pt_py.micro;
        unsigned flags = pt_watch_find(code, &symbol) | (use->globals ? 0 : PT_FUNCTION_FRAMELESS);
        if (pt_lines_is_copy_of_decorated(use, &symbol))
            flags |= NAMED_FOR_LINES;
        word = pt_function_decide(&symbol, generation, flags, pt_code_state(code));
    }
    /* First, since another thread that finds the word expects its lines to be reported. */
    if (pt_function_flags(word) & PT_FUNCTION_LINES)
        pt_lines_attach(use, &symbol, pt_function_symbol(word));
    if (word)
        pt_code_set_state(code, word);
    pt_code_release_symbol(&symbol);
    return word;
}

bool pt_function_is_recorded(uint64_t word)
{
    unsigned flags = pt_function_flags(word);
    return !(flags & PT_FUNCTION_DROPPED) &&
           !(flags & PT_FUNCTION_COUNTED && pt_throttle_hides(pt_function_symbol(word)));
}

uint64_t pt_function_record(uint64_t word, enum pt_op op)
{
    unsigned flags = pt_function_flags(word);
    if (!(flags & (PT_FUNCTION_DROPPED | PT_FUNCTION_COUNTED)))
        pt_record((uint32_t)word | op);
    else if (flags & PT_FUNCTION_COUNTED && pt_throttle_record(pt_function_symbol(word), op))
        word ^= pt_function_state(PT_FUNCTION_COUNTED | MUTED, 0);
    return word;
}
