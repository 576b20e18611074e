#include "viewer/report/functions.h"

#include "viewer/base/memory.h"

#include <stdio.h>

void pt_function_fill(const struct pt_function *function, unsigned marks, struct pt_cell *cells,
                      struct pt_row_label *label)
{
    cells[0].text = function->name;
    cells[1].text = function->module;
    cells[2].text = function->file;
    cells[3].number = function->line;
    cells[4].text = pt_kind_name(function->kind);
    if (function->muted)
        marks |= PT_MARK_MUTED;
    pt_row_label_release(label);
    label->name = pt_format("%s%s%s%s", marks & PT_MARK_UNFINISHED ? "+ " : "",
                            marks & PT_MARK_MUTED ? "~ " : "", marks & PT_MARK_OVERHEAD ? "* " : "",
                            function->name);
    label->place = pt_function_place(function);
    label->marks |= marks;
}

void pt_row_label_release(struct pt_row_label *label)
{
    free(label->name);
    free(label->place);
}

void pt_marks_explain(FILE *out, unsigned marks, const struct pt_trace *trace)
{
    if (marks & PT_MARK_UNFINISHED)
        fputs("+ A call had not ended when the trace did; its time runs to that end.\n", out);
    if (marks & PT_MARK_MUTED)
        fputs("~ Muted while it ran; its counts and times are lower bounds.\n", out);
    if (marks & PT_MARK_OVERHEAD)
        fputs("* Its measured self time is mostly the cost of tracing, so its times are rough.\n",
              out);
    if (trace->truncated)
        fputs("Events are missing from this trace, so counts and times may be too low.\n", out);
}
