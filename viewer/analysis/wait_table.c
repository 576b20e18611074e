#include "viewer/analysis/wait_table.h"

#include "format/trace/event.h"
#include "viewer/base/memory.h"
#include "viewer/base/order.h"

#include <sys/param.h>

#define SUMS_BEFORE_FOLDING 8192
#define TARGETS_AFTER_FOLDING 256

struct key {
    struct pt_wait_site site;
    bool is_folded;
    char target[PT_PAYLOAD_MAX * sizeof(uint64_t)];
};

static void add_votes(struct pt_vote *vote, struct pt_vote more)
{
    if (!more.longest_ns)
        return;
    bool agree = vote->leader == more.leader;
    uint64_t low_ns = MIN(vote->lead_ns, more.lead_ns), high_ns = MAX(vote->lead_ns, more.lead_ns);
    if (!vote->longest_ns ||
        (agree ? more.longest_ns > vote->longest_ns : more.lead_ns > vote->lead_ns))
        *vote = more;
    vote->lead_ns = agree ? high_ns + low_ns : high_ns - low_ns;
}

static void add_sum(struct pt_wait_table *table, const struct pt_wait_sum *more)
{
    struct key key;
    size_t target_size = strnlen(more->target, sizeof key.target), count = table->keys.count;
    key.site = more->site;
    key.is_folded = more->is_folded;
    memcpy(key.target, more->target, target_size);
    uint32_t number = pt_keys_add(&table->keys, &key, offsetof(struct key, target) + target_size);
    if (number == count) {
        const char *kept_key = table->keys.keys[number].bytes;
        PT_APPEND(table->sums, count) = (struct pt_wait_sum){
            more->site, kept_key + offsetof(struct key, target), more->is_folded};
    }
    struct pt_wait_sum *sum = &table->sums[number];
    sum->is_lower_bound |= more->is_lower_bound;
    sum->count += more->count;
    sum->unfinished += more->unfinished;
    sum->total_ns += more->total_ns;
    sum->max_ns = MAX(sum->max_ns, more->max_ns);
    add_votes(&sum->inside, more->inside);
    add_votes(&sum->holder, more->holder);
}

static int compare_sites(const struct pt_wait_site *a, const struct pt_wait_site *b)
{
    return memcmp(a, b, sizeof *a);
}

/* Within a site, the folded sum comes first, and then the longest. */
static int compare_sums(const void *left, const void *right)
{
    const struct pt_wait_sum *a = left, *b = right;
    int order = compare_sites(&a->site, &b->site) ?: PT_COMPARE(b->is_folded, a->is_folded);
    if (!order)
        order = PT_COMPARE(b->total_ns, a->total_ns);
    return order ?: strcmp(a->target, b->target);
}

/* Adds one site's sorted sums to `table`. A target that is folded before the end may come back,
 * and its new sum then lacks the earlier waits. */
static void fold_site(struct pt_wait_table *table, const struct pt_wait_sum *sums, size_t count,
                      uint64_t target_limit)
{
    bool was_folded = sums[0].is_folded;
    /* Folding a single target would hide its name and save no row. */
    bool folds = was_folded || count - 1 > target_limit;
    for (size_t i = 0; i < count; i++) {
        struct pt_wait_sum sum = sums[i];
        sum.is_folded |= folds && i - was_folded >= target_limit;
        sum.is_lower_bound = was_folded && !sum.is_folded;
        if (sum.is_folded)
            sum.target = "";
        add_sum(table, &sum);
    }
}

static void fold(struct pt_wait_table *table, uint64_t target_limit)
{
    struct pt_wait_table old = *table;
    *table = (struct pt_wait_table){0};
    pt_sort(old.sums, old.keys.count, sizeof *old.sums, compare_sums);
    for (size_t first = 0, end = 0; first < old.keys.count; first = end) {
        while (end < old.keys.count && !compare_sites(&old.sums[first].site, &old.sums[end].site))
            end++;
        fold_site(table, &old.sums[first], end - first, target_limit);
    }
    table->count_after_folding = table->keys.count;
    pt_wait_table_release(&old);
}

void pt_wait_table_add(struct pt_wait_table *table, const struct pt_wait_sum *sum)
{
    add_sum(table, sum);
    if (table->keys.count > MAX(SUMS_BEFORE_FOLDING, 2 * table->count_after_folding))
        fold(table, TARGETS_AFTER_FOLDING);
}

void pt_wait_table_finish(struct pt_wait_table *table, uint64_t target_limit)
{
    fold(table, target_limit);
}

void pt_wait_table_release(struct pt_wait_table *table)
{
    pt_keys_release(&table->keys);
    free(table->sums);
    *table = (struct pt_wait_table){0};
}
