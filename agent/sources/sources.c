#include "agent/sources/sources.h"

#include "agent/cpython/text.h"
#include "agent/session/config.h"

extern const struct pt_source pt_source_arrows, pt_source_c_calls, pt_source_exits, pt_source_gc,
    pt_source_gil, pt_source_greenlets, pt_source_imports, pt_source_lines, pt_source_memory,
    pt_source_nuitka, pt_source_numba, pt_source_processes, pt_source_spans, pt_source_tasks,
    pt_source_threads;

static const struct pt_source *const sources[] = {
    &pt_source_arrows, &pt_source_c_calls,   &pt_source_exits,     &pt_source_gc,
    &pt_source_gil,    &pt_source_greenlets, &pt_source_imports,   &pt_source_lines,
    &pt_source_memory, /* after all that register sys.monitoring callbacks, which
                          it wraps */
    &pt_source_nuitka, &pt_source_numba,     &pt_source_processes, &pt_source_spans,
    &pt_source_tasks,  &pt_source_threads,
};

static bool is_on(const struct pt_source *plugin)
{
    return !plugin->source || (pt_config.settings.sources & plugin->source);
}

void pt_sources_start(bool main_interpreter)
{
    for (size_t i = 0; i < PT_COUNT_OF(sources); i++)
        if (is_on(sources[i]) && sources[i]->start)
            sources[i]->start(main_interpreter);
}

void pt_sources_stop(void)
{
    for (size_t i = PT_COUNT_OF(sources); i--;)
        if (is_on(sources[i]) && sources[i]->stop)
            sources[i]->stop();
}

void pt_sources_greet_thread(void)
{
    for (size_t i = 0; i < PT_COUNT_OF(sources); i++)
        if (is_on(sources[i]) && sources[i]->greet_thread)
            sources[i]->greet_thread();
}

/* A watch's number is | its plugin's place + 1, 4 bits | its own place, 4 bits |. */
#define WATCH_BITS 4
#define WATCHES_MAX (1u << WATCH_BITS)
_Static_assert(PT_COUNT_OF(sources) < 256 >> WATCH_BITS, "a watch's number has 8 bits");

static bool matches(const struct pt_watch *watch, PyObject *code, const struct pt_symbol *symbol)
{
    const struct pt_layout *layout = &pt_py.layout;
    /* The program's own module of that name is not the one meant. */
    if ((symbol->group == PT_GROUP_APP && !watch->anywhere) ||
        !pt_text_is(symbol->module, watch->module) ||
        (watch->argument_count != PT_ANY_COUNT &&
         watch->argument_count != PT_FIELD(int, code, layout->code_argument_count)))
        return false;
    return pt_text_equals(PT_FIELD(PyObject *, code, layout->code_name), watch->name);
}

unsigned pt_watch_find(PyObject *code, const struct pt_symbol *symbol)
{
    for (unsigned i = 0; i < PT_COUNT_OF(sources); i++) {
        const struct pt_watch *watches = is_on(sources[i]) ? sources[i]->watches : NULL;
        for (unsigned j = 0; watches && j < WATCHES_MAX && watches[j].module; j++)
            if (matches(&watches[j], code, symbol))
                return (i + 1) << WATCH_BITS | j;
    }
    return 0;
}

unsigned pt_watch_number(const struct pt_watch *watches)
{
    unsigned place = 0;
    while (sources[place]->watches != watches)
        place++;
    return (place + 1) << WATCH_BITS;
}

void pt_watch_run(unsigned number, const struct pt_call *call)
{
    sources[(number >> WATCH_BITS) - 1]->watches[number % WATCHES_MAX].on_call(call);
}
