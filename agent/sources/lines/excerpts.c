#include "agent/sources/lines/excerpts.h"

#include "agent/cpython/contents.h"
#include "agent/cpython/text.h"
#include "agent/record/record.h"
#include "agent/sources/lines/source_text.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#define TEXT_MAX (1u << 20)
#define SAMPLES 256
#define NAMES_CHECKED 64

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

static struct pt_text without_indentation(struct pt_text line)
{
    while (line.size && (line.bytes[0] == ' ' || line.bytes[0] == '\t' || line.bytes[0] == '\f'))
        line = (struct pt_text){line.bytes + 1, line.size - 1};
    return line;
}

static bool take_line(void *context, struct pt_text line)
{
    struct excerpt *excerpt = context;
    size_t indentation = line.size - without_indentation(line).size;
    if (++excerpt->number == excerpt->first)
        excerpt->indentation = indentation;
    if ((excerpt->number > excerpt->last && line.size > indentation &&
         indentation <= excerpt->indentation) ||
        (size_t)ftell(excerpt->out) + line.size >= TEXT_MAX)
        return false;
    fprintf(excerpt->out, "%.*s\n", (int)line.size, line.bytes);
    if (line.size > indentation)
        excerpt->kept = ftell(excerpt->out);
    return true;
}

/* The compiler adds some names of its own, and changes private ones. */
static bool mentions(const char *text, PyObject *name)
{
    struct pt_text spelling = pt_text_view_ascii(name);
    return !spelling.size || strpbrk(spelling.bytes, "<@") || strstr(spelling.bytes, "__") ||
           pt_text_is(spelling, "AssertionError") || strstr(text, spelling.bytes);
}

/* A file name that is not an absolute path may stand for several texts, as "<string>" does. Wrong
 * lines would be worse than none, so such a text must hold the names that the code uses. */
static bool fits_code(const char *text, PyObject *code)
{
    PyObject *file = PT_FIELD(PyObject *, code, pt_py.layout.code_file);
    if (pt_py.PyUnicode_GetLength(file) > 0 && pt_py.PyUnicode_ReadChar(file, 0) == '/')
        return true;
    PyObject *names = PT_FIELD(PyObject *, code, pt_contents.code_global_names);
    for (ssize_t i = 0; i < NAMES_CHECKED && i < pt_py.PyTuple_Size(names); i++)
        if (!mentions(text, pt_py.PyTuple_GetItem(names, i)))
            return false;
    return mentions(text, PT_FIELD(PyObject *, code, pt_py.layout.code_name));
}

static int first_line_of(const struct pt_symbol *symbol)
{
    return symbol->line ? (int)symbol->line : 1;
}

void pt_lines_record_source(const struct pt_code_use *use, const struct pt_symbol *symbol,
                            uint32_t id)
{
    char *text = NULL;
    size_t size;
    uint32_t generation = pt_cursor->generation;
    struct excerpt excerpt = {
        .first = first_line_of(symbol),
        .number = first_line_of(symbol) - 1,
        .last = pt_text_is(symbol->name, "<module>") ? INT_MAX : last_line_of(use->code),
        .out = open_memstream(&text, &size),
    };
    if (!excerpt.out)
        return;
    excerpt.last = excerpt.last > excerpt.first ? excerpt.last : excerpt.first;
    pt_source_text_read(use, symbol, excerpt.first, take_line, &excerpt);
    /* While a loader ran, another thread may have ended the recording that `id` belongs to. */
    if (!fclose(excerpt.out) && excerpt.kept > 0 && (size_t)excerpt.kept <= size &&
        fits_code(text, use->code) && pt_cursor->generation == generation)
        pt_record_entry(&(struct pt_entry){
            PT_ENTRY_SOURCE, {id, (uint64_t)excerpt.first}, {{text, (size_t)excerpt.kept}}});
    free(text);
}

struct decorators {
    unsigned lines_seen;
    bool has_profile;
};

/* A decorated function's first line is that of its first decorator. */
static bool take_decorator(void *context, struct pt_text line)
{
    struct decorators *decorators = context;
    char keyword[32];
    line = without_indentation(line);
    snprintf(keyword, sizeof keyword, "%.*s", (int)line.size, line.bytes);
    keyword[strcspn(keyword, " \t#")] = '\0';
    decorators->has_profile =
        !strcmp(keyword, "@profile") || !strcmp(keyword, "@line_profiler.profile");
    return !decorators->has_profile && (decorators->lines_seen++ || keyword[0] == '@') &&
           strcmp(keyword, "def") != 0 && strcmp(keyword, "async") != 0 &&
           strcmp(keyword, "class") != 0;
}

bool pt_lines_source_is_decorated(const struct pt_code_use *use, const struct pt_symbol *symbol)
{
    struct decorators decorators = {0};
    pt_source_text_read(use, symbol, first_line_of(symbol), take_decorator, &decorators);
    return decorators.has_profile;
}
