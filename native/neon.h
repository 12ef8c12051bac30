/* What the NEON kernels share. They assume little-endian AArch64. */
#ifndef ISP_NEON_H
#define ISP_NEON_H

#include <arm_neon.h>

#define NEON_INLINE __attribute__((always_inline)) static inline

/* The 32-bit sums that go with a vector of eight 16-bit values. */
typedef struct {
    int32x4_t low, high;
} int32x8;

/* sums += values * weights[lane]. A macro, because the lane must be a literal. */
#define ADD_PRODUCTS(sums, values, weights, lane)                                     \
    do {                                                                              \
        (sums).low = vmlal_lane_s16((sums).low, vget_low_s16(values), weights, lane); \
        (sums).high = vmlal_high_lane_s16((sums).high, values, weights, lane);        \
    } while (0)

#endif
