#include "viewer/export/timeline/series.h"

#include "viewer/base/memory.h"

#include <sys/param.h>

void pt_series_count(struct pt_series *series, uint64_t time_ns)
{
    if (!series->count++)
        series->first_ns = time_ns;
    series->last_ns = time_ns;
}

void pt_series_allow(struct pt_series *series, uint64_t allowance)
{
    series->allowance = allowance;
    series->is_thinned = series->count > allowance;
    series->progress = series->count - 1;
}

bool pt_series_keeps_instant(struct pt_series *series)
{
    if (!series->is_thinned)
        return true;
    series->progress += series->allowance;
    if (series->progress < series->count)
        return false;
    series->progress -= series->count;
    return true;
}

static double number_of(const struct pt_sample *sample)
{
    return sample->value.type == PT_IS_REAL ? sample->value.real : (double)sample->value.integer;
}

static uint64_t stretch_of(const struct pt_series *series, const struct pt_sample *sample)
{
    uint64_t stretches = MAX(series->allowance / PT_SAMPLES_A_STRETCH, 1);
    uint64_t width_ns = (series->last_ns - series->first_ns) / stretches + 1;
    return (sample->time_ns - series->first_ns) / width_ns;
}

static size_t end_stretch(struct pt_series *series, struct pt_sample *due)
{
    bool rises = series->lowest.time_ns <= series->highest.time_ns;
    struct pt_sample held[] = {rises ? series->lowest : series->highest,
                               rises ? series->highest : series->lowest, series->last};
    size_t count = 0;
    for (size_t i = 0; i < PT_COUNT_OF(held); i++)
        if (!i || held[i].time_ns != held[i - 1].time_ns ||
            number_of(&held[i]) != number_of(&held[i - 1]))
            due[count++] = held[i];
    series->has_stretch = false;
    return count;
}

size_t pt_series_take_sample(struct pt_series *series, const struct pt_sample *sample,
                             struct pt_sample due[PT_SAMPLES_A_STRETCH])
{
    size_t count = 0;
    if (series->has_stretch &&
        (!sample || stretch_of(series, sample) != stretch_of(series, &series->last)))
        count = end_stretch(series, due);
    if (!sample)
        return count;
    if (!series->is_thinned) {
        due[0] = *sample;
        return 1;
    }
    if (!series->has_stretch || number_of(sample) < number_of(&series->lowest))
        series->lowest = *sample;
    if (!series->has_stretch || number_of(sample) > number_of(&series->highest))
        series->highest = *sample;
    series->last = *sample;
    series->has_stretch = true;
    return count;
}

uint32_t pt_series_find(struct pt_series_set *set, const struct pt_thread *thread,
                        const struct pt_function *label)
{
    const void *key[] = {thread, label};
    size_t count = set->keys.count;
    uint32_t index = pt_keys_add(&set->keys, key, sizeof key);
    if (index == count)
        PT_APPEND(set->items, count) = (struct pt_series){0};
    return index;
}

static uint64_t use_under(const struct pt_series_set *set, uint64_t allowance)
{
    uint64_t used = 0;
    for (size_t i = 0; i < set->keys.count; i++)
        used += MIN(set->items[i].count, allowance);
    return used;
}

uint64_t pt_series_share(struct pt_series_set *set, uint64_t room)
{
    uint64_t allowance = 0;
    for (uint64_t step = UINT64_C(1) << 62; step; step /= 2)
        if (allowance + step <= room && use_under(set, allowance + step) <= room)
            allowance += step;
    for (size_t i = 0; i < set->keys.count; i++)
        pt_series_allow(&set->items[i], allowance);
    return use_under(set, allowance);
}

void pt_series_release(struct pt_series_set *set)
{
    pt_keys_release(&set->keys);
    free(set->items);
}
