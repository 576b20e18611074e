/* The source text of a function whose lines are timed. */
#include "agent/cpython/text.h"
#include "agent/record/record.h"
#include "agent/sources/lines.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#define TEXT_MAX (1u << 20)
#define SAMPLES 256

/* Looking up a line takes linear time, so a long function is only sampled. */
static int last_line_of(PyObject *code)
{
    PyObject *bytes = pt_python_attribute(code, "co_code");
    int units = bytes ? (int)pt_py.PyObject_Size(bytes) / PT_CODE_UNIT_SIZE : 0, last = 0;
    pt_py.Py_DecRef(bytes);
    for (int at = units - 1; at >= 0; at -= units - at < SAMPLES ? 1 : 1 + units / SAMPLES) {
        int line = pt_py.PyCode_Addr2Line(code, at * PT_CODE_UNIT_SIZE);
        last = line > last ? line : last;
    }
    return last;
}

/* Gathers the lines up to the last with code, and then those that are indented under the first. */
struct excerpt {
    int first, last, number;
    size_t indentation;
    FILE *out;
    long kept; /* bytes, without blank lines at the end */
};

/* False once it has enough. */
static bool take_line(struct excerpt *excerpt, const char *line)
{
    if (++excerpt->number < excerpt->first)
        return true;
    if (excerpt->number == 1 && !strncmp(line, "\xef\xbb\xbf", 3))
        line += 3;
    size_t indentation = strspn(line, " \t\f"), size = strcspn(line, "\r\n");
    if (excerpt->number == excerpt->first)
        excerpt->indentation = indentation;
    if ((excerpt->number > excerpt->last && size > indentation &&
         indentation <= excerpt->indentation) ||
        (size_t)ftell(excerpt->out) + size >= TEXT_MAX)
        return false;
    fprintf(excerpt->out, "%.*s\n", (int)size, line);
    if (size > indentation)
        excerpt->kept = ftell(excerpt->out);
    return true;
}

/* A notebook's cells, and the like, are only in linecache. Their entries have no time of change. */
static bool read_cached(struct excerpt *excerpt, PyObject *file)
{
    PyObject *cache = pt_python_attribute(pt_python_loaded_module("linecache"), "cache");
    PyObject *entry =
        cache && pt_type_of(cache) == pt_py.PyDict_Type ? pt_py.PyDict_GetItem(cache, file) : NULL;
    bool is_cell = entry && pt_type_of(entry) == pt_py.PyTuple_Type &&
                   pt_py.PyTuple_Size(entry) == 4 &&
                   pt_py.PyTuple_GetItem(entry, 1) == pt_py._Py_NoneStruct &&
                   pt_type_of(pt_py.PyTuple_GetItem(entry, 2)) == pt_py.PyList_Type;
    PyObject *lines = is_cell ? pt_py.PyTuple_GetItem(entry, 2) : NULL;
    bool wants_more = true;
    for (ssize_t i = 0; lines && wants_more && i < pt_py.PyList_Size(lines); i++) {
        struct pt_text line = pt_text_copy(pt_py.PyList_GetItem(lines, i));
        wants_more = line.bytes && take_line(excerpt, line.bytes);
        pt_text_free(line);
    }
    pt_py.Py_DecRef(cache);
    return is_cell;
}

static void read_file(struct excerpt *excerpt, const char *path)
{
    struct stat status;
    FILE *file = !stat(path, &status) && S_ISREG(status.st_mode) ? fopen(path, "re") : NULL;
    char *line = NULL;
    size_t capacity = 0;
    while (file && getline(&line, &capacity, file) > 0 && take_line(excerpt, line))
        continue;
    free(line);
    if (file)
        fclose(file);
}

void pt_lines_record_source(PyObject *code, const struct pt_symbol *symbol, uint32_t id)
{
    char *text = NULL;
    size_t size;
    struct excerpt excerpt = {
        .first = symbol->line ? (int)symbol->line : 1,
        .last = pt_text_is(symbol->name, "<module>") ? INT_MAX : last_line_of(code),
        .out = open_memstream(&text, &size),
    };
    if (!excerpt.out)
        return;
    excerpt.last = excerpt.last > excerpt.first ? excerpt.last : excerpt.first;
    if (!read_cached(&excerpt, PT_FIELD(PyObject *, code, pt_py.layout.code_file)))
        read_file(&excerpt, symbol->file.bytes);
    if (!fclose(excerpt.out) && excerpt.kept > 0 && (size_t)excerpt.kept <= size)
        pt_record_entry(&(struct pt_entry){
            PT_ENTRY_SOURCE, {id, (uint64_t)excerpt.first}, {{text, (size_t)excerpt.kept}}});
    free(text);
}
