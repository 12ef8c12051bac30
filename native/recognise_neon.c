/* Recognition's kernels in NEON, for ARMv8.0, which has no dot product. Contracts are in dsp.h. */
#include "dsp.h"

#if defined(__aarch64__)
#include "neon.h"

/* Copy 16 points side by side. Left `count` apart, their coordinates would evict each other from a
 * two-way cache. */
NEON_INLINE void gather(const int16_t *points, size_t dimensions, size_t count, int16_t *tile)
{
    for (size_t k = 0; k < dimensions; k++, points += count, tile += 16) {
        vst1q_s16(tile, vld1q_s16(points));
        vst1q_s16(tile + 8, vld1q_s16(points + 8));
    }
}

#define ADD_DIMENSION(lane)                                                                       \
    for (int v = 0; v < 2; v++) {                                                                 \
        const int16x8_t values = vld1q_s16(tile + 16 * lane + 8 * v);                             \
        for (int row = 0; row < 4; row++) ADD_PRODUCTS(sums[row][v], values, weights[row], lane); \
    }

/* The tile's products with four rows of a matrix, plus their offsets. Sixteen accumulators give
 * over five multiply-adds a load, and none waits for the one before. */
NEON_INLINE void four_products(const int16_t *tile, size_t dimensions, const int16_t *rows,
                               const int32_t *offsets, int32x8 sums[4][2])
{
    for (int row = 0; row < 4; row++)
        for (int v = 0; v < 2; v++) sums[row][v].low = sums[row][v].high = vdupq_n_s32(offsets[row]);
    for (size_t k = 0; k < dimensions; k += 4, tile += 64) {
        int16x4_t weights[4];
        for (size_t row = 0; row < 4; row++) weights[row] = vld1_s16(rows + row * dimensions + k);
        ADD_DIMENSION(0)
        ADD_DIMENSION(1)
        ADD_DIMENSION(2)
        ADD_DIMENSION(3)
    }
}

/* Apply the rule, and count in `kept` the values that it did not saturate. */
NEON_INLINE int16x8_t narrow(int32x8 sums, isp_rule rule, uint32x4_t *kept)
{
    int32x4_t halves[2] = {sums.low, sums.high};
    for (int h = 0; h < 2; h++) {
        const int32x4_t value =
            vshlq_s32(vaddq_s32(halves[h], vdupq_n_s32((int32_t)rule.bias)), vdupq_n_s32(-rule.shift));
        halves[h] = vminq_s32(vmaxq_s32(value, vdupq_n_s32(rule.lowest)), vdupq_n_s32(rule.highest));
        *kept = vsubq_u32(*kept, vceqq_s32(halves[h], value));
    }
    return vuzp1q_s16(vreinterpretq_s16_s32(halves[0]), vreinterpretq_s16_s32(halves[1]));
}

static uint32_t project(const int16_t *points, size_t dimensions, size_t count, const int16_t *basis,
                        const int32_t *offsets, size_t rows, const isp_rule *rule, int16_t *scratch,
                        int16_t *out)
{
    const isp_rule to_word = *rule;
    uint32x4_t kept = vdupq_n_u32(0);
    for (size_t i = 0; i < count; i += 16) {
        gather(points + i, dimensions, count, scratch);
        for (size_t first = 0; first < rows; first += 4) {
            int32x8 sums[4][2];
            four_products(scratch, dimensions, basis + first * dimensions, offsets + first, sums);
            for (size_t row = 0; row < 4; row++)
                for (size_t v = 0; v < 2; v++)
                    vst1q_s16(out + (first + row) * count + i + 8 * v, narrow(sums[row][v], to_word, &kept));
        }
    }
    return (uint32_t)(rows * count) - vaddvq_u32(kept);
}

NEON_INLINE void keep_closer(int32x4_t closeness, int32x4_t index, int32x4_t *best, int32x4_t *chosen)
{
    *chosen = vbslq_s32(vcgtq_s32(closeness, *best), index, *chosen);
    *best = vmaxq_s32(*best, closeness);
}

