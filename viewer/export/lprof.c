/* line_profiler's file: a pickle of LineStats({(file, line, name): [(line, hits, time)]}, unit). */
#include "viewer/analysis/lines.h"
#include "viewer/base/memory.h"
#include "viewer/export/export.h"
#include "viewer/output/text.h"

#include <inttypes.h>

/* Opcodes of pickle's protocols 0 to 2, by their names in pickletools. */
#define PROTO_2 "\x80\x02"
#define GLOBAL "c"
#define EMPTY_DICT "}"
#define EMPTY_LIST "]"
#define BINUNICODE 'X'
#define INT "I%" PRIu64 "\n"
#define FLOAT "F"
#define TUPLE2 "\x86"
#define TUPLE3 "\x87"
#define APPEND "a"
#define SETITEM "s"
#define REDUCE "R"
#define STOP "."

static void put_text(struct pt_output_file *file, const char *text)
{
    char *valid = pt_escape(text, PT_ESCAPE_UTF8);
    uint8_t head[5] = {BINUNICODE};
    pt_put32(head + 1, (uint32_t)strlen(valid));
    pt_output_file_write(file, head, sizeof head);
    pt_output_file_write(file, valid, strlen(valid));
    free(valid);
}

static bool has_same_key(const struct pt_function *a, const struct pt_function *b)
{
    return a->file == b->file && a->line == b->line && a->name == b->name;
}

/* The key has no field for the module, so the module is added to the name when two functions
 * would otherwise share a key. */
static void put_function(struct pt_output_file *file, const struct pt_timed_function *timed,
                         bool needs_module)
{
    put_text(file, timed->function->file);
    pt_output_file_print(file, INT, (uint64_t)timed->function->line);
    char *name =
        needs_module ? pt_format("%s.%s", timed->function->module, timed->function->name) : NULL;
    put_text(file, name ?: timed->function->name);
    free(name);
    pt_output_file_print(file, TUPLE3 EMPTY_LIST);
    for (size_t i = 0; i < timed->line_count; i++) {
        const struct pt_line_timing *line = &timed->lines[i];
        pt_output_file_print(file, INT INT INT TUPLE3 APPEND, (uint64_t)line->line, line->hits,
                             line->innermost_ns);
    }
    pt_output_file_print(file, SETITEM);
}

static bool write_lprof(const struct pt_export *export)
{
    struct pt_lines lines = pt_lines_build(export->input, PT_BY_RUN);
    if (!lines.function_count)
        pt_say("no line timings; PYTRACE_LINES=PATTERNS records them");
    pt_output_file_print(export->file,
                         PROTO_2 GLOBAL "line_profiler._line_profiler\nLineStats\n" EMPTY_DICT);
    for (size_t i = 0; i < lines.function_count; i++)
        put_function(
            export->file, &lines.functions[i],
            i && has_same_key(lines.functions[i - 1].function, lines.functions[i].function));
    pt_output_file_print(export->file, FLOAT "1e-09\n" TUPLE2 REDUCE STOP);
    pt_lines_release(&lines);
    return true;
}

const struct pt_export_format pt_lprof_format = {
    .name = "lprof",
    .extensions = {".lprof"},
    .is_binary = true,
    .write = write_lprof,
};
