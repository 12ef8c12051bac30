/* The hand-written SIMD forms of the kernels that are marked `twinned`, for the chosen instruction set.
 * Each defines TWIN_OF_name and gives the bits of name_plain, to which it leaves the cases that it does not cover. */

/* Whether a rule only rounds, shifts right and saturates, as those of the default table do. */
ISP_INLINE bool is_usual(Rule rule) { return rule.left == 0 && rule.mask == -1; }

/* Whether a product that loses so many bits can be made in 16-bit lanes, once its value is held at `cap_of`. */
ISP_INLINE bool fits_16_bits(int64_t gain, int64_t dropped, Rule rule)
{
    return is_usual(rule) && dropped <= 16 && gain > 0 && gain >> dropped < 30000;
}

/* No more than `cap`, nor than a value that already saturates under a factor of UQ16.16. */
ISP_INLINE int64_t cap_of(int64_t factor, int64_t cap, Rule rule)
{
    return min_int64(min_int64(cap, ((rule.highest + 1) << 16) / factor + 1), INT16_MAX);
}

enum { LEAST_STEP_LIMIT = 1, DEAD_LIMIT, HIGH_LIMIT, HIGH_STEP_LIMIT }; /* places among the defects' limits */

/* The part of a stretch that `find_stuck` searches. */
ISP_INLINE isp_index start_of(isp_index stretch) { return max_int64(stretch * STRETCH, 4); }
ISP_INLINE isp_index stop_of(isp_index stretch, isp_index width)
{
    return min_int64(STRETCH * (stretch + 1), width - 4);
}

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
#elif defined(ISP_NEON)
#include "neon/vectors.h"
#include "neon/colour.h"
#include "neon/demosaic.h"
#include "neon/front_end.h"
#include "neon/sift.h"
#include "neon/words.h"
#endif
