#include "format/base/cpu.h"

static bool stays_portable;

bool pt_cpu_uses_avx2(void)
{
#ifdef __x86_64__
    return !stays_portable && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") &&
           __builtin_cpu_supports("bmi2");
#else
    return false;
#endif
}

void pt_cpu_set_portable(bool is_portable)
{
    stays_portable = is_portable;
}
