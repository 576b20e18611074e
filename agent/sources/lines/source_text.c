#include "agent/sources/lines/source_text.h"

#include "agent/cpython/text.h"
#include "agent/sources/lines/source_encoding.h"

#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

static const struct pt_config *config;

void pt_source_text_start(const struct pt_config *recording)
{
    config = recording;
}

#define FILE_SIZE_MAX (256u << 20)
/* When the cached files hold more than this, all are dropped before the next is added. */
#define CACHE_SIZE_MAX (16u << 20)

/* A whole file. Its text is empty if it could not be found, so that it is looked for only once. */
struct source {
    char *path;
    struct stat status; /* zero unless the text is from the file system */
    struct pt_text text;
    uint32_t *line_starts; /* one more than there are lines */
    size_t line_count;
};

/* A thread that finds the cache in use reads the file for itself. Waiting could deadlock, because
 * the other thread may be running a loader and need the GIL. */
static atomic_flag cache_is_in_use = ATOMIC_FLAG_INIT;
static void *cache; /* a search tree of sources */
static _Atomic size_t cache_size;

static int compare_paths(const void *left, const void *right)
{
    return strcmp(((const struct source *)left)->path, ((const struct source *)right)->path);
}

static size_t size_of(const struct source *source)
{
    return sizeof *source + source->text.size + source->line_count * sizeof *source->line_starts;
}

static void free_source(void *pointer)
{
    struct source *source = pointer;
    free(source->path);
    pt_text_free(source->text);
    free(source->line_starts);
    free(source);
}

/* Python ends a line at LF, CR or both, and at nothing else. */
static bool ends_line(struct pt_text text, size_t at)
{
    return at + 1 == text.size || text.bytes[at] == '\n' ||
           (text.bytes[at] == '\r' && text.bytes[at + 1] != '\n');
}

static void index_lines(struct source *source)
{
    size_t count = 0;
    for (size_t at = 0; at < source->text.size; at++)
        count += ends_line(source->text, at);
    source->line_starts = calloc(count + 1, sizeof *source->line_starts);
    for (size_t at = 0; source->line_starts && at < source->text.size; at++)
        if (ends_line(source->text, at))
            source->line_starts[++source->line_count] = (uint32_t)at + 1;
}

static struct pt_text read_file(const char *path, size_t size)
{
    FILE *file = size <= FILE_SIZE_MAX ? fopen(path, "re") : NULL;
    char *raw = file ? malloc(size + 1) : NULL;
    struct pt_text text = {0};
    if (raw)
        text = pt_source_decode((struct pt_text){raw, fread(raw, 1, size, file)});
    free(raw);
    if (file)
        fclose(file);
    return text;
}

static int raise_again(void *exception)
{
    pt_py.PyErr_SetObject(pt_type_of(exception), exception);
    pt_py.Py_DecRef(exception);
    return -1;
}

/* A signal handler may have run inside the loader. If it raised KeyboardInterrupt or SystemExit,
 * the program must still get that, so the main thread raises it at its next chance. */
static void drop_loader_error(void)
{
    PyObject *type, *value, *traceback;
    bool is_for_program =
        pt_py.PyErr_Occurred() && !pt_py.PyErr_ExceptionMatches(*pt_py.PyExc_Exception);
    pt_py.PyErr_Fetch(&type, &value, &traceback);
    if (is_for_program) {
        pt_py.PyErr_NormalizeException(&type, &value, &traceback);
        if (value && !pt_py.Py_AddPendingCall(raise_again, value))
            value = NULL;
    }
    PT_PYTHON_RELEASE(type, value, traceback);
}

static struct pt_text call_loader(PyObject *loader, const char *method, PyObject *argument)
{
    PyObject *result = pt_py.PyObject_CallMethod(loader, method, "(O)", argument);
    struct pt_text text = {0};
    ssize_t size = 0;
    if (result && pt_type_of(result) == pt_py.PyBytes_Type) {
        size = pt_py.PyObject_Size(result);
        if (size <= FILE_SIZE_MAX)
            text = pt_source_decode((struct pt_text){pt_py.PyBytes_AsString(result), (size_t)size});
    } else if (result && pt_type_of(result) == pt_py.PyUnicode_Type) {
        const char *utf8 = pt_py.PyUnicode_AsUTF8AndSize(result, &size);
        if (utf8 && size <= FILE_SIZE_MAX)
            text = pt_text_of(strdup(utf8));
    }
    drop_loader_error();
    pt_py.Py_DecRef(result);
    return text;
}

