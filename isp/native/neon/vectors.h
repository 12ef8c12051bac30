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

/* sums += values * weights[lane]. A macro, because the lane must be a literal. Spelled out, since GCC reorders the
 * intrinsics and copies the accumulators around them. */
#define ADD_PRODUCTS(sums, values, weights, lane)                                    \
    __asm__ volatile("smlal %0.4s, %2.4h, %3.h[%4]\n\tsmlal2 %1.4s, %2.8h, %3.h[%4]" \
                     : "+&w"((sums).low), "+w"((sums).high)                          \
                     : "w"(values), "x"(weights), "i"(lane))

/* values * weights[lane]. */
#define PRODUCTS(values, weights, lane) \
    (int32x8){vmull_lane_s16(vget_low_s16(values), weights, lane), vmull_high_lane_s16(values, weights, lane)}

/* Keeps GCC from moving instructions across this point. It would start all loads early, and run out of registers. */
#define IN_THIS_ORDER() __asm__ volatile("" ::: "memory")

ISP_INLINE bool has_any(uint16x8_t lanes) { return vmaxvq_u32(vreinterpretq_u32_u16(lanes)); }

#define EIGHT_ONES UINT64_C(0x0101010101010101)
ISP_INLINE uint64_t eight_bytes(const uint8_t *from)
{
    uint64_t bytes;
    __builtin_memcpy(&bytes, from, sizeof bytes);
    return bytes;
}

/* A byte of 1 for each lane of a mask that is set. */
ISP_INLINE uint64_t bytes_of(uint16x8_t mask)
{
    return vget_lane_u64(vreinterpret_u64_u8(vmovn_u16(mask)), 0) & EIGHT_ONES;
}

/* All ones in the first `count` lanes. */
ISP_INLINE uint16x8_t first_lanes(isp_index count)
{
    return vcgtq_s16(all_16(count), (int16x8_t){0, 1, 2, 3, 4, 5, 6, 7});
}

/* Whether a rule does what the rounding shifts do, and then saturates. */
ISP_INLINE bool is_rounding(Rule rule) { return is_usual(rule) && rule.bias; }

/* Sums under such a rule, held only within 16 bits. */
ISP_INLINE int16x8_t rounded(int32x8 sums, Rule rule)
{
    const int32x4_t shift = all_32(-rule.right);
    return vqmovn_high_s32(vqmovn_s32(vrshlq_s32(sums.low, shift)), vrshlq_s32(sums.high, shift));
}

/* A factor of UQ16.16. */
typedef struct {
    uint16x8_t whole, part;
} factor_16;

/* Rounded half up. The product must be below 2^16. */
ISP_INLINE uint16x8_t scaled_by(uint16x8_t values, factor_16 factor)
{
    const uint16x4_t low = vrshrn_n_u32(vmull_u16(vget_low_u16(values), vget_low_u16(factor.part)), 16);
    return vmlaq_u16(vrshrn_high_n_u32(low, vmull_high_u16(values, factor.part), 16), values, factor.whole);
}

/* Holds values at `highest`, and counts in `saturated` those that were higher. */
ISP_INLINE int16x8_t held_at(uint16x8_t values, int16x8_t highest, uint16x8_t *saturated)
{
    *saturated = vsubq_u16(*saturated, vcgtq_u16(values, as_unsigned(highest)));
    return as_signed(vminq_u16(values, as_unsigned(highest)));
}

/* Whether planes fill pairs of vectors, and so few that a 16-bit lane can count three values of each. */
ISP_INLINE bool fits_counters(isp_index pixels) { return pixels % 16 == 0 && pixels <= 8 * 20000; }
