/* Reads an attribute that is simply stored: in an instance, its slots, a named tuple or its class.
 * Of a dict it reads the item with that name.
 *
 * The interpreter's own look-up could run a descriptor or a key's __eq__, or give the instance a
 * dict that it did not have. So this one compares the names itself. It allocates no object and
 * raises nothing. */
#pragma once

#include "agent/cpython/api.h"
#include "format/base/text.h"

#include <stdatomic.h>

enum pt_attribute_failure {
    PT_ATTRIBUTE_MISSING,
    PT_ATTRIBUTE_COMPUTED, /* by a property, another descriptor or __getattr__ */
    PT_ATTRIBUTE_TOO_FAR,  /* a dict had too many items to search */
};

/* Remembers where one name was found for the last type. Zero-initialized, it is ready, and threads
 * may share it. */
struct pt_attribute_cache {
    _Atomic uint64_t place, check;
};

/* Returns a new reference, or NULL with the reason in `failure`. */
PyObject *pt_plain_attribute(PyObject *object, struct pt_text name,
                             struct pt_attribute_cache *cache, enum pt_attribute_failure *failure);
