/* 3.13 inlines a class's __init__ without asking the frame-evaluation hook, but only if the class
 * allocates its instances with PyType_GenericAlloc itself. So each class is given a function that
 * merely calls that one. On other versions these do nothing. */
#pragma once

#include "agent/cpython/api.h"

/* For the classes that exist, and all that are made from now on. */
void pt_init_calls_expose(void);

/* For a class that was made without type.__init__. */
void pt_init_calls_expose_class(PyObject *type);

/* Lets the interpreter inline again, once the frame hook is gone. */
void pt_init_calls_release(void);
