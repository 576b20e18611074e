/* Notes that the program has code which Nuitka compiled. Its functions never enter the interpreter,
 * so no hook sees them. Nuitka's programs and modules put an importer into sys.meta_path before
 * they run, and that is looked for after each import. */
#include "agent/record/record.h"
#include "agent/sources/source.h"

#define IMPORTER_TYPE "nuitka_module_loader"

static bool has_nuitka_importer(void)
{
    PyObject *importers = pt_py.PySys_GetObject("meta_path");
    if (!importers || pt_type_of(importers) != pt_py.PyList_Type)
        return false;
    for (ssize_t i = 0; i < pt_py.PyList_Size(importers); i++) {
        PyObject *importer = pt_py.PyList_GetItem(importers, i);
        PyObject *type = importer ? pt_type_of(importer) : NULL;
        if (type && pt_type_is_named(type == pt_py.PyType_Type ? importer : type, IMPORTER_TYPE))
            return true;
    }
    return false;
}

static void note_if_compiled(void)
{
    static _Atomic uint32_t noted_generation;
    uint32_t generation = has_nuitka_importer() ? pt_record_generation() : 0;
    if (generation && atomic_exchange(&noted_generation, generation) != generation)
        pt_record_note(PT_NOTE_INFO, "functions that Nuitka compiled can't be seen, and their time "
                                     "is missing or counts as their caller's. Trace the program's "
                                     "source instead");
}

static void on_import(const struct pt_call *call)
{
    if (pt_tag_leaves(call->op))
        note_if_compiled();
}

/* A recording that the program starts itself may see no import. */
static void start(const struct pt_source_start *setup)
{
    if (setup->is_main_interpreter)
        note_if_compiled();
}

const struct pt_source pt_source_nuitka = {
    .start = start,
    .watches =
        (const struct pt_watch[]){
            /* Importing importlib renames the module. */
            {"_frozen_importlib", "_find_and_load", PT_ANY_COUNT, on_import},
            {"importlib._bootstrap", "_find_and_load", PT_ANY_COUNT, on_import},
            {0},
        },
};
