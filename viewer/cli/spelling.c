#include "viewer/cli/spelling.h"

#include <sys/param.h>

#define LONGEST_WORD 32
#define MOST_EDITS 2

static size_t edit_distance(struct pt_text typed, const char *candidate)
{
    size_t row[LONGEST_WORD + 1];
    for (size_t i = 0; i <= typed.size; i++)
        row[i] = i;
    for (; *candidate; candidate++) {
        size_t diagonal = row[0]++;
        for (size_t i = 1; i <= typed.size; i++) {
            size_t replaced = diagonal + (typed.bytes[i - 1] != *candidate);
            diagonal = row[i];
            row[i] = MIN(replaced, MIN(row[i], row[i - 1]) + 1);
        }
    }
    return row[typed.size];
}

void pt_spelling_consider(struct pt_spelling *spelling, const char *candidate)
{
    struct pt_text typed = spelling->typed;
    if (typed.size <= MOST_EDITS || typed.size > LONGEST_WORD)
        return;
    bool is_prefix = !strncmp(candidate, typed.bytes, typed.size);
    size_t distance = is_prefix ? 0 : edit_distance(typed, candidate);
    if (distance <= MOST_EDITS && (!spelling->nearest || distance < spelling->distance)) {
        spelling->nearest = candidate;
        spelling->distance = distance;
    }
}