static struct pt_text ask_loader(const struct pt_code_use *use)
{
    if (!use->globals)
        return (struct pt_text){0};
    PyObject *spec = pt_py.PyDict_GetItemString(use->globals, "__spec__");
    PyObject *loader = pt_python_attribute(spec, "loader");
    PyObject *name = pt_python_attribute(spec, "name");
    if (!loader)
        pt_py.Py_IncRef(loader = pt_py.PyDict_GetItemString(use->globals, "__loader__"));
    if (!name)
        pt_py.Py_IncRef(name = pt_py.PyDict_GetItemString(use->globals, "__name__"));
    struct pt_text text = {0};
    /* importlib's own `get_source` only decodes what `get_data` gives, but imports `tokenize`. */
    if (loader)
        text = call_loader(loader, "get_data",
                           PT_FIELD(PyObject *, use->code, pt_py.layout.code_file));
    PyObject *method = pt_python_attribute(loader, "get_source");
    struct pt_text module = pt_text_of_attribute(method, "__func__.__module__");
    bool is_importlibs = module.size && (pt_starts_with(module.bytes, "_frozen_importlib") ||
                                         pt_starts_with(module.bytes, "importlib."));
    if (!text.bytes && method && name && !is_importlibs)
        text = call_loader(loader, "get_source", name);
    pt_text_free(module);
    PT_PYTHON_RELEASE(method, name, loader);
    return text;
}

/* The program that followed the interpreter's -c option, or NULL. */
static const char *find_command(void)
{
    const char *at = config->argv.bytes, *end = at + config->argv.size;
    while (at < end && (at += strlen(at) + 1) < end && at[0] == '-') {
        const char *option = at[1] == '-' ? "" : at + strcspn(at, "cmWX");
        if (*option == 'm')
            break;
        if (*option && !option[1])
            at += strlen(at) + 1;
        if (*option == 'c' && at < end)
            return option[1] ? option + 1 : at;
    }
    return NULL;
}

static struct source *load(const struct pt_code_use *use, const char *path,
                           const struct stat *status)
{
    struct source *source = calloc(1, sizeof *source);
    if (!source || !(source->path = strdup(path))) {
        free(source);
        return NULL;
    }
    source->status = *status;
    if (S_ISREG(status->st_mode))
        source->text = read_file(path, (size_t)status->st_size);
    else if (!strcmp(path, "<string>"))
        source->text = pt_text_of(strdup(find_command() ?: ""));
    else if (path[0] != '<')
        source->text = ask_loader(use);
    index_lines(source);
    return source;
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_ino == b->st_ino && a->st_size == b->st_size &&
           a->st_mtim.tv_sec == b->st_mtim.tv_sec && a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}

static struct source *find_cached(const char *path)
{
    struct source **found = tfind(&(struct source){(char *)path}, &cache, compare_paths);
    return found ? *found : NULL;
}

static void remove_cached(struct source *source)
{
    if (!source)
        return;
    tdelete(source, &cache, compare_paths);
    cache_size -= size_of(source);
    free_source(source);
}

static bool add_cached(struct source *source)
{
    if (cache_size > CACHE_SIZE_MAX) {
        tdestroy(cache, free_source);
        cache = NULL;
        cache_size = 0;
    }
    bool added = tsearch(source, &cache, compare_paths);
    cache_size += added ? size_of(source) : 0;
    return added;
}

static struct pt_text without_ending(const char *line, size_t size)
{
    while (size && (line[size - 1] == '\n' || line[size - 1] == '\r'))
        size--;
    return (struct pt_text){line, size};
}

