/* Reaches the program's classes: those that exist, and those that are made later. */
#pragma once

#include "agent/cpython/api.h"

typedef void pt_class_visitor(PyObject *type);

/* Visits each class once. No exception may be pending. */
void pt_classes_visit_all(pt_class_visitor *visit);

/* From now on, visits each class as type.__init__ runs for it. NULL ends that. */
void pt_classes_watch_new(pt_class_visitor *visit);
