#include "viewer/replay/payload.h"

#include "format/base/bytes.h"
#include "viewer/base/memory.h"

char *pt_payload_text(const struct pt_event *event)
{
    size_t words = pt_tag_payload_words(event->tag) - 1;
    char *text = pt_alloc(words + 1, sizeof(uint64_t));
    for (size_t i = 0; i < words; i++)
        pt_put64((uint8_t *)text + i * sizeof(uint64_t), event->payload[1 + i]);
    return text;
}
