/* Copies a live file by the protocol of docs/format.md. It is read, never mapped: a mapping would
 * give SIGBUS if someone shortened the file. */
#pragma once

#include "format/reader/contents.h"

/* Fills in image->live, given the image's path and identity, and adds any damage to its facts.
 * Having no live file is no failure. */
enum pt_read_status pt_snapshot_take(struct pt_image *image);
void pt_snapshot_release(struct pt_snapshot *snapshot);
