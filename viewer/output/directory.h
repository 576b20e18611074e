/* A directory of output files that appears whole or not at all. It is built in a scratch directory,
 * and may replace only what an earlier export of the same format left. */
#pragma once

#include <stdbool.h>

/* Whether `path` is free, or a directory in which every name matches the extended glob `own_names`.
 * Otherwise it says why not. */
bool pt_directory_is_replaceable(const char *path, const char *own_names);

/* Moves `scratch`/`name` to `path`, and whatever was at `path` into `scratch`. On failure it says
 * why, and `path` is as it was. */
bool pt_directory_publish(const char *scratch, const char *name, const char *path);
