#include "viewer/output/json.h"

#include "viewer/output/decimal.h"
#include "viewer/output/text.h"

#include <stdlib.h>

/* `events` writes millions of short pieces, for which putc_unlocked is the quickest call. */
static void put(const struct pt_json *json, const char *text)
{
    FILE *out = json->out;
    for (; *text; text++)
        putc_unlocked(*text, out);
}

static bool needs_escaping(const char *text)
{
    for (const unsigned char *at = (const unsigned char *)text; *at; at++)
        if (*at < ' ' || *at > '~' || *at == '"' || *at == '\\')
            return true;
    return false;
}

static void put_string(const struct pt_json *json, const char *text)
{
    if (needs_escaping(text)) {
        char *escaped = pt_escape(text, PT_ESCAPE_JSON);
        put(json, escaped);
        free(escaped);
        return;
    }
    putc_unlocked('"', json->out);
    put(json, text);
    putc_unlocked('"', json->out);
}

static void start_line(const struct pt_json *json)
{
    put(json, "\n");
    for (unsigned level = 0; level < json->depth; level++)
        put(json, "  ");
}

static void start_item(struct pt_json *json, const char *key)
{
    if (json->has_items)
        put(json, json->line_depth ? ", " : ",");
    if (json->depth && !json->line_depth)
        start_line(json);
    if (key) {
        put_string(json, key);
        put(json, ": ");
    }
    json->has_items = true;
}

void pt_json_begin(struct pt_json *json, const char *key, char bracket)
{
    start_item(json, key);
    putc_unlocked(bracket, json->out);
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
    putc_unlocked(bracket, json->out);
    if (!json->depth)
        put(json, "\n");
    json->has_items = true;
}

void pt_json_raw(struct pt_json *json, const char *key, const char *value)
{
    start_item(json, key);
    fputs_unlocked(value ? value : "null", json->out);
}

void pt_json_text(struct pt_json *json, const char *key, const char *text)
{
    start_item(json, key);
    if (text)
        put_string(json, text);
    else
        put(json, "null");
}

static void put_number(struct pt_json *json, const char *key, const char *sign, uint64_t magnitude)
{
    char digits[PT_DECIMAL_MAX];
    *pt_put_decimal(digits, magnitude) = '\0';
    start_item(json, key);
    put(json, sign);
    put(json, digits);
}

void pt_json_count(struct pt_json *json, const char *key, uint64_t count)
{
    put_number(json, key, "", count);
}

void pt_json_integer(struct pt_json *json, const char *key, int64_t integer)
{
    put_number(json, key, integer < 0 ? "-" : "",
               integer < 0 ? -(uint64_t)integer : (uint64_t)integer);
}

void pt_json_bool(struct pt_json *json, const char *key, bool value)
{
    pt_json_raw(json, key, value ? "true" : "false");
}
