#include "format/config/time_limits.h"

#include "format/base/quantity.h"

#include <stdlib.h>

#define DURATION_TEXT_MAX 64

/* The last colon divides the item, since a span's name may have one too. */
static bool parse(struct pt_text item, struct pt_time_limit *limit)
{
    const char *colon = memrchr(item.bytes, ':', item.size);
    if (!colon)
        return false;
    size_t before = (size_t)(colon - item.bytes), after = item.size - before - 1;
    char duration[DURATION_TEXT_MAX] = "";
    if (after >= sizeof duration)
        return false;
    memcpy(duration, colon + 1, after);
    limit->pattern = pt_text_trim((struct pt_text){item.bytes, before});
    return pt_duration_parse(duration, &limit->ns) && limit->ns;
}

bool pt_time_limits_take(const char **list, struct pt_time_limit *limit)
{
    struct pt_text item;
    return pt_patterns_take(list, &item) && parse(item, limit);
}

bool pt_time_limits_valid(const char *list)
{
    bool is_valid = false;
    for (struct pt_text item; pt_patterns_take(&list, &item);) {
        struct pt_time_limit limit;
        char *pattern =
            parse(item, &limit) ? strndup(limit.pattern.bytes, limit.pattern.size) : NULL;
        is_valid = pattern && pt_patterns_valid(pattern);
        free(pattern);
        if (!is_valid)
            break;
    }
    return is_valid;
}
