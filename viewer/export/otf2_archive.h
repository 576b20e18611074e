/* Writes the calls through libotf2. A thread is a location, and a rank a location group. */
#pragma once

#include "viewer/replay/replay.h"

/* Replays the input into a new archive `name` in `directory`, with one event file open at a time.
 * Returns false after saying why it could not write `shown_path`. */
bool pt_otf2_write(struct pt_input *input, const char *directory, const char *name,
                   const char *shown_path);
