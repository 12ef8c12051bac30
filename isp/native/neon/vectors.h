/* What the NEON twins share. They keep to little-endian ARMv8.0, which is all that a Cortex-A72 has. */
#include <arm_neon.h>

ISP_INLINE int16x8_t as_signed(uint16x8_t lanes) { return vreinterpretq_s16_u16(lanes); }
ISP_INLINE uint16x8_t as_unsigned(int16x8_t lanes) { return vreinterpretq_u16_s16(lanes); }
ISP_INLINE int16x8_t all_16(int64_t value) { return vdupq_n_s16((int16_t)value); }
ISP_INLINE int32x4_t all_32(int64_t value) { return vdupq_n_s32((int32_t)value); }

ISP_INLINE uint16x8_t alternate(int64_t even, int64_t odd)
{
    return vreinterpretq_u16_u32(vdupq_n_u32((uint16_t)even | (uint32_t)odd << 16));
}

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
