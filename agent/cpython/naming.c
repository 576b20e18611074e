#include "agent/cpython/naming.h"

#include "agent/cpython/origin.h"
#include "agent/cpython/owner.h"
#include "agent/cpython/text.h"

static bool ends_in_name(struct pt_text qualified, struct pt_text name)
{
    size_t start = qualified.size - name.size;
    return name.bytes && name.size <= qualified.size &&
           !memcmp(qualified.bytes + start, name.bytes, name.size) &&
           (!start || qualified.bytes[start - 1] == '.');
}

/* `replace(co_name=...)`, as decorators use it, leaves the old name in `co_qualname`. */
static struct pt_text name_of(PyObject *code)
{
    PyObject *plain = PT_FIELD(PyObject *, code, pt_py.layout.code_name);
    PyObject *qualified = PT_FIELD(PyObject *, code, pt_py.layout.code_qualified_name);
    struct pt_text whole = pt_text_copy(qualified);
    if (plain == qualified || !whole.bytes || ends_in_name(whole, pt_text_view_ascii(plain)))
        return whole;
    struct pt_text last = pt_text_copy(plain);
    bool agrees = ends_in_name(whole, last);
    pt_text_free(agrees ? last : whole);
    return agrees ? whole : last;
}

/* A module's first global is `__name__`, and finding it there saves making a str to look it up.
 * Without a GIL, another thread might be changing the dictionary, so only a look-up is safe. */
static PyObject *module_name_of(PyObject *globals)
{
    PyObject *key, *value;
    if (!pt_py.layout.free_threaded && pt_py.PyDict_Next(globals, &(ssize_t){0}, &key, &value) &&
        pt_text_is(pt_text_view_ascii(key), "__name__"))
        return value;
    return pt_py.PyDict_GetItemString(globals, "__name__");
}

bool pt_code_describe(const struct pt_code_use *use, struct pt_symbol *symbol)
{
    const struct pt_layout *layout = &pt_py.layout;
    PyObject *code = use->code, *globals = use->globals;
    int line = PT_FIELD(int, code, layout->code_first_line);
    *symbol = (struct pt_symbol){
        .kind = PT_KIND_PYTHON,
        .line = line > 0 ? (uint32_t)line : 0,
        .name = name_of(code),
        .module = pt_text_copy(globals ? module_name_of(globals) : NULL),
        .file = pt_text_copy(PT_FIELD(PyObject *, code, layout->code_file)),
    };
    if (!symbol->name.bytes || !symbol->module.bytes || !symbol->file.bytes)
        return false;
    pt_origin_locate(use, symbol);
    if (symbol->file.bytes[0] == '<' && !pt_starts_with(symbol->file.bytes, "<frozen ")) {
        struct pt_text method = pt_owner_method_name(use);
        if (method.bytes) {
            pt_text_free(symbol->name);
            symbol->name = method;
        }
    }
    return true;
}

void pt_code_release_symbol(const struct pt_symbol *symbol)
{
    pt_text_free(symbol->name);
    pt_text_free(symbol->module);
    pt_text_free(symbol->file);
}
