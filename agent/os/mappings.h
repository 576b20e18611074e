/* Memory mappings, with control over what a forked child sees of them. */
#pragma once

#include <stddef.h>

/* Zeroed private memory that is never freed; NULL if there is none. */
void *pt_mapping_new(size_t size);

/* The same, but a child sees zeros there, even after a fork that runs no handlers. */
void *pt_mapping_new_wiped_on_fork(size_t size);

/* Leaves a mapping out of forked children. Every pointer to it must lie in memory that is wiped on
 * fork, so that a child cannot reach it. */
void pt_mapping_hide_from_children(void *memory, size_t size);

/* The next two replace a mapping without unmapping its address, which other threads may still be
 * using. */

/* Replaces a mapping with zeroed private memory. */
void pt_mapping_blank(void *memory, size_t size);

/* Moves a mapping onto `place`, unless that is NULL or the kernel refuses. Returns its address. */
void *pt_mapping_move(void *memory, size_t size, void *place);
