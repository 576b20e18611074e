#include "viewer/report/call_lengths.h"

#include "viewer/analysis/single_calls.h"
#include "viewer/output/units.h"

#include <inttypes.h>
#include <sys/param.h>

#define FINE_ROWS_MAX 9 /* a wider spread gets a row for each power of ten */
#define BAR_WIDTH 40

/* The ends of the ranges are round, so they need no decimals. */
static struct pt_shown show_round(uint64_t ns)
{
    static const char *const units[] = {"ns", "us", "ms", "s"};
    size_t unit = 0;
    for (; ns >= 1000 && unit + 1 < PT_COUNT_OF(units); ns /= 1000)
        unit++;
    struct pt_shown shown;
    snprintf(shown.text, sizeof shown.text, "%" PRIu64 " %s", ns, units[unit]);
    return shown;
}

/* Range 0 has only the length 0, so the powers of ten start at range 1. */
static size_t row_end(size_t range, size_t step)
{
    return range ? range + step - (range - 1) % step : 1;
}

void pt_call_lengths_print_text(FILE *out, const uint64_t *lengths)
{
    size_t first = 0, end = PT_LENGTH_RANGES;
    while (!lengths[first])
        first++;
    while (!lengths[end - 1])
        end--;
    size_t step = end - first > FINE_ROWS_MAX ? PT_LENGTH_RANGES_PER_DECADE : 1;
    first = first ? row_end(first, step) - step : 0;
    uint64_t counts[PT_LENGTH_RANGES + 1] = {0}, most = 1; /* by the end of their row */
    for (size_t range = first; range < end; range++) {
        counts[row_end(range, step)] += lengths[range];
        most = MAX(most, counts[row_end(range, step)]);
    }
    int count_width = (int)strlen(pt_show_count(most).text);
    for (size_t range = first; range < end; range = row_end(range, step)) {
        uint64_t count = counts[row_end(range, step)];
        fprintf(out, "%8s - %6s  %*s%s", show_round(pt_length_range_start(range)).text,
                show_round(pt_length_range_start(row_end(range, step))).text, count_width,
                pt_show_count(count).text, count ? "  " : "");
        for (uint64_t drawn = 0; drawn * most < count * BAR_WIDTH; drawn++)
            fputc('#', out);
        fputc('\n', out);
    }
}

void pt_call_lengths_print_json(struct pt_json *json, const char *key, const uint64_t *lengths)
{
    pt_json_begin(json, key, '[');
    for (size_t range = 0; range < PT_LENGTH_RANGES; range++) {
        if (!lengths[range])
            continue;
        pt_json_begin_line(json, NULL, '{');
        pt_json_count(json, "from_ns", pt_length_range_start(range));
        pt_json_count(json, "to_ns", pt_length_range_start(range + 1));
        pt_json_count(json, "count", lengths[range]);
        pt_json_end(json, '}');
    }
    pt_json_end(json, ']');
}
