#include "agent/cpython/parameters.h"

#include "agent/cpython/object_fields.h"

unsigned pt_parameter_count(PyObject *code)
{
    const int *counts = &PT_FIELD(int, code, pt_py.layout.code_argument_count);
    int flags = PT_FIELD(int, code, pt_py.layout.code_flags);
    return (unsigned)(counts[0] + PT_FIELD(int, counts, PT_CODE_KEYWORD_ONLY_COUNT)) +
           !!(flags & PT_CO_VARARGS) + !!(flags & PT_CO_VARKEYWORDS);
}

PyObject *pt_parameter_name(PyObject *code, unsigned index)
{
    return pt_tuple_item(PT_FIELD(PyObject *, code, pt_contents.code_variable_names), index);
}

struct pt_parameter pt_parameter_find(PyObject *code, unsigned index)
{
    PyObject **names = &PT_FIELD(PyObject *, code, pt_contents.code_variable_names);
    if (!pt_contents.code_free_names) {
        const uint8_t *kinds = pt_bytes_content(PT_FIELD(PyObject *, names, PT_CODE_KINDS));
        return (struct pt_parameter){index, !!(kinds[index] & PT_CO_FAST_CELL)};
    }
    /* Up to 3.10 the cells follow the local variables. Both lists hold interned names. */
    PyObject *cells = PT_FIELD(PyObject *, names, PT_CODE_CELL_NAMES);
    for (size_t i = 0; i < pt_object_size(cells); i++)
        if (pt_tuple_item(cells, i) == pt_tuple_item(*names, index))
            return (struct pt_parameter){
                (uint32_t)PT_FIELD(int, code,
                                   pt_py.layout.code_argument_count + PT_CODE_LOCAL_COUNT) +
                    (uint32_t)i,
                true};
    return (struct pt_parameter){index, false};
}
