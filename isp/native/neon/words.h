/* The twins of isp/recognition/words.py and chi2.py. ARMv8.0 has no dot product. */

/* Copy 16 points side by side. Left a row apart, their coordinates would evict each other from a two-way cache. */
ISP_INLINE void gather(int16_2d points, isp_index first, int16_t *tile)
{
    for (isp_index k = 0; k < points.shape[0]; k++, tile += 16) vst1q_s16_x2(tile, vld1q_s16_x2(&AT2(points, k, first)));
}

#define ADD_DIMENSION(lane)                                                                       \
    for (int v = 0; v < 2; v++) {                                                                 \
        const int16x8_t values = vld1q_s16(tile + 16 * lane + 8 * v);                             \
        for (int row = 0; row < 4; row++) ADD_PRODUCTS(sums[row][v], values, weights[row], lane); \
    }

/* The tile's products with four rows of a matrix, plus their offsets. Sixteen accumulators give over five
 * multiply-adds a load, and none waits for the one before. */
ISP_INLINE void four_products(const int16_t *tile, isp_index dimensions, const int16_t *rows, const int32_t *offsets,
                              int32x8 sums[4][2])
{
    for (int row = 0; row < 4; row++)
        for (int v = 0; v < 2; v++) sums[row][v].low = sums[row][v].high = all_32(offsets[row]);
    for (isp_index k = 0; k < dimensions; k += 4, tile += 64) {
        int16x4_t weights[4];
        for (int row = 0; row < 4; row++) weights[row] = vld1_s16(rows + row * dimensions + k);
        ADD_DIMENSION(0)
        ADD_DIMENSION(1)
        ADD_DIMENSION(2)
        ADD_DIMENSION(3)
    }
}

/* Apply a usual rule, and count in `kept` the values that it did not saturate. */
ISP_INLINE int16x8_t narrowed_8(int32x8 sums, Rule rule, uint32x4_t *kept)
{
    int32x4_t halves[2] = {sums.low, sums.high};
    for (int h = 0; h < 2; h++) {
        const int32x4_t value = vshlq_s32(vaddq_s32(halves[h], all_32(rule.bias)), all_32(-rule.right));
        halves[h] = vminq_s32(vmaxq_s32(value, all_32(rule.lowest)), all_32(rule.highest));
        *kept = vsubq_u32(*kept, vceqq_s32(halves[h], value));
    }
    return vuzp1q_s16(vreinterpretq_s16_s32(halves[0]), vreinterpretq_s16_s32(halves[1]));
}

#define TWIN_OF_project project_neon
KERNEL int64_t project_neon(int16_2d descriptors, int16_2d basis, int32_1d offsets, Rule rule, int32_1d scratch,
                            int16_2d out)
{
    if (!is_usual(rule)) return project_plain(descriptors, basis, offsets, rule, scratch, out);
    int16_t *const tile = (int16_t *)(void *)scratch.data;
    uint32x4_t kept = vdupq_n_u32(0);
    for (isp_index i = 0; i < out.shape[1]; i += 16) {
        gather(descriptors, i, tile);
        for (isp_index first = 0; first < basis.shape[0]; first += 4) {
            int32x8 sums[4][2];
            four_products(tile, basis.shape[1], &AT2(basis, first, 0), offsets.data + first, sums);
            for (int row = 0; row < 4; row++)
                for (int v = 0; v < 2; v++)
                    vst1q_s16(&AT2(out, first + row, i + 8 * v), narrowed_8(sums[row][v], rule, &kept));
        }
    }
    return out.shape[0] * out.shape[1] - vaddvq_u32(kept);
}

ISP_INLINE void keep_closer(int32x4_t closeness, int32x4_t index, int32x4_t *best, int32x4_t *chosen)
{
    *chosen = vbslq_s32(vcgtq_s32(closeness, *best), index, *chosen);
    *best = vmaxq_s32(*best, closeness);
}

#define TWIN_OF_nearest nearest_neon
KERNEL void nearest_neon(int16_2d points, int16_2d words, int32_1d offsets, int32_1d scratch, int32_1d out)
{
    int16_t *const tile = (int16_t *)(void *)scratch.data;
    for (isp_index i = 0; i < out.shape[0]; i += 16) {
        int32x8 best[2], chosen[2];
        for (int v = 0; v < 2; v++) {
            best[v].low = best[v].high = all_32(INT32_MIN);
            chosen[v].low = chosen[v].high = all_32(0);
        }
        gather(points, i, tile);
        for (isp_index first = 0; first < words.shape[0]; first += 4) {
            int32x8 sums[4][2];
            four_products(tile, words.shape[1], &AT2(words, first, 0), offsets.data + first, sums);
            for (int row = 0; row < 4; row++)
                for (int v = 0; v < 2; v++) {
                    keep_closer(sums[row][v].low, all_32(first + row), &best[v].low, &chosen[v].low);
                    keep_closer(sums[row][v].high, all_32(first + row), &best[v].high, &chosen[v].high);
                }
        }
        for (int v = 0; v < 2; v++) {
            vst1q_s32(out.data + i + 8 * v, chosen[v].low);
            vst1q_s32(out.data + i + 8 * v + 4, chosen[v].high);
        }
    }
}

/* Reciprocals come from the table, a lane at a time: a Cortex-A72's divider is not pipelined. */
#define TWIN_OF_chi2_counts chi2_counts_neon
KERNEL void chi2_counts_neon(int32_1d histogram, uint16_2d support, int32_1d totals, int64_t one, int32_1d reciprocals,
                             int32_1d out)
{
    const int32x4_t shift = all_32(__builtin_ctzll((uint64_t)one));
    for (isp_index i = 0; i < out.shape[0]; i++) out.data[i] = totals.data[i] * (int32_t)one;
    for (isp_index j = 0; j < histogram.shape[0]; j++) {
        if (!histogram.data[j]) continue;
        const int32_t *const table = reciprocals.data + histogram.data[j];
        const uint16_t *const y = &AT2(support, j, 0);
        const int16x4_t xs = vdup_n_s16((int16_t)histogram.data[j]);
        for (isp_index i = 0; i < out.shape[0]; i += 4) {
            const int32x4_t reciprocal = {table[y[i]], table[y[i + 1]], table[y[i + 2]], table[y[i + 3]]};
            const int16x4_t ys = vreinterpret_s16_u16(vld1_u16(y + i)), difference = vsub_s16(xs, ys);
            const int32x4_t rest = vsubq_s32(vld1q_s32(out.data + i), vshlq_s32(vmovl_s16(ys), shift));
            vst1q_s32(out.data + i, vmlaq_s32(rest, vmull_s16(difference, difference), reciprocal));
        }
    }
}
