#include "agent/sources/sources.h"

#include "agent/config.h"
#include "agent/cpython/text.h"

#pragma weak pt_source_gc
#pragma weak pt_source_gil
#pragma weak pt_source_greenlets
#pragma weak pt_source_imports
#pragma weak pt_source_memory
#pragma weak pt_source_numba
#pragma weak pt_source_tasks
extern const struct pt_source_plugin pt_source_gc, pt_source_gil, pt_source_greenlets,
    pt_source_imports, pt_source_memory, pt_source_numba, pt_source_processes, pt_source_tasks,
    pt_source_threads, pt_source_spans;

static const struct pt_source_plugin *const sources[] = {
    &pt_source_gc,     &pt_source_gil,       &pt_source_greenlets,
    &pt_source_imports, &pt_source_memory,   &pt_source_numba,
    &pt_source_processes, &pt_source_tasks,  &pt_source_threads, &pt_source_spans,
};

static bool is_on(const struct pt_source_plugin *plugin)
{
    return plugin && (!plugin->source || (pt_config.settings.sources & plugin->source));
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
    struct pt_text name = pt_text_copy(PT_FIELD(PyObject *, code, layout->code_name));
    bool same = pt_text_is(name, watch->name);
    pt_text_free(name);
    return same;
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
    while (!sources[place] || sources[place]->watches != watches)
        place++;
    return (place + 1) << WATCH_BITS;
}

void pt_watch_run(unsigned number, const struct pt_call *call)
{
    sources[(number >> WATCH_BITS) - 1]->watches[number % WATCHES_MAX].on_call(call);
}
