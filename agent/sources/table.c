#include "agent/sources/table.h"

#include "agent/cpython/text.h"

/* The hooks record Python calls themselves, and the function filter switches them off. */
const struct pt_source pt_source_calls = {0};

#define DECLARATION(name, ...) extern const struct pt_source pt_source_##name;
PT_SOURCE_TABLE(DECLARATION, DECLARATION)

#define ADDRESS(name, ...) &pt_source_##name,
static const struct pt_source *const sources[] = {PT_SOURCE_TABLE(ADDRESS, ADDRESS)};

static _Atomic pt_source_set active;

/* The source at this place in the table, or one that does nothing if that is off. */
static const struct pt_source *source_at(size_t place)
{
    return active >> place & 1 ? sources[place] : &pt_source_calls;
}

#define TELL_SOURCES(callback, ...)                                                                \
    for (size_t place = 0; place < PT_SOURCE_COUNT; place++) {                                     \
        const struct pt_source *source = source_at(place);                                         \
        if (source->callback)                                                                      \
            source->callback(__VA_ARGS__);                                                         \
    }

/* Indexed by a hash of a function's name: whether any watch has a name with that hash. It spares
 * most new functions the search through all watches. */
static bool name_may_be_watched[UINT8_MAX + 1];

static uint8_t hash_of_name(struct pt_text name)
{
    return name.size ? (uint8_t)(name.size * 31 + (size_t)name.bytes[name.size - 1]) : 0;
}

static bool matches(const struct pt_watch *watch, PyObject *code, const struct pt_symbol *symbol)
{
    const struct pt_layout *layout = &pt_py.layout;
    /* The application may have a module of the same name, which is not the one meant. */
    if ((symbol->group == PT_GROUP_APP && !watch->anywhere) ||
        (watch->argument_count != PT_ANY_COUNT &&
         watch->argument_count != PT_FIELD(int, code, layout->code_argument_count)) ||
        *watch->module != *symbol->module.bytes || !pt_text_is(symbol->module, watch->module))
        return false;
    return pt_text_equals(PT_FIELD(PyObject *, code, layout->code_name), watch->name);
}

static void on_function_seen(struct pt_new_function *function)
{
    TELL_SOURCES(on_function_seen, function)
    struct pt_text name =
        pt_text_view_ascii(PT_FIELD(PyObject *, function->use->code, pt_py.layout.code_name));
    if (name.bytes && !name_may_be_watched[hash_of_name(name)])
        return;
    for (size_t i = 0; i < PT_SOURCE_COUNT; i++)
        for (const struct pt_watch *watch = source_at(i)->watches; watch && watch->module; watch++)
            if (matches(watch, function->use->code, function->symbol))
                pt_new_function_listen(function, watch->on_call);
}

static void on_thread_found(bool has_frames)
{
    TELL_SOURCES(on_thread_found, has_frames)
}

static void on_tick(uint64_t now_ns)
{
    TELL_SOURCES(on_tick, now_ns)
}

static void on_fork(void)
{
    /* A source that is off now may hold something from an earlier recording. */
    for (size_t i = 0; i < PT_SOURCE_COUNT; i++)
        if (sources[i]->on_fork)
            sources[i]->on_fork();
}

void pt_sources_library_loaded(const struct pt_library *library)
{
    TELL_SOURCES(on_library_loaded, library)
}

void pt_sources_subscribe(const struct pt_config *config)
{
    static const struct pt_subscriber subscriber = {on_function_seen, on_thread_found};
    static const struct pt_recorder_listener ticking = {on_tick, on_fork}, idle = {NULL, on_fork};
    bool wants_ticks = false;
    active = config->settings.sources;
    for (size_t i = 0; i < PT_SOURCE_COUNT; i++) {
        wants_ticks |= source_at(i)->on_tick != NULL;
        for (const struct pt_watch *watch = source_at(i)->watches; watch && watch->module; watch++)
            name_may_be_watched[hash_of_name(pt_text_of(watch->name))] = true;
    }
    pt_subscriber = &subscriber;
    pt_recorder_listen(wants_ticks ? &ticking : &idle);
}

void pt_sources_start(const struct pt_source_start *setup)
{
    TELL_SOURCES(start, setup)
}

void pt_sources_finish(void)
{
    TELL_SOURCES(on_finish)
}

void pt_sources_stop(void)
{
    for (size_t i = PT_SOURCE_COUNT; i--;) {
        void (*stop)(void) = source_at(i)->stop;
        if (stop)
            stop();
    }
    active = 0;
}
