/* The marks of pytrace._libpytrace. Each has a row in session/python_module.c, and one in
 * _libpytrace.pyi. */
#pragma once

#include "agent/api/module/python.h"

/* Each interpreter's module has its own. */
struct pt_module_state {
    PyObject *span_type;
};

typedef PyObject *pt_module_function(PyObject *module, PyObject *const *arguments, ssize_t count,
                                     PyObject *keywords);

pt_module_function pt_module_span, pt_module_instant, pt_module_counter, pt_module_recording;

/* The type of what span() returns: a new reference, or NULL with an exception. */
PyObject *pt_module_make_span_type(void);
