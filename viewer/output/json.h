/* Streams JSON to a file. Set `out` and zero the rest of the writer. A key is NULL for the
 * outermost value and inside an array. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

struct pt_json {
    FILE *out;
    unsigned depth;
    unsigned line_depth; /* of the outermost container that stays on one line, or 0 */
    bool has_items;
};

/* `bracket` is '{' or '[', and for the end '}' or ']'. */
void pt_json_begin(struct pt_json *json, const char *key, char bracket);
void pt_json_begin_line(struct pt_json *json, const char *key, char bracket);
void pt_json_end(struct pt_json *json, char bracket);

/* NULL gives null. */
void pt_json_text(struct pt_json *json, const char *key, const char *text);
void pt_json_count(struct pt_json *json, const char *key, uint64_t count);
void pt_json_integer(struct pt_json *json, const char *key, int64_t integer);
void pt_json_bool(struct pt_json *json, const char *key, bool value);

/* Writes `value`, which is JSON already. NULL gives null. */
void pt_json_raw(struct pt_json *json, const char *key, const char *value);
