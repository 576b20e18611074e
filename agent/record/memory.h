/* Mappings, and what becomes of them in a forked child. */
#pragma once

#include <stddef.h>

/* Zeroed private memory that is never freed; NULL if there is none. */
void *pt_memory_map(size_t size);

/* The same, but a child sees zeros there, even after a fork that runs no handlers. */
void *pt_memory_map_wiped_on_fork(size_t size);

/* Keeps a mapping out of children, provided that they cannot reach it: pointers to it must lie in
 * memory that is wiped on fork. */
void pt_memory_hide_from_children(void *memory, size_t size);
