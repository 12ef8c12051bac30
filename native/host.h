/* Asks the CPU what it runs. That needs the compiler's run-time library, so no kernel includes this. */
#ifndef ISP_HOST_H
#define ISP_HOST_H

#include "isp.h"

static unsigned isp_detect_cpu(void)
{
#if defined(__x86_64__)
    if (!__builtin_cpu_supports("avx2")) return 0;
    const int wide = __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl") &&
                     __builtin_cpu_supports("avx512vnni");
    return wide ? ISP_CPU_AVX2 | ISP_CPU_AVX512 : ISP_CPU_AVX2;
#elif defined(__aarch64__)
    return ISP_CPU_NEON;
#else
    return 0;
#endif
}

#endif
