#include "agent/cpython/code.h"

#include "agent/cpython/text.h"

#include <stdio.h>
#include <stdlib.h>

#define PROBE_LINE 0x5eed
#define PROBE_WORD 0x70726f6265

ssize_t pt_code_extra_index;
bool pt_code_is_prepared;

static char *stdlib_directory; /* with a slash at its end */

void pt_code_set_word(PyObject *code, uint64_t word)
{
    /* Early free-threaded builds do not lock this. Waiting for the lock could deadlock with a
     * stop-the-world pause, and the word is only a cache. */
    static atomic_flag busy = ATOMIC_FLAG_INIT;
    if (pt_py.layout.free_threaded && atomic_flag_test_and_set(&busy))
        return;
    ssize_t **slot_count = &PT_FIELD(ssize_t *, code, pt_py.layout.code_extra);
    bool first_user = !*slot_count && !pt_py.layout.free_threaded;
    /* The interpreter makes a slot for every tool, and calls each slot's destructor when the code
     * dies. Later tools must not be called for code that they never touched. */
    if (pt_py.PyUnstable_Code_SetExtra(code, pt_code_extra_index, (void *)(uintptr_t)word) < 0)
        pt_py.PyErr_Clear();
    else if (first_user && *slot_count)
        **slot_count = pt_code_extra_index + 1;
    if (pt_py.layout.free_threaded)
        atomic_flag_clear(&busy);
}

static bool field_is(PyObject *code, unsigned offset, const char *attribute)
{
    PyObject *value = pt_py.PyObject_GetAttrString(code, attribute);
    bool same = value == PT_FIELD(PyObject *, code, offset);
    return pt_python_succeeded(value) && same;
}

static bool layout_holds(void)
{
    const struct pt_layout *layout = &pt_py.layout;
    PyObject *code = pt_py.PyCode_NewEmpty("<file>", "<name>", PROBE_LINE);
    bool holds = code && pt_type_of(code) == pt_py.PyCode_Type &&
                 PT_FIELD(int, code, layout->code_first_line) == PROBE_LINE &&
                 field_is(code, layout->code_file, "co_filename") &&
                 field_is(code, layout->code_name, "co_name") &&
                 !PT_FIELD(void *, code, layout->code_extra) &&
                 !pt_py.PyUnstable_Code_SetExtra(code, pt_code_extra_index, (void *)PROBE_WORD) &&
                 pt_code_word(code) == PROBE_WORD;
    pt_py.Py_DecRef(code);
    pt_py.PyErr_Clear();
    return holds;
}

static void find_stdlib(void)
{
    struct pt_text known = pt_text_copy(pt_py.PySys_GetObject("_stdlib_dir"));
    struct pt_text prefix = pt_text_copy(pt_py.PySys_GetObject("base_prefix"));
    struct pt_text lib = pt_text_copy(pt_py.PySys_GetObject("platlibdir"));
    int size = -1;
    free(stdlib_directory);
    if (known.size)
        size = asprintf(&stdlib_directory, "%s/", known.bytes);
    else if (prefix.size)
        size = asprintf(&stdlib_directory, "%s/%s/python3.%u/", prefix.bytes,
                        lib.size ? lib.bytes : "lib", pt_py.layout.minor);
    if (size < 0)
        stdlib_directory = NULL;
    pt_text_free(known);
    pt_text_free(prefix);
    pt_text_free(lib);
}

bool pt_code_prepare(bool main_interpreter)
{
    ssize_t index = pt_py.PyUnstable_Eval_RequestCodeExtraIndex(NULL);
    if (main_interpreter) {
        pt_code_extra_index = index;
        find_stdlib();
    }
    /* The hot path knows one index for all interpreters. */
    while (index >= 0 && index < pt_code_extra_index)
        index = pt_py.PyUnstable_Eval_RequestCodeExtraIndex(NULL);
    bool prepared = index >= 0 && index == pt_code_extra_index && layout_holds();
    if (main_interpreter)
        pt_code_is_prepared = prepared;
    return prepared;
}

static bool starts_with(const char *text, const char *start)
{
    return start && !strncmp(text, start, strlen(start));
}

enum pt_group pt_code_group_of(const char *file)
{
    if (strstr(file, "/site-packages/") || strstr(file, "/dist-packages/"))
        return PT_GROUP_PACKAGES;
    if (starts_with(file, "<frozen ") || starts_with(file, stdlib_directory))
        return PT_GROUP_STDLIB;
    return PT_GROUP_APP;
}

/* Code that was made from a string, as by dataclasses, belongs with the module that it is for. */
static enum pt_group group_of_generated(const struct pt_symbol *symbol, PyObject *globals)
{
    if (starts_with(symbol->module.bytes, "namedtuple_"))
        return PT_GROUP_STDLIB;
    struct pt_text file = pt_text_copy(pt_py.PyDict_GetItemString(globals, "__file__"));
    enum pt_group group = file.bytes ? pt_code_group_of(file.bytes) : PT_GROUP_APP;
    pt_text_free(file);
    return group;
}

bool pt_code_describe(PyObject *code, PyObject *globals, struct pt_symbol *symbol)
{
    const struct pt_layout *layout = &pt_py.layout;
    int line = PT_FIELD(int, code, layout->code_first_line);
    *symbol = (struct pt_symbol){
        .kind = PT_KIND_PYTHON,
        .line = line > 0 ? (uint32_t)line : 0,
        .name = pt_text_copy(PT_FIELD(PyObject *, code, layout->code_qualified_name)),
        .module = pt_text_copy(globals ? pt_py.PyDict_GetItemString(globals, "__name__") : NULL),
        .file = pt_text_copy(PT_FIELD(PyObject *, code, layout->code_file)),
    };
    if (!symbol->name.bytes || !symbol->module.bytes || !symbol->file.bytes)
        return false;
    symbol->group = pt_code_group_of(symbol->file.bytes);
    if (symbol->group == PT_GROUP_APP && symbol->file.bytes[0] == '<' && globals)
        symbol->group = group_of_generated(symbol, globals);
    return true;
}

void pt_code_release_symbol(const struct pt_symbol *symbol)
{
    pt_text_free(symbol->name);
    pt_text_free(symbol->module);
    pt_text_free(symbol->file);
}
