#include "viewer/replay/folding.h"

#include "viewer/base/memory.h"

static bool is_importlib(const struct pt_function *function)
{
    static const char prefix[] = "<frozen importlib.";
    return function->kind == PT_KIND_PYTHON &&
           (!strncmp(function->file, prefix, sizeof prefix - 1) ||
            !strcmp(function->file, "<frozen zipimport>"));
}

bool *pt_folding_match_importlib(const struct pt_functions *functions)
{
    bool *folds = pt_alloc(functions->count, sizeof *folds), has_imports = false;
    for (size_t i = 0; i < functions->count; i++) {
        folds[i] = is_importlib(&functions->items[i]);
        has_imports |= functions->items[i].kind == PT_KIND_IMPORT;
    }
    if (has_imports)
        return folds;
    free(folds);
    return NULL;
}
