#include "agent/os/got.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#ifdef __x86_64__
#define JUMP_SLOT R_X86_64_JUMP_SLOT
#define GLOB_DAT R_X86_64_GLOB_DAT
#else
#define JUMP_SLOT R_AARCH64_JUMP_SLOT
#define GLOB_DAT R_AARCH64_GLOB_DAT
#endif

struct patch {
    const char *name;
    void *replacement;
    void **original;
    const void *library; /* its segments, or NULL for every library */
    struct patch *next;
};

/* A list that only grows at its head, so that it is read without a lock. */
static struct patch *_Atomic registered;

typedef bool entry_action(const struct pt_library *library, const struct patch *patch,
                          void **entry);

static bool redirect_entry(const struct pt_library *library, const struct patch *patch,
                           void **entry)
{
    if (*entry == patch->replacement)
        return true;
    /* An entry that is not bound yet points back into the library, and would undo our change. */
    bool bound = !pt_library_holds(library, *entry, 1, 0);
    void *original = bound ? *entry : dlsym(RTLD_DEFAULT, patch->name);
    uintptr_t page_size = (uintptr_t)sysconf(_SC_PAGESIZE);
    void *page = (char *)entry - ((uintptr_t)entry & (page_size - 1));
    bool read_only = pt_library_is_relro(library, entry);
    if (!original || pt_library_holds(library, original, 1, 0) ||
        (read_only && mprotect(page, page_size, PROT_READ | PROT_WRITE)))
        return false;
    *patch->original = original;
    __atomic_store_n(entry, patch->replacement, __ATOMIC_RELEASE);
    if (read_only)
        mprotect(page, page_size, PROT_READ);
    return true;
}

static bool act_in_table(const struct pt_library *library, const struct patch *patch,
                         entry_action *act, Elf64_Sxword table_tag, Elf64_Sxword size_tag)
{
    const Elf64_Rela *relocations = pt_library_dynamic_table(library, table_tag);
    const Elf64_Sym *symbols = pt_library_dynamic_table(library, DT_SYMTAB);
    const char *names = pt_library_dynamic_table(library, DT_STRTAB);
    size_t count = pt_library_dynamic_value(library, size_tag) / sizeof *relocations;
    /* The relative relocations come first, and are nearly all of them. */
    size_t first = table_tag == DT_RELA ? pt_library_dynamic_value(library, DT_RELACOUNT) : 0;
    bool acted = false;
    for (size_t i = first; relocations && symbols && names && i < count; i++) {
        uint64_t type = ELF64_R_TYPE(relocations[i].r_info);
        const Elf64_Sym *symbol = &symbols[ELF64_R_SYM(relocations[i].r_info)];
        const char *name = names + symbol->st_name;
        if (*name == *patch->name && (type == JUMP_SLOT || type == GLOB_DAT) &&
            symbol->st_shndx == SHN_UNDEF && !strcmp(name, patch->name))
            acted |= act(library, patch, (void **)(library->base + relocations[i].r_offset));
    }
    return acted;
}

/* Runs `act` on each GOT entry of the requested function. True if it was true for any. */
static bool act_on_entries(const struct pt_library *library, const struct patch *patch,
                           entry_action *act)
{
    bool acted = act_in_table(library, patch, act, DT_JMPREL, DT_PLTRELSZ);
    return act_in_table(library, patch, act, DT_RELA, DT_RELASZ) || acted;
}

/* Applying a patch twice would make a loop, if another has wrapped it in between. */
static bool is_registered(const struct patch *wanted)
{
    for (const struct patch *patch = registered; patch; patch = patch->next)
        if (patch->replacement == wanted->replacement && patch->library == wanted->library)
            return true;
    return false;
}

static void add_to_registry(const struct patch *patch)
{
    struct patch *copy = malloc(sizeof *copy);
    if (!copy)
        return;
    *copy = *patch;
    while (!atomic_compare_exchange_weak(&registered, &copy->next, copy))
        continue;
}

bool pt_got_patch_library(const void *address, const char *name, void *replacement, void *original)
{
    struct pt_library library;
    if (!pt_library_find(address, &library))
        return false;
    const struct patch patch = {name, replacement, original, library.segments};
    if (is_registered(&patch))
        return true;
    bool applied = act_on_entries(&library, &patch, redirect_entry);
    if (applied)
        add_to_registry(&patch);
    return applied;
}

static bool accept_entry(const struct pt_library *library, const struct patch *patch, void **entry)
{
    (void)library, (void)patch, (void)entry;
    return true;
}

static bool has_entry(const struct pt_library *library, void *patch)
{
    return act_on_entries(library, patch, accept_entry);
}

static void redirect_library(const struct pt_library *library, void *patch)
{
    act_on_entries(library, patch, redirect_entry);
}

void pt_got_patch_everywhere(const char *name, void *replacement, void *original)
{
    struct patch patch = {name, replacement, original};
    if (is_registered(&patch))
        return;
    add_to_registry(&patch);
    pt_libraries_change(has_entry, redirect_library, &patch);
}

void pt_got_apply_patches(const struct pt_library *library)
{
    for (const struct patch *patch = registered; patch; patch = patch->next)
        if (!patch->library)
            act_on_entries(library, patch, redirect_entry);
}
