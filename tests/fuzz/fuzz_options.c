/* The input is | a byte that picks one of the viewer's selection options | its value |. */
#include "tests/fuzz/target.h"
#include "viewer/replay/selection.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    size_t count = 0;
    while (pt_selection_options[count].name)
        count++;
    if (!size || !count)
        return 0;
    const struct pt_option *option = &pt_selection_options[data[0] % count];
    struct pt_selection selection = {0};
    char *value = strndup((const char *)data + 1, size - 1);
    option->parse(option, value, (char *)&selection + option->offset);
    for (size_t i = 0; i < selection.pids.count; i++)
        assert(selection.pids.items[i].first <= selection.pids.items[i].last);

    void *owned[] = {value,
                     selection.pids.items,
                     selection.ranks.items,
                     selection.threads,
                     selection.include,
                     selection.exclude,
                     selection.roots};
    for (size_t i = 0; i < PT_COUNT_OF(owned); i++)
        free(owned[i]);
    return 0;
}
