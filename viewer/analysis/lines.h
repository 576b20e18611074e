/* Hits and times, line by line.
 *
 * A line's time runs to its frame's next line, return or yield, and includes its callees. Under
 * recursion a function is at several lines at once, so its lines' `total_ns` overlap. Their
 * `innermost_ns` count only the innermost of its frames, and add up to the function's time. */
#pragma once

#include "viewer/analysis/groups.h"

struct pt_line_timing {
    uint32_t line;
    uint64_t hits, total_ns, innermost_ns;
    uint64_t total_cost_ns, innermost_cost_ns; /* as in a pt_profile_row */
};

/* Functions that differ only in their module, as `__main__` does in a spawned child, are one. */
struct pt_timed_function {
    const struct pt_function *function;
    struct pt_group_key group;
    uint64_t total_ns; /* in which any of its lines was running */
    uint64_t total_cost_ns;
    struct pt_line_timing *lines; /* by rising number; at least one, and each has a hit */
    size_t line_count;
};

struct pt_lines {
    struct pt_timed_function *functions; /* by group, then by file, then by line */
    size_t function_count;
};

struct pt_lines pt_lines_build(struct pt_input *input, enum pt_grouping grouping);
void pt_lines_release(struct pt_lines *lines);
