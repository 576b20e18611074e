#include "agent/cpython/got.h"

#include "format/bytes.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#ifdef __x86_64__
#define JUMP_SLOT R_X86_64_JUMP_SLOT
#define GLOB_DAT R_X86_64_GLOB_DAT
#else
#define JUMP_SLOT R_AARCH64_JUMP_SLOT
#define GLOB_DAT R_AARCH64_GLOB_DAT
#endif

struct request {
    uintptr_t address;
    const char *name;
    void *replacement;
    void **original;
    bool redirected;
};

static bool lies_in(const struct dl_phdr_info *object, uint32_t type, uintptr_t address,
                    uintptr_t end_alignment)
{
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &object->dlpi_phdr[i];
        uintptr_t start = object->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == type && address >= start &&
            address < ((start + segment->p_memsz) & -end_alignment))
            return true;
    }
    return false;
}

static void redirect_entry(const struct dl_phdr_info *object, struct request *request, void **entry)
{
    if (*entry != request->replacement) {
        /* An entry that is not bound yet points back into the object, and would undo our change. */
        bool bound = !lies_in(object, PT_LOAD, (uintptr_t)*entry, 1);
        void *original = bound ? *entry : dlsym(RTLD_DEFAULT, request->name);
        uintptr_t page_size = (uintptr_t)sysconf(_SC_PAGESIZE);
        void *page = (char *)entry - ((uintptr_t)entry & (page_size - 1));
        bool read_only = lies_in(object, PT_GNU_RELRO, (uintptr_t)entry, page_size);
        if (!original || lies_in(object, PT_LOAD, (uintptr_t)original, 1) ||
            (read_only && mprotect(page, page_size, PROT_READ | PROT_WRITE)))
            return;
        *request->original = original;
        __atomic_store_n(entry, request->replacement, __ATOMIC_RELEASE);
        if (read_only)
            mprotect(page, page_size, PROT_READ);
    }
    request->redirected = true;
}

static uintptr_t dynamic_value(const struct dl_phdr_info *object, Elf64_Sxword tag)
{
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        if (object->dlpi_phdr[i].p_type != PT_DYNAMIC)
            continue;
        const Elf64_Dyn *entry = (void *)(object->dlpi_addr + object->dlpi_phdr[i].p_vaddr);
        for (; entry->d_tag != DT_NULL; entry++)
            if (entry->d_tag == tag)
                return entry->d_un.d_val;
    }
    return 0;
}

/* glibc relocates these in place, unless the section is read-only. */
static const void *dynamic_table(const struct dl_phdr_info *object, Elf64_Sxword tag)
{
    uintptr_t address = dynamic_value(object, tag);
    return (void *)(address && address < object->dlpi_addr ? object->dlpi_addr + address : address);
}

static void redirect_among(const struct dl_phdr_info *object, struct request *request,
                           Elf64_Sxword table_tag, Elf64_Sxword size_tag, size_t first)
{
    const Elf64_Rela *relocations = dynamic_table(object, table_tag);
    const Elf64_Sym *symbols = dynamic_table(object, DT_SYMTAB);
    const char *names = dynamic_table(object, DT_STRTAB);
    size_t count = dynamic_value(object, size_tag) / sizeof *relocations;
    for (size_t i = first; relocations && symbols && names && i < count; i++) {
        uint64_t type = ELF64_R_TYPE(relocations[i].r_info);
        const Elf64_Sym *symbol = &symbols[ELF64_R_SYM(relocations[i].r_info)];
        if ((type == JUMP_SLOT || type == GLOB_DAT) && symbol->st_shndx == SHN_UNDEF &&
            !strcmp(names + symbol->st_name, request->name))
            redirect_entry(object, request, (void **)(object->dlpi_addr + relocations[i].r_offset));
    }
}

static int visit_object(struct dl_phdr_info *object, size_t size, void *context)
{
    struct request *request = context;
    (void)size;
    if (!lies_in(object, PT_LOAD, request->address, 1))
        return 0;
    redirect_among(object, request, DT_JMPREL, DT_PLTRELSZ, 0);
    /* The relative relocations come first, and are nearly all of them. */
    redirect_among(object, request, DT_RELA, DT_RELASZ, dynamic_value(object, DT_RELACOUNT));
    return 1;
}

bool pt_got_redirect(const void *address, const char *name, void *replacement, void **original)
{
    struct request request = {(uintptr_t)address, name, replacement, original, false};
    dl_iterate_phdr(visit_object, &request);
    return request.redirected;
}
