#include "viewer/output/json.h"

#include "viewer/output/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static void put_string(const char *text)
{
    char *escaped = pt_escape(text, PT_ESCAPE_JSON);
    fputs(escaped, stdout);
    free(escaped);
}

static void start_line(const struct pt_json *json)
{
    printf("\n%*s", (int)(2 * json->depth), "");
}

static void start_item(struct pt_json *json, const char *key)
{
    if (json->has_items)
        fputs(json->line_depth ? ", " : ",", stdout);
    if (json->depth && !json->line_depth)
        start_line(json);
    if (key) {
        put_string(key);
        fputs(": ", stdout);
    }
    json->has_items = true;
}

void pt_json_begin(struct pt_json *json, const char *key, char bracket)
{
    start_item(json, key);
    putchar(bracket);
    json->depth++;
    json->has_items = false;
}

void pt_json_begin_line(struct pt_json *json, const char *key, char bracket)
{
    pt_json_begin(json, key, bracket);
    if (!json->line_depth)
        json->line_depth = json->depth;
}

void pt_json_end(struct pt_json *json, char bracket)
{
    json->depth--;
    if (json->has_items && !json->line_depth)
        start_line(json);
    if (json->line_depth > json->depth)
        json->line_depth = 0;
    putchar(bracket);
    if (!json->depth)
        putchar('\n');
    json->has_items = true;
}

void pt_json_raw(struct pt_json *json, const char *key, const char *value)
{
    start_item(json, key);
    fputs(value, stdout);
}

void pt_json_text(struct pt_json *json, const char *key, const char *text)
{
    pt_json_raw(json, key, text ? "" : "null");
    if (text)
        put_string(text);
}

void pt_json_count(struct pt_json *json, const char *key, uint64_t count)
{
    start_item(json, key);
    printf("%" PRIu64, count);
}

void pt_json_bool(struct pt_json *json, const char *key, bool value)
{
    pt_json_raw(json, key, value ? "true" : "false");
}
