/* Redirects the calls that one loaded object makes to a function of another, such as libc's.
 * Unlike exporting that function, it leaves every other object and program alone. */
#pragma once

#include <stdbool.h>

/* Points the GOT entries for `name` in the object that holds `address` at `replacement`, having
 * first set `*original` to the function to forward to. False if there is no such entry.
 * The caller keeps the object loaded, and does not hold the lock of the list of libraries. */
bool pt_got_redirect(const void *address, const char *name, void *replacement, void **original);

/* The same in every object that is loaded now. */
void pt_got_redirect_everywhere(const char *name, void *replacement, void **original);
