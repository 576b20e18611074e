/* Chooses at run time between portable code and vector code that gives the same results. */
#pragma once

#include <stdbool.h>

/* Compiles a function into each of its callers, which may differ in their instruction sets. */
#define PT_ALWAYS_INLINE static inline __attribute__((always_inline))

bool pt_cpu_uses_avx2(void);

/* For tests: makes the whole process use the portable code, or again the fastest. */
void pt_cpu_set_portable(bool is_portable);
