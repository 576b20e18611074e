/* How every report's table names a function, and marks one whose figures need care. */
#pragma once

#include "viewer/output/table.h"
#include "viewer/trace/trace.h"

/* A table starts with these columns, which are for JSON and CSV. */
#define PT_FUNCTION_COLUMN_COUNT 5
#define PT_FUNCTION_COLUMNS                                                                        \
    {"name", NULL, PT_COLUMN_TEXT}, {"module", NULL, PT_COLUMN_TEXT},                              \
        {"file", NULL, PT_COLUMN_PATH}, {"line", NULL, PT_COLUMN_ID},                              \
    {                                                                                              \
        "kind", NULL, PT_COLUMN_TEXT                                                               \
    }

enum pt_mark {
    PT_MARK_UNFINISHED = 1,
    PT_MARK_MUTED = 2,
    PT_MARK_OVERHEAD = 4,
};

/* The name and the place that the text table shows for the row last filled. Zero-initialize
 * it. */
struct pt_row_label {
    char *name, *place;
    unsigned marks; /* of every row so far */
};

/* Fills the first columns, and the label. The function itself says whether it is muted. */
void pt_function_fill(const struct pt_function *function, unsigned marks, struct pt_cell *cells,
                      struct pt_row_label *label);
void pt_row_label_release(struct pt_row_label *label);

/* Prints a line for each of the marks, and one if events are missing. */
void pt_marks_explain(FILE *out, unsigned marks, const struct pt_trace *trace);
