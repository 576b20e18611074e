/* Lets a program that uses AddressSanitizer's shared runtime start with the agent preloaded.
 *
 * That runtime ends the program unless it is the first library, in case an earlier one replaces
 * malloc. The agent does not, but turning the check off is no way out: the program's own
 * ASAN_OPTIONS and __asan_default_options would each override ours. The check passes over a library
 * with an empty name. So in a process that has the runtime, the agent's name is empty from its
 * relocation, which comes before the check, until its constructor. */
#pragma once

/* For the agent's constructor. */
void pt_asan_restore_library_name(void);
