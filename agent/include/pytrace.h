/* pytrace.h: spans, instants and counters for Python extensions and embedders. C99 and C++11.
 *
 *     pytrace_span span = PYTRACE_BEGIN("solve", pytrace_int("rows", rows));
 *     ...
 *     pytrace_end(span);
 *
 * There is nothing to link. Without the agent, and on systems that it does not run on, every
 * function does nothing. Any thread may call them, with or without the GIL, but not from a signal
 * handler. They keep errno, and copy the strings that they are given, which should be UTF-8. */
#ifndef PYTRACE_H
#define PYTRACE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#include <initializer_list>
#define PYTRACE_NULL_ nullptr
extern "C" {
#else
#define PYTRACE_NULL_ NULL
#endif

/* An open span, or 0 for one that is not being recorded. */
typedef uint64_t pytrace_span;

enum {
    PYTRACE_INT = 1,
    PYTRACE_DOUBLE = 2,
    PYTRACE_TEXT = 3
};

/* A named value. The agent skips one whose type it does not know. */
typedef struct pytrace_arg {
    const char *name;
    uint32_t type;
    uint32_t reserved; /* 0 */
    union {
        int64_t integer;
        double real;
        const char *text;
    } value;
} pytrace_arg;

/* The ABI. Members are only ever added at the end, and `size` tells which ones the agent has. Any
 * other change gets a new number in the table's name and in the note's type. */
struct pytrace_api {
    size_t size;
    int (*recording)(void);
    pytrace_span (*begin)(const char *name, const pytrace_arg *args, size_t count);
    void (*end)(pytrace_span span);
    void (*instant)(const char *name, const pytrace_arg *args, size_t count);
    void (*counter)(const pytrace_arg *sample, const char *unit);
};

#define PYTRACE_NOTE_NAME "pytrace"
#define PYTRACE_NOTE_TYPE 1

#if defined(__linux__) && defined(__GNUC__) && !defined(PYTRACE_DISABLE)
/* If the agent came first, the dynamic loader fills this in. */
extern const struct pytrace_api pytrace_api_1 __attribute__((weak, visibility("default")));

/* If it comes later, it follows an ELF note to this pointer, and sets it. */
extern const struct pytrace_api *pytrace_api_1_late;
__attribute__((weak, used, visibility("hidden"))) const struct pytrace_api *pytrace_api_1_late;
__asm__(".pushsection .note.pytrace, \"a\", %note\n"
        ".balign 4\n"
        ".long 8, 4, 1\n"
        ".asciz \"" PYTRACE_NOTE_NAME "\"\n"
        ".long pytrace_api_1_late - .\n"
        ".popsection");

static inline const struct pytrace_api *pytrace_api_get(void)
{
    return &pytrace_api_1 ? &pytrace_api_1 : __atomic_load_n(&pytrace_api_1_late, __ATOMIC_ACQUIRE);
}
#else
static inline const struct pytrace_api *pytrace_api_get(void)
{
    return PYTRACE_NULL_;
}
#endif

static inline pytrace_arg pytrace_int(const char *name, int64_t value)
{
    pytrace_arg arg = {name, PYTRACE_INT, 0, {value}};
    return arg;
}

static inline pytrace_arg pytrace_double(const char *name, double value)
{
    pytrace_arg arg = {name, PYTRACE_DOUBLE, 0, {0}};
    arg.value.real = value;
    return arg;
}

static inline pytrace_arg pytrace_text(const char *name, const char *value)
{
    pytrace_arg arg = {name, PYTRACE_TEXT, 0, {0}};
    arg.value.text = value;
    return arg;
}

/* Nonzero while events are recorded: for skipping work that only prepares them. */
static inline int pytrace_recording(void)
{
    const struct pytrace_api *api = pytrace_api_get();
    return api && api->recording();
}

static inline pytrace_span pytrace_begin_with(const char *name, const pytrace_arg *args,
                                              size_t count)
{
    const struct pytrace_api *api = pytrace_api_get();
    return api ? api->begin(name, args, count) : 0;
}

static inline pytrace_span pytrace_begin(const char *name)
{
    return pytrace_begin_with(name, PYTRACE_NULL_, 0);
}

/* Ends a span, on the thread that began it. One that has ended already is ignored. */
static inline void pytrace_end(pytrace_span span)
{
    const struct pytrace_api *api = pytrace_api_get();
    if (api && span)
        api->end(span);
}

static inline void pytrace_instant_with(const char *name, const pytrace_arg *args, size_t count)
{
    const struct pytrace_api *api = pytrace_api_get();
    if (api)
        api->instant(name, args, count);
}

static inline void pytrace_instant(const char *name)
{
    pytrace_instant_with(name, PYTRACE_NULL_, 0);
}

/* A sample of one of the process's counters, made with pytrace_int or pytrace_double. `unit` is
 * "bytes", "ns" or NULL. */
static inline void pytrace_counter(pytrace_arg sample, const char *unit)
{
    const struct pytrace_api *api = pytrace_api_get();
    if (api)
        api->counter(&sample, unit);
}

#ifdef __cplusplus
} /* extern "C" */

namespace pytrace
{

/* A span that lasts until the end of its scope. */
class scope
{
  public:
    explicit scope(const char *name, std::initializer_list<pytrace_arg> args = {}) noexcept
        : span_(pytrace_begin_with(name, args.begin(), args.size()))
    {
    }
    scope(const scope &) = delete;
    scope &operator=(const scope &) = delete;
    ~scope()
    {
        pytrace_end(span_);
    }

  private:
    pytrace_span span_;
};

inline pytrace_span begin(const char *name, std::initializer_list<pytrace_arg> args = {}) noexcept
{
    return pytrace_begin_with(name, args.begin(), args.size());
}

inline void instant(const char *name, std::initializer_list<pytrace_arg> args = {}) noexcept
{
    pytrace_instant_with(name, args.begin(), args.size());
}

} /* namespace pytrace */

/* Each takes a name, and then one argument or more. */
#define PYTRACE_BEGIN(name, ...) ::pytrace::begin(name, {__VA_ARGS__})
#define PYTRACE_INSTANT(name, ...) ::pytrace::instant(name, {__VA_ARGS__})
#else
#define PYTRACE_ARGS_(...)                                                                         \
    (const pytrace_arg[]){__VA_ARGS__}, sizeof((pytrace_arg[]){__VA_ARGS__}) / sizeof(pytrace_arg)
#define PYTRACE_BEGIN(name, ...) pytrace_begin_with(name, PYTRACE_ARGS_(__VA_ARGS__))
#define PYTRACE_INSTANT(name, ...) pytrace_instant_with(name, PYTRACE_ARGS_(__VA_ARGS__))
#endif

#endif /* PYTRACE_H */
