/* The start of a trace file, which says what process this is. */
#pragma once

#include "agent/storage/output.h"

/* The file's header and its process record, to be freed; NULL if memory ran out. */
uint8_t *pt_opening_encode(const struct pt_birth *birth, bool has_live_file, size_t *size);
