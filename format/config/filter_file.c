#include "format/config/filter_file.h"

#include "format/base/array.h"
#include "format/base/file.h"

#include <errno.h>
#include <iconv.h>
#include <json.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#if JSON_C_VERSION_NUM < (14 << 8) /* RHEL 8 has 0.13, which has the field but not its accessor */
#define json_tokener_get_parse_end(tokener) ((size_t)(tokener)->char_offset)
#endif

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#define FILE_SIZE_MAX (4u << 20)
#define AS_IN_ECMASCRIPT                                                                           \
    (PCRE2_ALT_BSUX | PCRE2_ALLOW_EMPTY_CLASS | PCRE2_MATCH_UNSET_BACKREF | PCRE2_DOLLAR_ENDONLY)

enum key {
    EXCLUDE_TIMERS,
    INCLUDE_TIMERS,
    EXCLUDE_FILES,
    INCLUDE_FILES,
    KEY_COUNT,
};

static const char *const key_names[KEY_COUNT] = {"exclude_timers", "include_timers",
                                                 "exclude_files", "include_files"};

struct pt_filter_file {
    struct list {
        bool is_present;
        pcre2_code **patterns;
        size_t count, capacity;
    } lists[KEY_COUNT];
};

struct parser {
    const char *path;
    pt_filter_complaint *complain;
    const char *start, *at; /* the text ends in a NUL */
    json_tokener *tokener;
    struct pt_filter_file *filter;
    bool is_only_warning; /* parsing goes on after the message that is being made */
};

static __attribute__((format(printf, 3, 4))) bool fail(const struct parser *parser, const char *at,
                                                       const char *format, ...)
{
    char cause[256], message[768];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    size_t line = 1, column = 1;
    for (const char *each = parser->start; at && each < at; each++) {
        line += *each == '\n';
        column = *each == '\n' ? 1 : column + ((*each & 0xc0) != 0x80);
    }
    if (at)
        snprintf(message, sizeof message, "filter file %s:%zu:%zu: %s", parser->path, line, column,
                 cause);
    else
        snprintf(message, sizeof message, "filter file %s: %s", parser->path, cause);
    parser->complain(message, !parser->is_only_warning);
    return false;
}

static bool add_pattern(struct parser *parser, const char *place, enum key key, const char *given)
{
    struct list *list = &parser->filter->lists[key];
    char *pattern = strdup(given), *end = pattern;
    if (!pattern || !PT_ARRAY_RESERVE(list->patterns, list->capacity, list->count + 1)) {
        free(pattern);
        return fail(parser, NULL, "out of memory");
    }
    /* PerfStubs removes every double quote from a pattern. */
    for (const char *at = given; *at; at++)
        if (*at != '"')
            *end++ = *at;
    int error;
    PCRE2_SIZE offset;
    PCRE2_UCHAR cause[128];
    list->patterns[list->count] = pcre2_compile((PCRE2_SPTR)pattern, (size_t)(end - pattern),
                                                AS_IN_ECMASCRIPT, &error, &offset, NULL);
    free(pattern);
    if (list->patterns[list->count]) {
        list->count++;
    } else {
        pcre2_get_error_message(error, cause, sizeof cause);
        parser->is_only_warning = true;
        fail(parser, place, "skipped the pattern '%.60s' of %s: %s", given, key_names[key], cause);
        parser->is_only_warning = false;
    }
    return true;
}

static bool add_list(struct parser *parser, const char *place, enum key key, json_object *array)
{
    bool is_valid = json_object_is_type(array, json_type_array);
    parser->filter->lists[key].is_present = true;
    for (size_t i = 0; is_valid && i < json_object_array_length(array); i++) {
        json_object *item = json_object_array_get_idx(array, i);
        is_valid = json_object_is_type(item, json_type_string);
        if (is_valid && !add_pattern(parser, place, key, json_object_get_string(item)))
            return false;
    }
    return is_valid || fail(parser, place, "%s must be an array of strings", key_names[key]);
}

/* Skips white space, and comments from "#" or "//" to the end of the line. */
static void skip_space(struct parser *parser)
{
    for (;; parser->at += strcspn(parser->at, "\n")) {
        parser->at += strspn(parser->at, " \t\r\n");
        if (*parser->at != '#' && strncmp(parser->at, "//", 2) != 0)
            return;
    }
}

static bool take_punctuation(struct parser *parser, char mark)
{
    skip_space(parser);
    return *parser->at == mark && parser->at++;
}

static bool take_value(struct parser *parser, json_object **value)
{
    size_t size = strlen(parser->at);
    json_tokener_reset(parser->tokener);
    *value = json_tokener_parse_ex(parser->tokener, parser->at, (int)size + 1);
    size_t used = json_tokener_get_parse_end(parser->tokener);
    parser->at += used < size ? used : size;
    enum json_tokener_error error = json_tokener_get_error(parser->tokener);
    return error == json_tokener_success ||
           fail(parser, parser->at, "%s%s", json_tokener_error_desc(error),
                error == json_tokener_error_parse_string ? " (write a backslash as \\\\)" : "");
}