static void read_path(const struct pt_code_use *use, const char *path, int first,
                      pt_line_taker *take, void *context)
{
    struct stat status;
    if (path[0] == '<' || stat(path, &status))
        status = (struct stat){0};
    bool has_cache = !atomic_flag_test_and_set(&cache_is_in_use);
    struct source *source = has_cache ? find_cached(path) : NULL;
    bool is_cached = source && is_same_file(&source->status, &status);
    if (!is_cached) {
        remove_cached(source);
        source = load(use, path, &status);
        is_cached = source && has_cache && add_cached(source);
    }
    for (size_t i = (size_t)first - 1; source && i < source->line_count; i++) {
        const uint32_t *start = &source->line_starts[i];
        if (!take(context, without_ending(source->text.bytes + start[0], start[1] - start[0])))
            break;
    }
    if (source && !is_cached)
        free_source(source);
    if (has_cache)
        atomic_flag_clear(&cache_is_in_use);
}

/* A new reference to linecache's lines, where only it has them, as for a notebook's cell. Such an
 * entry has no time of change. */
static PyObject *find_in_linecache(const char *table_name, PyObject *key)
{
    PyObject *table = pt_python_attribute(pt_python_loaded_module("linecache"), table_name);
    PyObject *entry = key && table && pt_type_of(table) == pt_py.PyDict_Type
                          ? pt_py.PyDict_GetItem(table, key)
                          : NULL;
    bool has_lines = entry && pt_type_of(entry) == pt_py.PyTuple_Type &&
                     pt_py.PyTuple_Size(entry) == 4 &&
                     pt_py.PyTuple_GetItem(entry, 1) == pt_py._Py_NoneStruct &&
                     pt_type_of(pt_py.PyTuple_GetItem(entry, 2)) == pt_py.PyList_Type;
    PyObject *lines = has_lines ? pt_py.PyTuple_GetItem(entry, 2) : NULL;
    pt_py.Py_IncRef(lines);
    pt_py.Py_DecRef(table);
    return lines;
}

static bool read_linecache(PyObject *code, int first, pt_line_taker *take, void *context)
{
    const struct pt_layout *layout = &pt_py.layout;
    PyObject *file = PT_FIELD(PyObject *, code, layout->code_file);
    PyObject *lines = find_in_linecache("cache", file);
    if (!lines && pt_py.quirks.has_interactive_linecache) {
        /* What was typed at the prompt is kept for each code object. */
        PyObject *key = pt_py.Py_BuildValue("(OOi)", file,
                                            PT_FIELD(PyObject *, code, layout->code_qualified_name),
                                            PT_FIELD(int, code, layout->code_first_line));
        lines = find_in_linecache("_interactive_cache", key);
        pt_python_succeeded(key);
    }
    bool wants_more = true;
    for (ssize_t i = first - 1; lines && wants_more && i < pt_py.PyList_Size(lines); i++) {
        struct pt_text line = pt_text_copy(pt_py.PyList_GetItem(lines, i));
        wants_more = line.bytes && take(context, without_ending(line.bytes, line.size));
        pt_text_free(line);
    }
    pt_py.Py_DecRef(lines);
    return lines;
}

/* The caller frees it. A relative name refers to the starting directory: where it would not, the
 * symbol's file has been made absolute. */
static char *path_of(const char *file)
{
    char *path;
    if (file[0] == '/' || file[0] == '<' || !config->directory[0])
        return strdup(file);
    return asprintf(&path, "%s/%s", config->directory, file) < 0 ? NULL : path;
}

void pt_source_text_read(const struct pt_code_use *use, const struct pt_symbol *symbol, int first,
                         pt_line_taker *take, void *context)
{
    if (read_linecache(use->code, first, take, context) || !config)
        return;
    bool is_frozen = use->globals && pt_starts_with(symbol->file.bytes, "<frozen ");
    struct pt_text module_file =
        pt_text_copy(is_frozen ? pt_py.PyDict_GetItemString(use->globals, "__file__") : NULL);
    char *path = path_of(module_file.size ? module_file.bytes : symbol->file.bytes);
    if (path)
        read_path(use, path, first, take, context);
    free(path);
    pt_text_free(module_file);
}

void pt_source_text_expire(const char *file)
{
    if (!cache_size || file[0] == '<' || atomic_flag_test_and_set(&cache_is_in_use))
        return;
    char *path = path_of(file);
    if (path)
        remove_cached(find_cached(path));
    free(path);
    atomic_flag_clear(&cache_is_in_use);
}
