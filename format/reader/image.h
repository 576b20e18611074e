/* The reader's front door: opens what one process image wrote, which is its trace file and any live
 * file and parts. An image is a process from its start, fork or exec. The process may still be
 * running, and nothing in its files is trusted. */
#pragma once

#include "format/reader/catalog.h"
#include "format/reader/decoder.h"
#include "format/reader/facts.h"
#include "format/trace/entry.h"

struct pt_image;

/* Takes a snapshot: copies the live buffers, then indexes the trace file. It checks every record
 * but the chunks' bodies, and keeps no descriptor open. Damage that it can step over is reported
 * in the facts, with PT_READ_OK. */
enum pt_read_status pt_image_open(const char *path, struct pt_image **image);

/* As pt_image_open, but shares one listing of the directory among many images. */
enum pt_read_status pt_image_open_among(struct pt_catalog *catalog, const char *path,
                                        struct pt_image **image);

void pt_image_close(struct pt_image *image);
const struct pt_image_facts *pt_image_facts(const struct pt_image *image);

/* Visits the entries in the order written, the live file's last; some may come twice. An entry's
 * texts last until `visit` returns. If it returns false, the walk ends with
 * PT_READ_NO_MEMORY. Records that pt_image_open reported as damaged are left out. */
enum pt_read_status pt_image_visit_entries(const struct pt_image *image,
                                           bool (*visit)(void *context, const struct pt_entry *),
                                           void *context);
