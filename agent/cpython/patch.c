#include "agent/cpython/patch.h"

#include <link.h>

static int find_read_only(struct dl_phdr_info *object, size_t size, void *address)
{
    (void)size;
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &object->dlpi_phdr[i];
        if ((uintptr_t)address - (object->dlpi_addr + segment->p_vaddr) < segment->p_memsz &&
            (segment->p_type == PT_GNU_RELRO ||
             (segment->p_type == PT_LOAD && !(segment->p_flags & PF_W))))
            return true;
    }
    return false;
}

static bool patch(void **place, void *replacement, void **original)
{
    if (*place == replacement)
        return true;
    if (!*place || (*original && *original != *place) || dl_iterate_phdr(find_read_only, place))
        return false;
    *original = *place;
    __atomic_store_n(place, replacement, __ATOMIC_RELEASE);
    return true;
}

bool pt_patch_builtin(PyObject *builtin, int convention, void *replacement, void *original)
{
    if (!builtin || pt_type_of(builtin) != pt_py.PyCFunction_Type)
        return false;
    struct pt_method_def *definition =
        PT_MEMBER(struct pt_method_def *, builtin, PT_BUILTIN_DEFINITION);
    return definition->flags == convention &&
           patch((void **)&definition->function, replacement, original);
}

struct search {
    const void *neighbour;
    const char *name;
    int convention;
    struct pt_method_def *found;
};

static bool holds(const struct dl_phdr_info *object, const void *address, size_t size,
                  unsigned flag)
{
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &object->dlpi_phdr[i];
        uintptr_t offset = (uintptr_t)address - (object->dlpi_addr + segment->p_vaddr);
        if (segment->p_type == PT_LOAD && segment->p_flags & flag && offset < segment->p_memsz &&
            size <= segment->p_memsz - offset)
            return true;
    }
    return false;
}

static bool is_sought(const struct dl_phdr_info *object, const struct search *search,
                      const struct pt_method_def *definition)
{
    size_t size = strlen(search->name) + 1;
    return definition->flags == search->convention &&
           holds(object, (void *)definition->function, 1, PF_X) &&
           holds(object, definition->name, size, PF_R) &&
           !memcmp(definition->name, search->name, size);
}

static int find_definition(struct dl_phdr_info *object, size_t size, void *context)
{
    struct search *search = context;
    (void)size;
    if (!holds(object, search->neighbour, 1, PF_R | PF_X))
        return false;
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &object->dlpi_phdr[i];
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_W))
            continue;
        uintptr_t start = object->dlpi_addr + segment->p_vaddr, end = start + segment->p_filesz;
        for (uintptr_t at = start + -start % sizeof(void *);
             !search->found && at + sizeof *search->found <= end; at += sizeof(void *))
            if (is_sought(object, search, (void *)at))
                search->found = (void *)at;
    }
    return true;
}

bool pt_patch_hidden_builtin(const void *neighbour, const char *name, int convention,
                             void *replacement, void *original)
{
    struct search search = {neighbour, name, convention};
    dl_iterate_phdr(find_definition, &search);
    return search.found && patch((void **)&search.found->function, replacement, original);
}

static bool is_type(PyObject *object)
{
    return object && pt_py.PyType_IsSubtype(pt_type_of(object), pt_py.PyType_Type);
}

bool pt_patch_init(PyObject *type, void *replacement, void *original)
{
    PyObject *wrapper = is_type(type) ? pt_py.PyObject_GetAttrString(type, "__init__") : NULL;
    bool patched =
        wrapper && pt_type_is_named(pt_type_of(wrapper), "wrapper_descriptor") &&
        PT_MEMBER(PyObject *, wrapper, PT_DESCRIPTOR_TYPE) == type &&
        patch(&PT_MEMBER(void *, wrapper, PT_SLOT_WRAPPER_FUNCTION), replacement, original) &&
        patch(&PT_MEMBER(void *, type, PT_TYPE_INIT), replacement, original);
    pt_python_succeeded(wrapper);
    return patched;
}

bool pt_patch_call(PyObject *type, void *replacement, void *original)
{
    return is_type(type) && patch(&PT_MEMBER(void *, type, PT_TYPE_CALL), replacement, original);
}
