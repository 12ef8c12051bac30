/* The choice of instruction set. The caller detects the CPU, so a test can pass 0 for scalar. */
#include "dsp.h"

void isp_dsp_init(isp_dsp *dsp, unsigned cpu)
{
    isp_front_init_scalar(dsp);
    isp_recognise_init_scalar(dsp);
#if defined(__x86_64__)
    if (cpu & ISP_CPU_AVX2) {
        isp_front_init_avx2(dsp);
        isp_recognise_init_avx2(dsp);
    }
    if (cpu & ISP_CPU_AVX512) isp_init_avx512(dsp);
#elif defined(__aarch64__)
    if (cpu & ISP_CPU_NEON) {
        isp_front_init_neon(dsp);
        isp_recognise_init_neon(dsp);
    }
#else
    (void)cpu;
#endif
}
