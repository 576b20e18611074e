#include "agent/cpython/origin.h"

#include "agent/cpython/contents.h"
#include "agent/cpython/frame.h"
#include "agent/cpython/groups.h"
#include "agent/cpython/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#define ENTRY_COUNT 16384
#define PROBES_MAX 16
#define DIRECTORY_COUNT 1024
#define NESTING_MAX 32

/* An origin is | directory's index + 1, 14 bits | group + 1, 2 bits |, and 0 if it is unknown. */
#define ORIGIN_MASK ((uint64_t)0xffff)
#define GROUP_BITS 2

/* A hash table without locks. An entry is | 48 bits of a code object's key | its origin |. Dead
 * code is not removed: its entry is reused by the next code at that address, or when room runs out.
 */
static _Atomic uint64_t entries[ENTRY_COUNT];
static char *_Atomic directories[DIRECTORY_COUNT];

static uint64_t key_of(PyObject *code)
{
    const void *parts[] = {code, PT_FIELD(void *, code, pt_py.layout.code_file)};
    return XXH3_64bits(parts, sizeof parts) & ~ORIGIN_MASK;
}

/* The key's own entry, else a free one, else one to take over. */
static _Atomic uint64_t *entry_of(uint64_t key)
{
    size_t first = key >> 32;
    for (size_t at = first; at < first + PROBES_MAX; at++) {
        uint64_t held = entries[at % ENTRY_COUNT];
        if (!held || (held & ~ORIGIN_MASK) == key)
            return &entries[at % ENTRY_COUNT];
    }
    return &entries[first % ENTRY_COUNT];
}

static unsigned recall(PyObject *code)
{
    uint64_t key = key_of(code), held = *entry_of(key);
    return (held & ~ORIGIN_MASK) == key ? (unsigned)(held & ORIGIN_MASK) : 0;
}

static void remember(PyObject *code, unsigned origin, unsigned depth)
{
    uint64_t key = key_of(code);
    *entry_of(key) = key | origin;
    PyObject *constants = PT_FIELD(PyObject *, code, pt_contents.code_constants);
    for (ssize_t i = 0; depth < NESTING_MAX && i < pt_py.PyTuple_Size(constants); i++) {
        PyObject *constant = pt_py.PyTuple_GetItem(constants, i);
        if (pt_type_of(constant) == pt_py.PyCode_Type)
            remember(constant, origin, depth + 1);
    }
}

static const char *starting_directory = "";

void pt_origin_set_directory(const char *directory)
{
    starting_directory = directory;
}

/* The working directory's index + 1. It is 0 for the starting directory, and on failure. */
static unsigned number_working_directory(void)
{
    char *directory = getcwd(NULL, 0);
    unsigned number = 0;
    bool has_moved = directory && strcmp(directory, starting_directory) != 0;
    for (unsigned i = 0; has_moved && !number && i < DIRECTORY_COUNT; i++) {
        char *held = NULL;
        if (atomic_compare_exchange_strong(&directories[i], &held, directory))
            return i + 1;
        number = strcmp(held, directory) ? 0 : i + 1;
    }
    free(directory);
    return number;
}

static PyObject *global(PyObject *globals, const char *name)
{
    return globals ? pt_py.PyDict_GetItemString(globals, name) : NULL;
}

/* False if these globals name no file. */
static bool find_group_of_module(PyObject *globals, enum pt_group *group)
{
    struct pt_text file = pt_text_copy(global(globals, "__file__"));
    if (file.size)
        *group = pt_group_of_file(file.bytes);
    pt_text_free(file);
    return file.size;
}

static enum pt_group group_of(PyObject *code, PyObject *globals, const char *file)
{
    enum pt_group group = pt_group_of_file(file);
    /* Code that runs in a module's globals, as a dataclass's does, belongs to that module. */
    if (group != PT_GROUP_APP || file[0] == '/' || find_group_of_module(globals, &group))
        return group;
    /* What the user types into a notebook or a console is theirs, whichever library runs it. */
    PyObject *name = global(globals, "__name__");
    if ((pt_text_equals(name, "__main__") && global(globals, "__spec__")) ||
        pt_text_equals(name, "__console__"))
        return PT_GROUP_APP;
    unsigned origin = recall(code);
    if (origin)
        return (origin & ((1u << GROUP_BITS) - 1)) - 1;

    /* It was generated before the recording began, so the module that it names must do. */
    struct pt_text module_name = pt_text_copy(name);
    PyObject *module = module_name.size ? pt_python_loaded_module(module_name.bytes) : NULL;
    if (module)
        find_group_of_module(pt_py.PyModule_GetDict(module), &group);
    else if (module_name.size && pt_starts_with(module_name.bytes, "namedtuple_"))
        group = PT_GROUP_STDLIB;
    pt_text_free(module_name);
    return group;
}

/* The group of the function that is executing this module's body. */
static enum pt_group group_of_caller(PyObject *code)
{
    bool begun = pt_frame_objects_begin();
    PyObject *frame = pt_py.PyEval_GetFrame();
    if (frame && pt_frame_object_code(frame) == code)
        frame = pt_frame_object_caller(frame);
    pt_frame_objects_end(begun);
    pt_py.PyErr_Clear();
    if (!frame)
        return PT_GROUP_APP;
    PyObject *caller = pt_frame_object_code(frame);
    struct pt_text file = pt_text_copy(PT_FIELD(PyObject *, caller, pt_py.layout.code_file));
    enum pt_group group = group_of(caller, pt_frame_object_globals(frame), file.bytes ?: "");
    pt_text_free(file);
    return group;
}

static void remember_module(const struct pt_code_use *use, const char *file)
{
    enum pt_group group = PT_GROUP_APP;
    unsigned directory = 0;
    if (file[0] != '<' && !access(file, F_OK))
        directory = number_working_directory();
    else if (!find_group_of_module(use->globals, &group))
        group = group_of_caller(use->code);
    remember(use->code, directory << GROUP_BITS | (group + 1), 0);
}

/* It takes over `file`, unless that is empty. */
static void replace_file(struct pt_symbol *symbol, struct pt_text file)
{
    pt_text_free(file.size ? symbol->file : file);
    if (file.size)
        symbol->file = file;
}

void pt_origin_locate(const struct pt_code_use *use, struct pt_symbol *symbol)
{
    /* cloudpickle drops the file name of code that it sends to a worker, but sends `__file__`. A
     * dataclass's methods were never in that file. */
    if (pt_text_is(symbol->file, "<dynamic-code>"))
        replace_file(symbol, pt_starts_with(symbol->name.bytes, "__create_fn__.")
                                 ? pt_text_of(strdup("<string>"))
                                 : pt_text_copy(global(use->globals, "__file__")));
    const char *file = symbol->file.bytes;
    bool is_located = file[0] == '/' || pt_starts_with(file, "<frozen ");
    if (!is_located && use->is_starting && pt_text_is(symbol->name, "<module>"))
        remember_module(use, file);
    symbol->group = group_of(use->code, use->globals, file);

    unsigned directory = is_located ? 0 : recall(use->code) >> GROUP_BITS;
    char *path;
    if (directory && asprintf(&path, "%s/%s", directories[directory - 1],
                              pt_starts_with(file, "./") ? file + 2 : file) > 0)
        replace_file(symbol, pt_text_of(path));
}
