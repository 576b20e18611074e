/* Reads and checks the head of a chunk's record. */
#pragma once

#include "format/reader/scan.h"

/* Times stay below this, so that their differences fit a signed integer. */
#define PT_TIME_LIMIT ((uint64_t)INT64_MAX)

static inline bool pt_record_is_chunk(const struct pt_record *record)
{
    return record->type == PT_RECORD_CHUNK || record->type == PT_RECORD_CHUNK_V1;
}

/* False if the record is no chunk, or a field is out of its range or disagrees with another. */
bool pt_chunk_head_parse(const struct pt_record *record, struct pt_chunk_head *head);
