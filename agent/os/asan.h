/* Lets a program that uses AddressSanitizer's shared runtime start with the agent preloaded.
 *
 * That runtime aborts unless it is the first library, in case an earlier one replaces malloc. The
 * agent doesn't replace malloc, but it can't turn the check off either: the program's own
 * ASAN_OPTIONS and __asan_default_options would each override ours. The check skips a library whose
 * name is empty. So in a process that has the runtime, the agent empties its own name while it is
 * being relocated, which is before the check, and restores it in its constructor. */
#pragma once

/* The agent's constructor must call this. */
void pt_asan_restore_library_name(void);
