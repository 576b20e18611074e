/* Parsers for pt_option.parse. Each comment gives the type of the field. */
#pragma once

#include "viewer/cli/options.h"

#include <stdint.h>

/* A time on the command line. */
struct pt_moment {
    enum {
        PT_MOMENT_UNSET,
        PT_MOMENT_FROM_START,
        PT_MOMENT_UNIX
    } base;
    uint64_t ns;
};

/* Zero-initialized, it stands for every number. */
struct pt_ranges {
    struct pt_range {
        uint64_t first, last;
    } * items;
    size_t count;
};

#define PT_ACCEPTS_COUNT "a whole number such as 20, 500k or 2M"
#define PT_ACCEPTS_POSITIVE "a whole number from 1 up"
#define PT_ACCEPTS_DURATION "a duration such as 250us, 10ms or 1.5s (ns, us, ms, s, m or h)"
#define PT_ACCEPTS_MOMENT                                                                          \
    "a time from the run's start such as 250ms or 1.5s (ns, us, ms, s, m or h), or an ISO 8601 "   \
    "time such as 2026-12-25T10:15:00.5Z"
#define PT_ACCEPTS_PERCENT "a percentage such as 10% or 0.5%"
#define PT_ACCEPTS_RANGES "numbers and ranges such as 7 or 0-3,8"
#define PT_ACCEPTS_PATTERNS "a comma list of globs and the groups @app, @stdlib and @packages"

typedef bool pt_value_parser(const struct pt_option *option, const char *value, void *field);

pt_value_parser pt_parse_flag;     /* bool */
pt_value_parser pt_parse_text;     /* const char *, not empty */
pt_value_parser pt_parse_choice;   /* int: the index among the option's choices */
pt_value_parser pt_parse_count;    /* uint64_t */
pt_value_parser pt_parse_positive; /* uint64_t, not 0 */
pt_value_parser pt_parse_duration; /* uint64_t of ns */
pt_value_parser pt_parse_percent;  /* double, where 1 is 100% */
pt_value_parser pt_parse_moment;   /* struct pt_moment */

/* These add to the field when the option is repeated. */
pt_value_parser pt_parse_ranges;   /* struct pt_ranges */
pt_value_parser pt_parse_list;     /* char *, a comma list */
pt_value_parser pt_parse_patterns; /* char *, a list for format/config/pattern.h */

bool pt_ranges_hold(const struct pt_ranges *ranges, int64_t number);