static void nearest(const int16_t *points, size_t dimensions, size_t count, const int16_t *words,
                    const int32_t *offsets, size_t rows, int16_t *scratch, int32_t *out)
{
    for (size_t i = 0; i < count; i += 16) {
        int32x8 best[2], chosen[2];
        for (int v = 0; v < 2; v++) {
            best[v].low = best[v].high = vdupq_n_s32(INT32_MIN);
            chosen[v].low = chosen[v].high = vdupq_n_s32(0);
        }
        gather(points + i, dimensions, count, scratch);
        for (size_t first = 0; first < rows; first += 4) {
            int32x8 sums[4][2];
            four_products(scratch, dimensions, words + first * dimensions, offsets + first, sums);
            for (int row = 0; row < 4; row++) {
                const int32x4_t index = vdupq_n_s32((int32_t)first + row);
                for (int v = 0; v < 2; v++) {
                    keep_closer(sums[row][v].low, index, &best[v].low, &chosen[v].low);
                    keep_closer(sums[row][v].high, index, &best[v].high, &chosen[v].high);
                }
            }
        }
        for (int v = 0; v < 2; v++) {
            vst1q_s32(out + i + 8 * v, chosen[v].low);
            vst1q_s32(out + i + 8 * v + 4, chosen[v].high);
        }
    }
}

/* Reciprocals come from the table, a lane at a time: a Cortex-A72's divider is not pipelined. */
static void chi2_bin(int32_t x, const uint16_t *y, size_t vectors, const int32_t *reciprocals, int fraction,
                     int32_t *out)
{
    const int32_t *const table = reciprocals + x;
    const int16x4_t xs = vdup_n_s16((int16_t)x);
    const int32x4_t shift = vdupq_n_s32(fraction);
    for (size_t i = 0; i < vectors; i += 4) {
        const int32x4_t reciprocal = {table[y[i]], table[y[i + 1]], table[y[i + 2]], table[y[i + 3]]};
        const int16x4_t ys = vreinterpret_s16_u16(vld1_u16(y + i)), difference = vsub_s16(xs, ys);
        const int32x4_t rest = vsubq_s32(vld1q_s32(out + i), vshlq_s32(vmovl_s16(ys), shift));
        vst1q_s32(out + i, vmlaq_s32(rest, vmull_s16(difference, difference), reciprocal));
    }
}

static float chi2_pair(const float *x, const float *y, size_t bins, int *negative)
{
    const float32x4_t zero = vdupq_n_f32(0), tiny = vdupq_n_f32(ISP_TINY);
    float32x4_t totals[4] = {zero, zero, zero, zero}, least = zero;
    size_t k = 0;
    for (; k + 16 <= bins; k += 16)
        for (int v = 0; v < 4; v++) {
            const float32x4_t a = vld1q_f32(x + k + 4 * v), b = vld1q_f32(y + k + 4 * v);
            const float32x4_t difference = vsubq_f32(a, b), sum = vmaxq_f32(vaddq_f32(a, b), tiny);
            least = vminnmq_f32(least, vminnmq_f32(a, b));
            totals[v] = vfmaq_f32(totals[v], difference, vdivq_f32(difference, sum));
        }
    if (vminvq_f32(least) < 0) *negative = 1;
    const float sum = vaddvq_f32(vaddq_f32(vaddq_f32(totals[0], totals[1]), vaddq_f32(totals[2], totals[3])));
    return sum + isp_chi2_pair_scalar(x + k, y + k, bins - k, negative);
}

void isp_recognise_init_neon(isp_dsp *dsp)
{
    dsp->project = project;
    dsp->nearest = nearest;
    dsp->chi2_bin = chi2_bin;
    dsp->chi2_pair = chi2_pair;
}
#endif
