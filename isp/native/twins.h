/* The hand-written SIMD forms of the kernels that are marked `twinned`, for the chosen instruction set.
 * Each defines TWIN_OF_name, gives the bits of name_plain, and may leave that the cases which it does not cover. */
#if defined(ISP_AVX2) || defined(ISP_AVX512)
#include "avx2.h"
#elif defined(ISP_NEON)
#include "neon.h"
#endif
