#include "agent/storage/moments.h"

#include "agent/os/clock.h"
#include "agent/storage/directory.h"
#include "format/base/array.h"
#include "format/trace/part.h"

#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

/* A call's entry and exit are recorded a little before and after the clock is read for them. */
#define MARGIN_NS 10000000
#define PERIODS_MAX 4096

/* Sizes, in 64ths of the size limit. A kept part takes further moments while it is small. Moments
 * that overlap go on sharing it up to a larger size, since a new part would repeat their chunks. */
#define SMALL_PART 1
#define LARGEST_MOMENT 16
#define LARGEST_PART 24

struct pt_written_chunk {
    /* From the thread's event before the chunk, until it was written. A reader needs the chunks on
     * both sides of a gap to know what the thread did in it. */
    uint64_t after_ns, written_ns;
    uint64_t part;
    uint64_t kept_in; /* the last kept part that got a copy, as its number plus one; or 0 */
    uint32_t offset, size;
};

/* A kept part's claim on the chunks that are not written yet: it gets those that begin earlier. */
struct pt_kept_period {
    uint64_t end_ns;
    uint64_t kept_in;
};

/* The listed chunks from `first` up to `end`, which a moment takes. */
struct choice {
    size_t first, end;
    uint64_t uncopied_bytes; /* of those that the current kept part lacks */
    bool is_partial;
};

static uint64_t share_of(struct pt_moments_home home, unsigned sixty_fourths)
{
    return home.parts->keep_last / 64 * sixty_fourths;
}

static char *kept_path(struct pt_moments_home home, uint64_t kept_in)
{
    return pt_part_path(home.trace_path, PT_PART_KEPT | (kept_in - 1));
}

static bool append(struct pt_guarded_file *file, struct pt_moments_home home, const void *bytes,
                   size_t size)
{
    return pt_budget_make_room(home.budget, size) && pt_budget_take(home.budget, size) &&
           pt_guarded_file_append(file, bytes, size);
}

static bool begin_part(struct pt_moments *moments, struct pt_moments_home home)
{
    uint8_t header[PT_FILE_HEADER_SIZE];
    pt_file_header_encode(header);
    pt_guarded_file_close(&moments->current);
    if (pt_guarded_file_create(&moments->current, kept_path(home, ++moments->part_count),
                               pt_directory_file_mode()) &&
        append(&moments->current, home, header, sizeof header))
        return true;
    pt_guarded_file_remove(&moments->current);
    return false;
}

/* Once the listed chunks take twice the size limit, the older half has certainly been deleted. */
static void forget_deleted_chunks(struct pt_moments *moments, uint64_t limit)
{
    if (moments->chunk_bytes / 2 <= limit)
        return;
    size_t count = 0;
    for (; moments->chunk_bytes > limit; count++) {
        moments->chunk_bytes -= moments->chunks[count].size;
        moments->forgotten_until_ns = moments->chunks[count].written_ns;
    }
    moments->chunk_count -= count;
    memmove(moments->chunks, moments->chunks + count,
            moments->chunk_count * sizeof *moments->chunks);
}

static bool append_to_earlier_part(struct pt_moments_home home, uint64_t kept_in,
                                   const void *record, size_t size)
{
    struct pt_guarded_file file = {0};
    bool appended =
        pt_guarded_file_open(&file, kept_path(home, kept_in)) && append(&file, home, record, size);
    pt_guarded_file_close(&file);
    return appended;
}

/* Adds a chunk to the moments that ended while its events were still in the thread's buffer. */
static void join_kept_periods(struct pt_moments *moments, struct pt_moments_home home,
                              struct pt_written_chunk *chunk, const void *record)
{
    for (size_t i = moments->period_count; i-- && moments->periods[i].end_ns >= chunk->after_ns;) {
        uint64_t kept_in = moments->periods[i].kept_in;
        if (kept_in != moments->part_count) {
            /* Kept parts are deleted oldest first, so the earlier ones are gone too. */
            if (!append_to_earlier_part(home, kept_in, record, chunk->size))
                break;
        } else if (moments->current.path && append(&moments->current, home, record, chunk->size)) {
            chunk->kept_in = kept_in;
        }
    }
}

void pt_moments_note_chunk(struct pt_moments *moments, struct pt_moments_home home,
                           const void *record, size_t size, uint64_t after_ns)
{
    if (!moments->is_on)
        return;
    struct pt_written_chunk chunk = {
        .after_ns = after_ns,
        .written_ns = pt_clock_ns(),
        .part = home.parts->count - 1,
        .offset = (uint32_t)(home.parts->current.size - size),
        .size = (uint32_t)size,
    };
    join_kept_periods(moments, home, &chunk, record);
    forget_deleted_chunks(moments, home.parts->keep_last);
    if (!PT_ARRAY_RESERVE(moments->chunks, moments->chunk_capacity, moments->chunk_count + 1)) {
        moments->forgotten_until_ns = chunk.written_ns;
        return;
    }
    moments->chunks[moments->chunk_count++] = chunk;
    moments->chunk_bytes += size;
}

