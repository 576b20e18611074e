/* To call a sys.monitoring callback, the interpreter makes an integer of the offset or line. Above
 * 256 that is an allocation, which the untraced program would not make. It has been recorded by
 * the time that it can be recognized, so it is withdrawn. From 3.14 a free list supplies it. */
#pragma once

/* In the current interpreter. */
void pt_memory_hide_boxed_offsets(void);
