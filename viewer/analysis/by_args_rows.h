/* The rows of a profile by arguments: one for each function and set of values.
 *
 * A program may have any number of different values, so the table has a limit. When that is reached
 * it drops the rows with the fewest calls and the least time. Rows that came back afterwards would
 * be incomplete, so the caller then settles the table and counts everything again. */
#pragma once

#include "viewer/analysis/call_arguments.h"
#include "viewer/analysis/tally.h"
#include "viewer/base/keys.h"

/* What a row of the profile is for, beside its function. */
struct pt_row_values {
    struct pt_call_argument *arguments;
    uint32_t count;
    bool is_rest; /* the row adds up all the values that have no row of their own */
};

/* Zero-initialized, it is empty. */
struct pt_value_rows {
    struct pt_keys keys; /* numbered like the rows */
    struct pt_value_row {
        struct pt_row_values values;
        uint32_t function;
        struct pt_tally tally;
    } * rows;
    size_t bytes;
    bool has_dropped, is_settled;
    char *key; /* the last one that was made */
    size_t key_capacity;
};

/* Bytes that are equal just if the function and the values are, in whatever order those came. They
 * last until the next call on the table. */
struct pt_text pt_value_rows_key(struct pt_value_rows *table, uint32_t function,
                                 const struct pt_row_values *values);

/* The row for a call's values, which a new row takes over and leaves empty. A settled table gives
 * the function's row for the rest instead of a new one. The row lasts until the next call. */
struct pt_value_row *pt_value_rows_find(struct pt_value_rows *table, uint32_t function,
                                        struct pt_row_values *values);

/* Empties each row's tally, and fixes which values have rows. */
void pt_value_rows_settle(struct pt_value_rows *table);

void pt_value_rows_release(struct pt_value_rows *table);
