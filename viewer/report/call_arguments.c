#include "viewer/report/call_arguments.h"

#include "viewer/base/memory.h"
#include "viewer/output/text.h"
#include "viewer/output/units.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

static void put_json_text(FILE *out, const char *text)
{
    char *escaped = pt_escape(text, PT_ESCAPE_JSON);
    fputs(escaped, out);
    free(escaped);
}

static void put_value(FILE *out, const struct pt_value *value, bool is_json)
{
    if (value->type == PT_IS_INTEGER)
        fprintf(out, "%" PRId64, value->integer);
    else if (value->type == PT_IS_REAL && is_json && !isfinite(value->real))
        put_json_text(out, pt_show_real(value->real).text); /* JSON has no such number. */
    else if (value->type == PT_IS_REAL)
        fputs(pt_show_real(value->real).text, out);
    else if (is_json)
        put_json_text(out, value->text);
    else
        fprintf(out, value->is_description ? "%s" : "'%s'", value->text);
}

static char *join(const struct pt_functions *functions, const struct pt_call_argument *arguments,
                  size_t count, bool is_json)
{
    if (!count)
        return NULL;
    char *text = NULL;
    size_t size;
    FILE *out = pt_allocated(open_memstream(&text, &size));
    for (size_t i = 0; i < count; i++) {
        const char *name = functions->items[arguments[i].label].name;
        fputs(i ? ", " : is_json ? "{" : "", out);
        if (is_json)
            put_json_text(out, name);
        else
            fputs(name, out);
        fputs(is_json ? ": " : "=", out);
        put_value(out, &arguments[i].value, is_json);
    }
    fputs(is_json ? "}" : "", out);
    fclose(out);
    return pt_allocated(text);
}

char *pt_call_arguments_text(const struct pt_functions *functions,
                             const struct pt_call_argument *arguments, size_t count)
{
    return join(functions, arguments, count, false);
}

char *pt_call_arguments_json(const struct pt_functions *functions,
                             const struct pt_call_argument *arguments, size_t count)
{
    return join(functions, arguments, count, true);
}
