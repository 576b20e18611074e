#include "agent/hooks/choice.h"

#include "agent/cpython/hook_place.h"

#include <stdlib.h>

static bool is_switched_on(const char *variable)
{
    const char *value = getenv(variable);
    return value && *value && *value != '0';
}

/* The frame hook would be wrong, or would do harm. PYTRACE_HOOK=frame does not overrule these. */
static const char *reason_of_need(const struct pt_config *config)
{
    if (pt_py.layout.free_threaded)
        return "without a GIL, other threads would run during a hand-over";
    if (config->starts_late)
        return "the program was running already";
    if (config->settings.lines)
        return PT_REASON_LINES;
    if (pt_hook_place_is_wanted_by_perf())
        return "Python's support for perf needs the frame hook";
    if (is_switched_on("NUMBA_ENABLE_SYS_MONITORING"))
        return "Numba reports its compiled calls through sys.monitoring";
    return NULL;
}

static const char *reason_of_preference(const struct pt_settings *settings)
{
    if (settings->include || settings->exclude || settings->filter || settings->throttle_calls ||
        !(settings->sources & PT_SOURCE_BIT(calls)))
        return "sys.monitoring makes functions that are left out free";
    if (settings->sources & PT_SOURCE_BIT(c))
        return "C calls need sys.monitoring anyway";
    if (settings->sources & PT_SOURCE_BIT(memory))
        return "calls through the frame hook allocate more than they do untraced";
    if (is_switched_on("PYTHON_JIT"))
        return "the JIT can't follow calls through a frame hook";
    return NULL;
}

const char *pt_choice_at_start(const struct pt_config *config)
{
    const struct pt_settings *settings = &config->settings;
    if (settings->hook == PT_HOOK_INTERPRETER)
        return "PYTRACE_HOOK asks for it";
    if (pt_py.layout.hook != PT_HOOK_MONITORING)
        return NULL;
    return reason_of_need(config)
               ?: (settings->hook == PT_HOOK_AUTO ? reason_of_preference(settings) : NULL);
}

/* CPython's test helpers link to the whole C API, and its test runner always loads them. If a
 * test does replace the frame hook through them, the trace says so. */
static bool is_cpython_test_helper(const struct pt_library *library)
{
    const char *name = basename(library->path);
    return pt_starts_with(name, "_testcapi.") || pt_starts_with(name, "_testinternalcapi.");
}

const char *pt_choice_for_library(const struct pt_library *library, bool prefers_frame_hook)
{
    if (is_cpython_test_helper(library))
        return NULL;
    if (pt_library_imports(library, "_PyInterpreterState_SetEvalFrameFunc"))
        return "a library that can set its own frame hook was loaded, such as PyTorch";
    if (pt_library_imports(library, "PyMonitoring_"))
        return "an extension that sends sys.monitoring events was loaded";
    if (pt_starts_with(basename(library->path), "_greenlet."))
        return "greenlets were loaded, which would each keep more C stack";
    /* Only an inlined call moves its arguments into the callee. Under the frame hook the caller
     * keeps them too, so big arrays are freed later, ndarray.resize refuses to work, and pandas
     * misses chained assignments. */
    if (!prefers_frame_hook && pt_starts_with(basename(library->path), "_multiarray_umath."))
        return "NumPy was loaded, whose arrays the frame hook would keep alive for longer";
    return NULL;
}
