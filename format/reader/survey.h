/* The one pass over a trace file's records that opening an image makes. It indexes the chunks,
 * notes where the entries are, and works out how the process ended. */
#pragma once

#include "format/reader/catalog.h"
#include "format/reader/contents.h"

/* Completes an image that has its identity, its snapshot and the size of its trace file `fd`. */
enum pt_read_status pt_survey_image(struct pt_image *image, struct pt_catalog *catalog, int fd);
