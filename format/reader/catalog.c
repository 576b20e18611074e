#include "format/reader/catalog.h"

#include "format/base/array.h"
#include "format/trace/part.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>

#define DIGITS_MAX 18

void pt_catalog_release(struct pt_catalog *catalog)
{
    int saved = errno;
    for (size_t i = 0; i < catalog->count; i++)
        free(catalog->parts[i].stem);
    free(catalog->parts);
    free(catalog->directory);
    memset(catalog, 0, sizeof *catalog);
    errno = saved;
}

/* Ignores a name that is not STEM.NUMBER.part. False if memory ran out. */
static bool add_if_part(struct pt_catalog *catalog, const char *name)
{
    const char *suffix = strrchr(name, '.');
    if (!suffix || strcmp(suffix, PT_PART_SUFFIX) != 0)
        return true;
    const char *dot = memrchr(name, '.', (size_t)(suffix - name));
    size_t digits = dot ? strspn(dot + 1, "0123456789") : 0;
    if (!digits || digits > DIGITS_MAX || dot + 1 + digits != suffix)
        return true;
    if (!PT_ARRAY_RESERVE(catalog->parts, catalog->capacity, catalog->count + 1))
        return false;
    char *stem = strndup(name, (size_t)(dot - name));
    if (stem)
        catalog->parts[catalog->count++] =
            (struct pt_listed_part){stem, strtoull(dot + 1, NULL, 10)};
    return stem;
}

static int compare_parts(const void *left, const void *right)
{
    const struct pt_listed_part *a = left, *b = right;
    return strcmp(a->stem, b->stem) ?: PT_COMPARE(a->number, b->number);
}

static enum pt_read_status list_directory(struct pt_catalog *catalog)
{
    DIR *directory = opendir(*catalog->directory ? catalog->directory : ".");
    if (!directory)
        return PT_READ_SYSTEM;
    const struct dirent *entry;
    do {
        errno = 0;
        entry = readdir(directory);
    } while (entry && add_if_part(catalog, entry->d_name));
    int cause = errno;
    closedir(directory);
    if (catalog->count)
        qsort(catalog->parts, catalog->count, sizeof *catalog->parts, compare_parts);
    errno = cause;
    if (entry)
        return PT_READ_NO_MEMORY;
    return cause ? PT_READ_SYSTEM : PT_READ_OK;
}

/* The index of the first part that does not sort before `key`. */
static size_t lower_bound(const struct pt_catalog *catalog, struct pt_listed_part key)
{
    size_t low = 0, high = catalog->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (compare_parts(&catalog->parts[middle], &key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

enum pt_read_status pt_catalog_find(struct pt_catalog *catalog, const char *trace_path,
                                    struct pt_listed_parts *found)
{
    const char *name = basename(trace_path);
    struct pt_text directory = {trace_path, (size_t)(name - trace_path)};
    *found = (struct pt_listed_parts){0};
    if (!catalog->directory || !pt_text_is(directory, catalog->directory)) {
        pt_catalog_release(catalog);
        catalog->directory = strndup(directory.bytes, directory.size);
        enum pt_read_status status =
            catalog->directory ? list_directory(catalog) : PT_READ_NO_MEMORY;
        if (status) {
            pt_catalog_release(catalog);
            return status;
        }
    }
    char *stem = strndup(name, pt_stem_size(name));
    if (!stem)
        return PT_READ_NO_MEMORY;
    size_t first = lower_bound(catalog, (struct pt_listed_part){stem, 0});
    found->count = lower_bound(catalog, (struct pt_listed_part){stem, UINT64_MAX}) - first;
    found->parts = found->count ? catalog->parts + first : NULL;
    free(stem);
    return PT_READ_OK;
}
