#include "format/trace/open_wait.h"

#include <sys/param.h>

bool pt_open_wait_append(const struct pt_live_slot *slot, size_t word_count,
                         struct pt_chunk_head *head, uint64_t *out)
{
    size_t count = head->event_count, payload_count = 0;
    uint64_t last_time = 0;
    for (size_t i = 0; i < count; i++) {
        out[i] = slot->words[i];
        if (pt_tag_op((uint32_t)out[i]) == PT_OP_EXTENDED)
            payload_count += pt_tag_payload_words((uint32_t)out[i]);
        last_time = MAX(last_time, out[i] >> 32);
    }
    uint64_t start_ns = slot->wait_start_ns;
    unsigned cause = slot->wait_cause;
    size_t size = slot->wait_target_size, text_words = (size + sizeof *out - 1) / sizeof *out;
    size_t used = count + payload_count;
    if (size > PT_LIVE_TARGET_MAX || used + (size ? 1 + text_words : 0) > word_count ||
        used + PT_OPEN_WAIT_WORDS_MAX > PT_CHUNK_WORDS_MAX || cause >= PT_WAIT_CAUSE_COUNT ||
        start_ns < head->start_ns)
        return false;

    uint64_t units = (start_ns - head->start_ns) / head->unit_ns;
    uint64_t time = MAX(last_time, MIN(units, PT_CHUNK_SPAN_MAX));
    uint64_t payload[PT_OPEN_WAIT_WORDS_MAX] = {(MAX(units, time) - time) * head->unit_ns,
                                                slot->wait_holder};
    if (size)
        memcpy(payload + 2, &slot->words[count + 1], size);
    unsigned words = 2 + (unsigned)text_words;
    out[count] = time << 32 | pt_tag_extended(PT_EVENT_STILL_WAITING, words, cause);
    uint64_t *end = out + word_count + PT_OPEN_WAIT_WORDS_MAX - payload_count;
    memcpy(end, &slot->words[word_count - payload_count], payload_count * sizeof *out);
    for (unsigned i = 0; i < words; i++)
        *--end = payload[i];
    head->event_count++;
    return true;
}
