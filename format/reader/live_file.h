/* Finds the live file that belongs to a trace file, and checks its header. */
#pragma once

#include "format/reader/file.h"
#include "format/trace/live.h"

#define PT_LIVE_HEADER_AT(field) offsetof(struct pt_live_header, field)

/* Opens it as pt_fd_open does, in `directory`, or beside the trace file if that is empty. */
enum pt_read_status pt_live_file_open(const char *directory, const char *trace_path, int *fd);

bool pt_live_header_is_valid(const uint8_t *header);

/* Gives the size that the live file says its trace file has, or 0 if its header is not valid.
 * False if there is no live file beside the trace file. */
bool pt_live_file_stated_size(const char *trace_path, uint64_t *size);
