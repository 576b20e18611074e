/* The start of a trace file: its header and its process record. */
#pragma once

#include "format/reader/image.h"

/* As pt_identity_read, from an open file. Tells whether the file's header is sound. */
enum pt_read_status pt_identity_load(int fd, const char *path, struct pt_identity *identity,
                                     bool *header_sound);
