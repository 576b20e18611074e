#include "viewer/trace/restarts.h"

#include "viewer/base/memory.h"
#include "viewer/base/order.h"

#include <sys/param.h>

/* An attempt is a period in which a rank ran without a break. It covers one start of the rank,
 * or several starts that overlap. */
struct attempt {
    struct pt_candidate **files;
    size_t file_count;
    uint64_t start_ns, end_ns; /* Unix time */
    size_t run_number;
};

struct attempts {
    struct attempt *items; /* by rank, then by time */
    size_t count;
};

static const struct pt_identity *first_process(const struct attempt *attempt)
{
    return &attempt->files[0]->identity;
}

static uint64_t rank_of(const struct attempt *attempt)
{
    return first_process(attempt)->rank_start.rank;
}

static bool have_same_command(const struct attempt *left, const struct attempt *right)
{
    const struct pt_identity *a = first_process(left), *b = first_process(right);
    return a->argv_size == b->argv_size && !memcmp(a->argv, b->argv, a->argv_size);
}

static int compare_starts(const struct pt_candidate *left, const struct pt_candidate *right)
{
    const struct pt_rank_start *a = &left->identity.rank_start, *b = &right->identity.rank_start;
    return PT_COMPARE(a->rank, b->rank) ?: PT_COMPARE(a->unix_ns, b->unix_ns);
}

static int compare_files(const void *left, const void *right)
{
    const struct pt_candidate *a = *(struct pt_candidate *const *)left;
    const struct pt_candidate *b = *(struct pt_candidate *const *)right;
    return strcmp(a->identity.run, b->identity.run)
               ?: compare_starts(a, b)
                      ?: PT_COMPARE(a->identity.start_unix_ns, b->identity.start_unix_ns);
}

/* Makes one attempt of each start; overlapping ones are joined later. Files that record no start
 * are left out. */
static struct attempts list_starts(struct pt_candidate **files, size_t count)
{
    struct attempts starts = {0};
    for (size_t i = 0; i < count; i++) {
        uint64_t start_ns = files[i]->identity.rank_start.unix_ns;
        if (!start_ns)
            continue;
        if (!starts.count || compare_starts(files[i - 1], files[i]))
            PT_APPEND(starts.items, starts.count) =
                (struct attempt){files + i, 0, start_ns, start_ns};
        starts.items[starts.count - 1].file_count++;
    }
    return starts;
}

static bool has_repeated_rank(const struct attempts *starts)
{
    for (size_t i = 1; i < starts->count; i++)
        if (rank_of(&starts->items[i - 1]) == rank_of(&starts->items[i]))
            return true;
    return false;
}

/* A start lasts as long as its first process does, including what that process execs. Children
 * don't count, because helpers such as multiprocessing's resource tracker outlive their parent and
 * can overlap the next start. */
static void find_end(struct attempt *start, struct pt_catalog *catalog)
{
    const struct pt_identity *first = first_process(start);
    for (size_t i = 0; i < start->file_count; i++) {
        const struct pt_identity *identity = &start->files[i]->identity;
        struct pt_image *image;
        if (identity->pid != first->pid || strcmp(identity->host, first->host) != 0 ||
            pt_image_open_among(catalog, start->files[i]->path, &image) != PT_READ_OK)
            continue;
        uint64_t end_ns = MAX(pt_image_facts(image)->end_ns, identity->start_ns);
        start->end_ns = MAX(start->end_ns, identity->start_unix_ns + end_ns - identity->start_ns);
        pt_image_close(image);
    }
}

static void merge_overlapping_starts(struct attempts *attempts)
{
    struct pt_catalog catalog = {0};
    size_t kept = 0;
    for (size_t i = 0; i < attempts->count; i++) {
        struct attempt *start = &attempts->items[i];
        struct attempt *last = kept ? &attempts->items[kept - 1] : NULL;
        find_end(start, &catalog);
        if (last && rank_of(last) == rank_of(start) && start->start_ns < last->end_ns) {
            start->files[0]->is_duplicate = have_same_command(last, start);
            last->file_count = (size_t)(start->files + start->file_count - last->files);
            last->end_ns = MAX(last->end_ns, start->end_ns);
        } else {
            attempts->items[kept++] = *start;
        }
    }
    attempts->count = kept;
    pt_catalog_release(&catalog);
}

