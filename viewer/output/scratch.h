/* Files and directories that must not outlive the program: they are removed, with all that they
 * hold, at exit and on a signal that ends it. Output is built in one, then renamed into place.
 * For the main thread only; other threads must block signals. */
#pragma once

/* Each makes a hidden, private entry in the directory that `beside` is in. It returns the entry's
 * path, valid until pt_scratch_remove, or NULL with errno set. At most 8 exist at a time. */
const char *pt_scratch_file(const char *beside, int *fd);
const char *pt_scratch_directory(const char *beside);

/* Removes whatever is still at the path, and forgets it. */
void pt_scratch_remove(const char *path);
