#include "format/reader/chunk_head.h"

static bool counts_are_valid(const struct pt_chunk_head *head)
{
    uint32_t frames_max = head->depth == PT_DEPTH_UNKNOWN ? 0 : head->depth;
    return head->event_count &&
           (uint64_t)head->event_count + head->payload_count <= PT_CHUNK_WORDS_MAX &&
           head->long_delta_count <= head->event_count && head->frame_count <= frames_max &&
           head->frame_count <= PT_CHUNK_FRAMES_MAX;
}

static bool times_are_valid(const struct pt_chunk_head *head)
{
    return head->unit_ns && head->unit_ns <= PT_CHUNK_UNIT_MAX && head->span <= PT_CHUNK_SPAN_MAX &&
           head->start_ns < PT_TIME_LIMIT && pt_chunk_end_ns(head) < PT_TIME_LIMIT;
}

bool pt_chunk_head_parse(const struct pt_record *record, struct pt_chunk_head *head)
{
    const uint8_t *at = record->head;
    *head = (struct pt_chunk_head){
        .thread = pt_get32(at),
        .tid = pt_get32(at + 4),
        .sequence = pt_get32(at + 8),
        .event_count = pt_get32(at + 12),
        .start_ns = pt_get64(at + 16),
        .start_unix_ns = pt_get64(at + 24),
        .stack_id = pt_get64(at + 32),
        .unit_ns = pt_get32(at + 40),
        .span = pt_get32(at + 44),
        .depth = pt_get32(at + 48),
        .frame_count = pt_get32(at + 52),
        .long_delta_count = pt_get32(at + 56),
        .payload_count = pt_get32(at + 60),
        .tags_size = pt_get32(at + 64),
        .deltas_size = pt_get32(at + 68),
        .extras_size = pt_get32(at + 72),
    };
    uint64_t frames_size = (uint64_t)head->tags_size + head->deltas_size + head->extras_size;
    bool has_low_bits = record->type == PT_RECORD_CHUNK;
    return pt_record_is_chunk(record) && record->head_size >= PT_CHUNK_HEAD_SIZE && head->thread &&
           counts_are_valid(head) && times_are_valid(head) && frames_size <= record->body_size &&
           record->body_size - frames_size <= (has_low_bits ? head->event_count : 0);
}
