#include "format/config/path_pattern.h"

#include "format/base/hash_table.h"
#include "format/config/glob.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#define CACHED_PATHS_MAX 8192

struct resolved {
    struct pt_text path;
    char *real; /* the path without symbolic links, or NULL if it does not exist */
};

#define RESOLVED PT_HASH_LAYOUT_BY_TEXT(struct resolved)

/* This is no lock, which a fork could leave held: a thread that finds it set skips the cache. */
static atomic_flag cache_is_in_use = ATOMIC_FLAG_INIT;
static struct pt_hash_table cache;

static void empty_cache(void)
{
    for (struct resolved *each = NULL; (each = pt_hash_table_next(&cache, RESOLVED, each));) {
        free((void *)each->path.bytes);
        free(each->real);
    }
    pt_hash_table_clear(&cache);
}

static const struct resolved *resolve_cached(const char *path)
{
    struct pt_text key = pt_text_of(path);
    struct resolved *resolved = pt_hash_table_find(&cache, RESOLVED, &key);
    if (resolved)
        return resolved;
    if (cache.count >= CACHED_PATHS_MAX)
        empty_cache();
    char *copy = strdup(path);
    resolved = copy ? pt_hash_table_add(&cache, RESOLVED, &key, NULL) : NULL;
    if (resolved)
        *resolved = (struct resolved){{copy, key.size}, realpath(path, NULL)};
    else
        free(copy);
    return resolved;
}

/* As realpath, but cached, since that takes a system call for each component. */
static char *resolve(const char *path)
{
    if (atomic_flag_test_and_set(&cache_is_in_use))
        return realpath(path, NULL);
    const struct resolved *resolved = resolve_cached(path);
    char *real = resolved && resolved->real ? strdup(resolved->real) : NULL;
    atomic_flag_clear(&cache_is_in_use);
    return real;
}

/* The caller frees it. NULL if the result would not be absolute. */
static char *join(struct pt_text directory, struct pt_text path)
{
    if (path.size && path.bytes[0] == '/')
        return strndup(path.bytes, path.size);
    char *joined = directory.size ? malloc(directory.size + path.size + 2) : NULL;
    if (joined) {
        char *at = mempcpy(joined, directory.bytes, directory.size);
        *at++ = '/';
        *(char *)mempcpy(at, path.bytes, path.size) = '\0';
    }
    return joined;
}

/* Takes ".", ".." and extra slashes out of an absolute path, in place. The root becomes empty. */
static void normalize(char *path)
{
    char *out = path;
    for (const char *at = path; *(at += strspn(at, "/"));) {
        struct pt_text part = {at, strcspn(at, "/")};
        at += part.size;
        if (pt_text_is(part, "..")) {
            out = memrchr(path, '/', (size_t)(out - path)) ?: path;
        } else if (!pt_text_is(part, ".")) {
            *out++ = '/';
            out = (char *)memmove(out, part.bytes, part.size) + part.size;
        }
    }
    *out = '\0';
}

/* `place` is a file or a directory, and `glob` is for what lies below it. */
static bool is_within(const char *file, const char *place, struct pt_text glob)
{
    size_t size = strcmp(place, "/") ? strlen(place) : 0;
    if (strncmp(file, place, size) != 0 || (file[size] && file[size] != '/'))
        return false;
    return !glob.size || (file[size] && pt_glob_match_path(glob, pt_text_of(file + size + 1)));
}

/* Splits an item before its first component that has a wildcard. */
static struct pt_text split(struct pt_text item, struct pt_text *glob)
{
    size_t size = 0, at = 0;
    for (; at < item.size && !strchr("*?[\\", item.bytes[at]); at++)
        if (item.bytes[at] == '/')
            size = at + 1;
    size = at == item.size ? at : size;
    *glob = (struct pt_text){item.bytes + size, item.size - size};
    return (struct pt_text){item.bytes, size};
}

bool pt_path_pattern_match(struct pt_text item, struct pt_text base, struct pt_text file,
                           struct pt_text directory)
{
    struct pt_text glob, literal = split(item, &glob);
    if (!literal.size || !file.size || file.bytes[0] == '<')
        return false;
    /* An item without a slash is usually a function's name, and must not cost a realpath for each
     * file. */
    bool has_no_slash = !memchr(literal.bytes, '/', literal.size);
    if (literal.bytes[0] == '~' && (literal.size == 1 || literal.bytes[1] == '/')) {
        base = pt_text_of(getenv("HOME"));
        while (literal.size && (literal.bytes == item.bytes || literal.bytes[0] == '/'))
            literal = (struct pt_text){literal.bytes + 1, literal.size - 1};
    }
    char *place = join(base, literal), *path = place ? join(directory, file) : NULL;
    char *real_place = path ? resolve(place) : NULL;
    char *real_path = path && (real_place || !has_no_slash) ? resolve(path) : NULL;
    bool matches = real_place && real_path && is_within(real_path, real_place, glob);
    /* Compare the paths as written too: the files may be gone or on another machine, and a link
     * within the directory may lead out of it. */
    if (path && !matches) {
        normalize(place);
        normalize(path);
        matches = is_within(path, place, glob) ||
                  (real_place && is_within(path, real_place, glob)) ||
                  (real_path && is_within(real_path, place, glob));
    }
    free(real_path);
    free(real_place);
    free(path);
    free(place);
    return matches;
}
