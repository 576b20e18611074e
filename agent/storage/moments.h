/* Keeps the moments that PYTRACE_KEEP_SLOW asks for. The chunks of such a time are copied from the
 * ordinary parts into a kept part, which outlasts them: see trim.h. The caller holds the lock of
 * the output. A failure only makes a moment partial, and never stops the recording. */
#pragma once

#include "agent/storage/budget.h"
#include "agent/storage/parts.h"
#include "format/trace/moment.h"

/* It is ready when `is_on` is set and the rest is zero. */
struct pt_moments {
    bool is_on;
    struct pt_written_chunk *chunks; /* those that may still be in the parts, oldest first */
    size_t chunk_count, chunk_capacity;
    uint64_t chunk_bytes;
    uint64_t forgotten_until_ns;    /* when the newest chunk that is no longer listed was written */
    struct pt_kept_period *periods; /* one for each recent kept part, oldest first */
    size_t period_count, period_capacity;
    struct pt_guarded_file current;
    uint64_t part_count;
};

/* What the functions below need from the output. */
struct pt_moments_home {
    const char *trace_path;
    const struct pt_parts *parts;
    struct pt_budget *budget;
};

/* Call it for each chunk that was just appended to the parts. The thread's event before the chunk
 * was at `after_ns`. If the chunk belongs to a moment that is kept already, it joins that. */
void pt_moments_note_chunk(struct pt_moments *moments, struct pt_moments_home home,
                           const void *record, size_t size, uint64_t after_ns);

/* Keeps the chunks of a call that ends now. */
void pt_moments_keep(struct pt_moments *moments, struct pt_moments_home home,
                     struct pt_moment_record moment);

/* Frees the lists, and closes the current kept part. */
void pt_moments_release(struct pt_moments *moments);
