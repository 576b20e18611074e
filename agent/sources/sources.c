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
    pt_source_threads;

static const struct pt_source_plugin *const sources[] = {
    &pt_source_gc,     &pt_source_gil,       &pt_source_greenlets,
    &pt_source_imports, &pt_source_memory,   &pt_source_numba,
    &pt_source_processes, &pt_source_tasks,  &pt_source_threads,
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

/* NULL past the last. */
static const struct pt_watch *watch_numbered(unsigned number)
{
    for (size_t i = 0; i < PT_COUNT_OF(sources); i++)
        for (const struct pt_watch *watch = is_on(sources[i]) ? sources[i]->watches : NULL; watch && watch->module; watch++)
            if (!--number)
                return watch;
    return NULL;
}

static bool matches(const struct pt_watch *watch, PyObject *code, const struct pt_symbol *symbol)
{
    const struct pt_layout *layout = &pt_py.layout;
    /* The program's own module of that name is not the one meant. */
    if (symbol->group == PT_GROUP_APP || !pt_text_is(symbol->module, watch->module) ||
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
    const struct pt_watch *watch;
    for (unsigned number = 1; (watch = watch_numbered(number)); number++)
        if (matches(watch, code, symbol))
            return number;
    return 0;
}

void pt_watch_run(unsigned number, const struct pt_call *call)
{
    watch_numbered(number)->on_call(call);
}
