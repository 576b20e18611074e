/* Mappings, and what becomes of them in a forked child. */
#pragma once

#include <stddef.h>

/* Zeroed private memory that is never freed; NULL if there is none. */
void *pt_mapping_new(size_t size);

/* The same, but a child sees zeros there, even after a fork that runs no handlers. */
void *pt_mapping_new_wiped_on_fork(size_t size);

/* Keeps a mapping out of children, provided that they cannot reach it: pointers to it must lie in
 * memory that is wiped on fork. */
void pt_mapping_hide_from_children(void *memory, size_t size);

/* These two keep an address valid for threads that may still be using it. */

/* Puts zeroed private memory in the place of a mapping. */
void pt_mapping_blank(void *memory, size_t size);

/* Moves a mapping onto `place`, unless that is NULL or the kernel refuses. Returns where it is. */
void *pt_mapping_move(void *memory, size_t size, void *place);
