/* The hand-written SIMD forms of the kernels that are marked `twinned`, for the chosen instruction set.
 * Each defines TWIN_OF_name and gives the bits of name_plain, to which it leaves the cases that it does not cover. */

/* Whether a rule only rounds, shifts right and saturates, as those of the default table do. */
ISP_INLINE bool is_usual(Rule rule) { return rule.left == 0 && rule.mask == -1; }

#if defined(ISP_AVX2) || defined(ISP_AVX512)
#include "avx2/vectors.h"
#if defined(ISP_AVX512)
#include "avx512/words.h"
#else
#include "avx2/words.h"
#endif
#include "avx2/colour.h"
#include "avx2/demosaic.h"
#include "avx2/front_end.h"
#include "avx2/sift.h"
#endif
