/* Matches a pattern that names a place in the file system: a directory, or a path that goes through
 * "..", "~" or a symbolic link. Unlike pattern.h's own matching, this allocates and looks at the
 * file system. Any thread may call it. */
#pragma once

#include "format/base/bytes.h"

/* Whether `file`, or a directory above it, is what `item` names. `file` is taken relative to
 * `directory`, and `item` relative to `base`. Either may be empty if it is not known. */
bool pt_path_pattern_match(struct pt_text item, struct pt_text base, struct pt_text file,
                           struct pt_text directory);
