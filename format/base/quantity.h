/* Parses numbers that have a unit, for the settings and the command line alike. The arithmetic is
 * exact, where a double would round. Results are rounded down, and are at most INT64_MAX. */
#pragma once

#include "format/base/text.h"

struct pt_quantity_unit {
    const char *suffix; /* one in lower case matches in either case */
    uint64_t scale;
    bool refuses_fractions;
};

/* Parses "2k", "1.5 k" or ".5k", with any space around it. Zero needs no unit.
 * `units` ends with a row whose suffix is NULL. */
bool pt_quantity_parse(const char *text, const struct pt_quantity_unit *units, uint64_t *result);

/* Parses durations such as "250us", "1.5 s" and "2min". */
bool pt_duration_parse(const char *text, uint64_t *ns);

/* Parses sizes such as "4096", "200M" and "1.5 GiB", in powers of 1024. */
bool pt_size_parse(const char *text, uint64_t *bytes);

/* Removes the likes of ".25" from the front of the text, and returns it in billionths. Returns 0
 * and removes nothing if the text does not start with a point and a digit. */
uint64_t pt_fraction_take(struct pt_text *text);
