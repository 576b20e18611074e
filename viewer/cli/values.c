#include "viewer/cli/values.h"

#include "format/config/pattern.h"
#include "viewer/base/memory.h"
#include "viewer/output/units.h"

#include <ctype.h>
#include <time.h>

struct unit {
    const char *suffix;
    uint64_t scale;
};

static bool take_number(const char **text, uint64_t *number)
{
    const char *start = *text;
    for (*number = 0; isdigit((unsigned char)**text); ++*text)
        if (__builtin_mul_overflow(*number, 10, number) ||
            __builtin_add_overflow(*number, **text - '0', number))
            return false;
    return *text > start;
}

/* Takes ".25", if it is there, as billionths. */
static uint64_t take_fraction(const char **text)
{
    uint64_t billionths = 0, place = PT_NS_PER_SECOND;
    if (**text == '.' && isdigit((unsigned char)(*text)[1]))
        for (++*text; isdigit((unsigned char)**text); ++*text) {
            place /= 10;
            billionths += place * (uint64_t)(**text - '0');
        }
    return billionths;
}

/* Exact, where a double would round. Only zero needs no unit. */
static bool parse_scaled(const char *text, const struct unit *units, uint64_t *result)
{
    uint64_t whole = 0;
    if (!take_number(&text, &whole) && (whole || text[0] != '.'))
        return false;
    uint64_t billionths = take_fraction(&text);
    text += *text == ' ';
    *result = 0;
    for (; units->suffix; units++)
        if (!strcmp(text, units->suffix)) {
            if (whole > INT64_MAX / units->scale - 1 || (billionths && units->scale == 1))
                return false;
            *result = whole * units->scale +
                      (uint64_t)((unsigned __int128)billionths * units->scale / PT_NS_PER_SECOND);
            return true;
        }
    return !*text && !whole && !billionths;
}

bool pt_parse_flag(const struct pt_option *option, const char *value, void *field)
{
    *(bool *)field = true;
    return true;
}

bool pt_parse_text(const struct pt_option *option, const char *value, void *field)
{
    *(const char **)field = value;
    return *value;
}

bool pt_parse_choice(const struct pt_option *option, const char *value, void *field)
{
    for (size_t i = 0; option->choice(i); i++)
        if (!strcmp(value, option->choice(i))) {
            *(int *)field = (int)i;
            return true;
        }
    return false;
}

bool pt_parse_count(const struct pt_option *option, const char *value, void *field)
{
    static const struct unit units[] = {{"", 1}, {"k", 1000}, {"K", 1000}, {"M", 1000000}, {0}};
    return parse_scaled(value, units, field);
}

bool pt_parse_positive(const struct pt_option *option, const char *value, void *field)
{
    return pt_parse_count(option, value, field) && *(uint64_t *)field;
}

bool pt_parse_duration(const struct pt_option *option, const char *value, void *field)
{
    static const struct unit units[] = {
        {"ns", 1},
        {"us", 1000},
        {"\u00b5s", 1000},
        {"ms", 1000000},
        {"s", PT_NS_PER_SECOND},
        {"m", 60ull * PT_NS_PER_SECOND},
        {"min", 60ull * PT_NS_PER_SECOND},
        {"h", 3600ull * PT_NS_PER_SECOND},
        {0},
    };
    return parse_scaled(value, units, field);
}

bool pt_parse_percent(const struct pt_option *option, const char *value, void *field)
{
    static const struct unit units[] = {{"%", 10000000}, {0}};
    uint64_t billionths = 0;
    bool valid = parse_scaled(value, units, &billionths);
    *(double *)field = (double)billionths / 1e9;
    return valid;
}

/* With no zone it is local time. */
static bool parse_iso_8601(const char *text, uint64_t *unix_ns)
{
    struct tm fields = {.tm_isdst = -1}, zone = {0};
    text = strptime(text, "%Y-%m-%d", &fields);
    if (text && (*text == 'T' || *text == ' '))
        text = strptime(text + 1, "%H:%M", &fields);
    bool has_seconds = text && *text == ':';
    if (has_seconds)
        text = strptime(text + 1, "%S", &fields);
    if (!text)
        return false;
    uint64_t billionths = has_seconds ? take_fraction(&text) : 0;
    bool has_zone = *text;
    if (has_zone)
        text = strptime(text, "%z", &zone);
    int day = fields.tm_mday;
    time_t seconds = has_zone ? timegm(&fields) - zone.tm_gmtoff : mktime(&fields);
    *unix_ns = (uint64_t)seconds * PT_NS_PER_SECOND + billionths;
    /* Both conversions turn 30 February into a day of March. */
    return text && !*text && fields.tm_mday == day &&
           (uint64_t)seconds < INT64_MAX / PT_NS_PER_SECOND;
}

bool pt_parse_moment(const struct pt_option *option, const char *value, void *field)
{
    struct pt_moment *moment = field;
    bool is_duration = pt_parse_duration(option, value, &moment->ns);
    moment->base = is_duration ? PT_MOMENT_FROM_START : PT_MOMENT_UNIX;
    return is_duration || parse_iso_8601(value, &moment->ns);
}

bool pt_parse_ranges(const struct pt_option *option, const char *value, void *field)
{
    struct pt_ranges *ranges = field;
    for (;; value++) {
        value += strspn(value, " ");
        struct pt_range range;
        if (!take_number(&value, &range.first))
            return false;
        range.last = range.first;
        if (*value == '-') {
            value++;
            if (!take_number(&value, &range.last) || range.last < range.first)
                return false;
        }
        PT_APPEND(ranges->items, ranges->count) = range;
        value += strspn(value, " ");
        if (*value != ',')
            return !*value;
    }
}

bool pt_ranges_hold(const struct pt_ranges *ranges, int64_t number)
{
    for (size_t i = 0; i < ranges->count && number >= 0; i++)
        if ((uint64_t)number >= ranges->items[i].first && (uint64_t)number <= ranges->items[i].last)
            return true;
    return !ranges->count;
}

bool pt_parse_list(const struct pt_option *option, const char *value, void *field)
{
    char **list = field, *earlier = *list;
    *list = earlier ? pt_format("%s,%s", earlier, value) : pt_strdup(value);
    free(earlier);
    return *value;
}

bool pt_parse_patterns(const struct pt_option *option, const char *value, void *field)
{
    return pt_patterns_valid(value) && pt_parse_list(option, value, field);
}