/* Of a moment that is too large it takes the beginning, which has the call and its arguments. */
static struct choice choose(const struct pt_moments *moments, uint64_t start_ns, uint64_t most)
{
    struct choice choice = {moments->chunk_count};
    while (choice.first && moments->chunks[choice.first - 1].written_ns >= start_ns)
        choice.first--;
    uint64_t bytes = 0;
    for (choice.end = choice.first; choice.end < moments->chunk_count; choice.end++) {
        const struct pt_written_chunk *chunk = &moments->chunks[choice.end];
        bytes += chunk->size;
        if (bytes > most)
            break;
        choice.uncopied_bytes += chunk->kept_in == moments->part_count ? 0 : chunk->size;
    }
    choice.is_partial =
        choice.end < moments->chunk_count || moments->forgotten_until_ns >= start_ns;
    return choice;
}

static bool current_part_has_room(struct pt_moments *moments, struct pt_moments_home home,
                                  uint64_t start_ns, uint64_t bytes)
{
    if (!moments->current.path || pt_guarded_file_descriptor(&moments->current) < 0)
        return false;
    bool overlaps =
        moments->period_count && moments->periods[moments->period_count - 1].end_ns >= start_ns;
    return moments->current.size < share_of(home, SMALL_PART) ||
           (overlaps && moments->current.size + bytes <= share_of(home, LARGEST_PART));
}

/* Returns whether all of the chosen chunks are in the current kept part now. */
static bool copy_chunks(struct pt_moments *moments, struct pt_moments_home home,
                        struct choice choice)
{
    struct pt_guarded_file source = {0};
    struct pt_buffer record = {0};
    uint64_t open_part = UINT64_MAX;
    bool has_all = true;
    for (size_t i = choice.first; i < choice.end; i++) {
        struct pt_written_chunk *chunk = &moments->chunks[i];
        if (chunk->kept_in == moments->part_count)
            continue;
        if (chunk->part != open_part) {
            open_part = chunk->part;
            pt_guarded_file_close(&source);
            pt_guarded_file_open_to_read(&source, pt_part_path(home.trace_path, open_part));
        }
        int fd = source.path ? pt_guarded_file_descriptor(&source) : -1;
        if (fd >= 0 && pt_buffer_reserve(&record, chunk->size) &&
            pread(fd, record.bytes, chunk->size, chunk->offset) == (ssize_t)chunk->size &&
            append(&moments->current, home, record.bytes, chunk->size))
            chunk->kept_in = moments->part_count;
        else
            has_all = false;
    }
    pt_guarded_file_close(&source);
    pt_buffer_release(&record);
    return has_all;
}

static bool add_period(struct pt_moments *moments, struct pt_kept_period period)
{
    if (moments->period_count) {
        const struct pt_kept_period *last = &moments->periods[moments->period_count - 1];
        period.end_ns = MAX(period.end_ns, last->end_ns);
        moments->period_count -= last->kept_in == period.kept_in;
    }
    if (moments->period_count == PERIODS_MAX)
        memmove(moments->periods, moments->periods + 1,
                --moments->period_count * sizeof *moments->periods);
    if (!PT_ARRAY_RESERVE(moments->periods, moments->period_capacity, moments->period_count + 1))
        return false;
    moments->periods[moments->period_count++] = period;
    return true;
}

void pt_moments_keep(struct pt_moments *moments, struct pt_moments_home home,
                     struct pt_moment_record moment)
{
    uint64_t start_ns = moment.start_ns - MIN(moment.start_ns - 1, MARGIN_NS);
    struct choice choice = choose(moments, start_ns, share_of(home, LARGEST_MOMENT));
    if (!current_part_has_room(moments, home, start_ns, choice.uncopied_bytes) &&
        !begin_part(moments, home))
        return;
    moment.is_partial = !copy_chunks(moments, home, choice) || choice.is_partial;
    moment.is_partial |= !add_period(
        moments, (struct pt_kept_period){moment.end_ns + MARGIN_NS, moments->part_count});
    uint8_t record[PT_MOMENT_RECORD_SIZE];
    pt_moment_encode(&moment, record);
    append(&moments->current, home, record, sizeof record);
}

void pt_moments_release(struct pt_moments *moments)
{
    pt_guarded_file_close(&moments->current);
    free(moments->chunks);
    free(moments->periods);
    *moments = (struct pt_moments){0};
}