static bool take_member(struct parser *parser)
{
    json_object *name = NULL, *value = NULL;
    const char *place = parser->at;
    if (*place != '"' && *place != '\'' && *place != '/')
        return fail(parser, place, "expected a key in double quotes, or '}'");
    bool taken = take_value(parser, &name) &&
                 ((take_punctuation(parser, ':') && json_object_is_type(name, json_type_string)) ||
                  fail(parser, parser->at, "expected a key and then ':'")) &&
                 take_value(parser, &value);
    for (enum key key = 0; taken && key < KEY_COUNT; key++)
        if (!strcmp(json_object_get_string(name), key_names[key]))
            taken = add_list(parser, place, key, value);
    json_object_put(name);
    json_object_put(value);
    return taken;
}

/* json-c parses each key and each value, but the outer object can't be left to one call. A repeated
 * key adds to its list, where json-c keeps only the last; a message gives the line of a key, which
 * json-c does not record; and json-c refuses '#' comments. The parsers that keep repeated keys
 * (cJSON, YAJL) refuse the trailing commas that these files have. */
static bool take_object(struct parser *parser)
{
    if (!take_punctuation(parser, '{'))
        return fail(parser, parser->at, "expected a JSON object, which starts with '{'");
    while (!take_punctuation(parser, '}')) {
        if (!take_member(parser))
            return false;
        if (!take_punctuation(parser, ',') && *parser->at != '}')
            return fail(parser, parser->at, "expected ',' or '}'");
    }
    skip_space(parser);
    return !*parser->at || fail(parser, parser->at, "there is text after the object's end");
}

/* Returns the content as NUL-terminated UTF-8, for the caller to free. NULL sets errno. */
static char *to_utf8(struct pt_text content)
{
    /* iconv can't tell the encoding. JSON starts with ASCII, so UTF-16 starts with a byte-order
     * mark or has a zero in its first two bytes. */
    const uint8_t *bytes = (const uint8_t *)content.bytes;
    bool is_big_endian = content.size >= 2 && (!bytes[0] || pt_get16(bytes) == 0xfffe);
    bool is_little_endian = content.size >= 2 && (!bytes[1] || pt_get16(bytes) == 0xfeff);
    if (!is_big_endian && !is_little_endian)
        return strndup(content.size ? content.bytes : "", content.size);

    iconv_t converter = iconv_open("UTF-8//IGNORE", is_big_endian ? "UTF-16BE" : "UTF-16LE");
    if ((intptr_t)converter == -1)
        return NULL;
    size_t room = 2 * content.size;
    char *text = calloc(room + 1, 1), *out = text;
    /* It fails only on half a character, which it leaves out. */
    if (text)
        iconv(converter, (char **)&content.bytes, &content.size, &out, &room);
    iconv_close(converter);
    return text;
}

struct pt_filter_file *pt_filter_file_parse(struct pt_text content, const char *path,
                                            pt_filter_complaint *complain)
{
    char *text = to_utf8(content);
    bool lacks_converter = !text && errno == EINVAL;
    struct parser parser = {path, complain, .tokener = json_tokener_new(),
                            .filter = calloc(1, sizeof *parser.filter)};
    bool parsed = false;
    if (lacks_converter) {
        fail(&parser, NULL, "this system's iconv can't read UTF-16; save the file as UTF-8");
    } else if (!text || !parser.tokener || !parser.filter) {
        fail(&parser, NULL, "out of memory");
    } else {
        parser.start = parser.at = pt_starts_with(text, "\xef\xbb\xbf") ? text + 3 : text;
        parsed = take_object(&parser);
    }
    if (parser.tokener)
        json_tokener_free(parser.tokener);
    free(text);
    if (parsed)
        return parser.filter;
    pt_filter_file_free(parser.filter);
    return NULL;
}

struct pt_filter_file *pt_filter_file_load(const char *path, pt_filter_complaint *complain)
{
    struct pt_filter_file *filter = NULL;
    size_t size;
    char *bytes = pt_file_read_whole(path, FILE_SIZE_MAX, &size);
    if (bytes)
        filter = pt_filter_file_parse((struct pt_text){bytes, size}, path, complain);
    else
        fail(&(struct parser){path, complain}, NULL, "%s", strerror(errno));
    free(bytes);
    return filter;
}

void pt_filter_file_free(struct pt_filter_file *filter)
{
    for (enum key key = 0; filter && key < KEY_COUNT; key++) {
        for (size_t i = 0; i < filter->lists[key].count; i++)
            pcre2_code_free(filter->lists[key].patterns[i]);
        free((void *)filter->lists[key].patterns);
    }
    free(filter);
}

static bool any_matches(const struct list *list, struct pt_text text, pcre2_match_data *match)
{
    for (size_t i = 0; i < list->count; i++)
        if (pcre2_match(list->patterns[i], (PCRE2_SPTR)(text.size ? text.bytes : ""), text.size, 0,
                        0, match, NULL) >= 0)
            return true;
    return false;
}

static bool passes(const struct list *exclude, const struct list *include, struct pt_text text,
                   pcre2_match_data *match)
{
    return !any_matches(exclude, text, match) &&
           (!include->is_present || any_matches(include, text, match));
}

bool pt_filter_file_keeps(const struct pt_filter_file *filter, struct pt_text name,
                          struct pt_text file)
{
    const struct list *lists = filter->lists;
    pcre2_match_data *match = pcre2_match_data_create(1, NULL);
    bool keeps = !match || (passes(&lists[EXCLUDE_TIMERS], &lists[INCLUDE_TIMERS], name, match) &&
                            passes(&lists[EXCLUDE_FILES], &lists[INCLUDE_FILES], file, match));
    pcre2_match_data_free(match);
    return keeps;
}
