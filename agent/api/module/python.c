#include "agent/api/module/python.h"

#include "format/base/bytes.h"

struct pt_module_api pt_module_py;

bool pt_module_load_api(void)
{
#define ROW(name, ...) {#name, (void **)&pt_module_py.name},
    const struct {
        const char *name;
        void **address;
    } rows[] = {PT_MODULE_API(ROW, ROW)};
    for (size_t i = 0; i < PT_COUNT_OF(rows); i++)
        if (!*rows[i].address && !(*rows[i].address = pt_python_symbol(rows[i].name)))
            return false;
    return true;
}
