/* A slice for each module that is imported. */
#include "agent/cpython/frame.h"
#include "agent/cpython/text.h"
#include "agent/record/slices.h"
#include "agent/sources/source.h"

#include <stdio.h>
#include <stdlib.h>

static uint32_t symbol_for(struct pt_text module)
{
    char *name;
    if (!module.bytes || asprintf(&name, "import %s", module.bytes) < 0)
        return 0;
    uint32_t id = pt_record_symbol(&(struct pt_symbol){.kind = PT_KIND_IMPORT,
                                                       .group = PT_GROUP_STDLIB,
                                                       .name = pt_text_of(name),
                                                       .module = module});
    free(name);
    return id;
}

/* This function runs only for a module that is not imported yet, unlike its caller, which -X
 * importtime measures. */
static void on_load(const struct pt_call *call)
{
    PyObject *name = pt_frame_argument(call->frame, 0);
    struct pt_text module = pt_text_copy(name);
    pt_slice_record(symbol_for(module), call->op);
    pt_text_free(module);
    pt_py.Py_DecRef(name);
}

const struct pt_source pt_source_imports = {
    .watches =
        (const struct pt_watch[]){
            /* Importing importlib renames the module. */
            {"_frozen_importlib", "_find_and_load_unlocked", PT_ANY_COUNT, on_load},
            {"importlib._bootstrap", "_find_and_load_unlocked", PT_ANY_COUNT, on_load},
            {0},
        },
};