/* The attempts of the rank whose first one is at `index`. */
static struct attempts rank_at(const struct attempts *all, size_t index)
{
    struct attempts rank = {all->items + index, 1};
    while (index + rank.count < all->count &&
           rank_of(&rank.items[rank.count]) == rank_of(rank.items))
        rank.count++;
    return rank;
}

static uint64_t distance_between_ends(const struct attempt *a, const struct attempt *b)
{
    return MAX(a->end_ns, b->end_ns) - MIN(a->end_ns, b->end_ns);
}

static bool fits_better(const struct attempt *attempt, const struct attempt *run,
                        const struct attempt *best)
{
    if (have_same_command(attempt, run) != have_same_command(attempt, best))
        return have_same_command(attempt, run);
    return distance_between_ends(attempt, run) < distance_between_ends(attempt, best);
}

/* Assigns each of a rank's attempts to a different run, in order. If the rank took part in every
 * run, there is only one way to do that. Otherwise the candidates are the runs that overlap or
 * adjoin the attempt: one with the same command is preferred, and then the one whose end is nearest
 * to the attempt's. */
static void match_with_runs(struct attempts rank, struct attempts runs)
{
    size_t next = 0;
    for (size_t i = 0; i < rank.count; i++) {
        struct attempt *attempt = &rank.items[i];
        size_t last = runs.count - (rank.count - i);
        while (next < last && runs.items[next + 1].end_ns < attempt->start_ns)
            next++;
        size_t best = next;
        for (; next < last && runs.items[next].start_ns <= attempt->end_ns; next++)
            if (fits_better(attempt, &runs.items[next + 1], &runs.items[best]))
                best = next + 1;
        attempt->run_number = next = best + 1;
    }
}

static void rename_run(struct pt_candidate *file, size_t number)
{
    char *name = pt_format("%s" PT_RESTART_MARK "%zu", file->identity.run, number);
    free(file->identity.run);
    file->identity.run = name;
}

/* A process whose environment was cleared does not know its rank's start, and is assigned to the
 * last run that began before it. A damaged file has no time at all, and is assigned to the newest
 * run, so that readers report it. */
static size_t run_number_at(struct attempts runs, uint64_t unix_ns)
{
    size_t low = 1, high = runs.count;
    while (unix_ns && low < high) {
        size_t middle = (low + high + 1) / 2;
        if (runs.items[middle - 1].start_ns <= unix_ns)
            low = middle;
        else
            high = middle - 1;
    }
    return high;
}

/* The rank with the most attempts says how many runs there were, and when. */
static void name_runs(const struct attempts *all, struct pt_candidate **files, size_t count)
{
    struct attempts runs = {0}, rank;
    for (size_t i = 0; i < all->count; i += rank.count) {
        rank = rank_at(all, i);
        runs = rank.count > runs.count ? rank : runs;
    }
    if (runs.count < 2)
        return;
    for (size_t i = 0; i < all->count; i += rank.count) {
        rank = rank_at(all, i);
        match_with_runs(rank, runs);
    }
    for (size_t i = 0; i < all->count; i++)
        for (size_t j = 0; j < all->items[i].file_count; j++)
            rename_run(all->items[i].files[j], all->items[i].run_number);
    for (size_t i = 0; i < count; i++)
        if (!files[i]->identity.rank_start.unix_ns)
            rename_run(files[i], run_number_at(runs, files[i]->identity.start_unix_ns));
}

static void separate_one_id(struct pt_candidate **files, size_t count)
{
    struct attempts attempts = list_starts(files, count);
    if (has_repeated_rank(&attempts)) {
        merge_overlapping_starts(&attempts);
        name_runs(&attempts, files, count);
    }
    free(attempts.items);
}

void pt_restarts_separate(struct pt_candidate *candidates, size_t candidate_count)
{
    struct pt_candidate **files = (struct pt_candidate **)pt_alloc(candidate_count, sizeof(void *));
    size_t count = 0;
    for (size_t i = 0; i < candidate_count; i++)
        if (candidates[i].status == PT_READ_OK)
            files[count++] = &candidates[i];
    qsort((void *)files, count, sizeof(void *), compare_files);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && !strcmp(files[first]->identity.run, files[end]->identity.run))
            end++;
        separate_one_id(files + first, end - first);
    }
    free((void *)files);
}

bool pt_restarts_include(const char *wanted, const char *run)
{
    size_t size = strlen(wanted);
    return !strncmp(run, wanted, size) && (!run[size] || run[size] == *PT_RESTART_MARK);
}
