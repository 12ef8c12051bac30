/* The twins of isp/recognition/sift.py and gradients.py. */

/* NEON has no gather, so this only spares the loop's own instructions. */
#define TWIN_OF_deal_row deal_row_neon
KERNEL void deal_row_neon(int16_1d row, uint16_1d order, int16_1d out)
{
    isp_index i = 0;
    for (; i + 16 <= order.shape[0]; i += 16)
        for (int k = 0; k < 16; k++) {
            out.data[i + k] = row.data[order.data[i + k]];
            IN_THIS_ORDER();
        }
    deal_row_plain(row, uint16_1d_from(order, i), int16_1d_from(out, i));
}

#define TWIN_OF_sum_orientations sum_orientations_neon
KERNEL void sum_orientations_neon(int16_1d across, int16_1d down, int16_2d earlier, int16_2d last, int16_2d out)
{
    const isp_index length = across.shape[0];
    for (isp_index i = 0; i < length; i += 8) {
        const int16x8_t x = vld1q_s16(across.data + i), y = vld1q_s16(down.data + i);
        const int16x8_t right = vmaxq_s16(x, all_16(0)), below = vmaxq_s16(y, all_16(0));
        const int16x8_t towards[4] = {right, below, vqsubq_s16(right, x), vqsubq_s16(below, y)};
        const uint16x8_t beside[2] = {as_unsigned(vqabsq_s16(y)), as_unsigned(vqabsq_s16(x))};
        for (int k = 0; k < 8; k++) {
            const uint16x8_t own = as_unsigned(towards[k / 2]), next = as_unsigned(towards[(k / 2 + 1) % 4]);
            const uint16x8_t share = k % 2 ? vminq_u16(own, next) : vqsubq_u16(own, beside[k / 2 % 2]);
            const uint16x8_t second = as_unsigned(vld1q_s16(last.data + k * length + i));
            const uint16x8_t rise = vsubq_u16(share, as_unsigned(vld1q_s16(earlier.data + k * length + i)));
            vst1q_s16(out.data + k * length + i, as_signed(vaddq_u16(vaddq_u16(second, second), rise)));
        }
    }
}

/* The cells of 8 patches, times their window and rounded, but not yet held. `runs` are the strip's on either side
 * of the middle one; two of its sums fit an unsigned lane. `size` is a constant. */
ISP_INLINE int16x8_t cells_of_8(const uint16_t *const *runs, isp_index at, int size, int32_t window, Rule rule)
{
    const uint16x8_t middle = vld1q_u16(runs[0] + at);
    uint32x4_t low = vmull_n_u16(vget_low_u16(middle), (uint16_t)size), high = vmull_high_n_u16(middle, (uint16_t)size);
    for (int k = 1; k < size; k++) {
        const uint16x8_t two = vaddq_u16(vld1q_u16(runs[-k] + at), vld1q_u16(runs[k] + at));
        low = vmlal_n_u16(low, vget_low_u16(two), (uint16_t)(size - k));
        high = vmlal_high_n_u16(high, two, (uint16_t)(size - k));
    }
    low = vmulq_n_u32(low, (uint32_t)window), high = vmulq_n_u32(high, (uint32_t)window);
    return rounded((int32x8){vreinterpretq_s32_u32(low), vreinterpretq_s32_u32(high)}, rule);
}

/* Returns the largest cell. */
ISP_INLINE int pool_strip(const Pooling *pooling, int size, const int32_t *windows, int16_t *out, isp_index pitch)
{
    const isp_index length = pooling->ring.shape[2], columns = pooling->columns;
    const Rule rule = pooling->rule;
    int16x8_t largest = all_16(0);
    for (int i = 0; i < 4; i++) {
        const int32_t *const starts = pooling->column_starts.data + REACH + (2 * i - 3) * size / 2;
        const uint16_t *runs[11];
        for (int k = 1 - size; k < size; k++) runs[5 + k] = (const uint16_t *)pooling->strip.data + starts[k];
        for (isp_index next = 0; next < columns; next += 8) {
            const isp_index x = min_int64(next, columns - 8); /* the last step overlaps the one before */
            const int16x8_t live = as_signed(first_lanes(pooling->patches - x));
#pragma GCC unroll 1
            for (isp_index k = 0; k < 8; k++) {
                const int16x8_t cells = cells_of_8(runs + 5, k * length + x, size, windows[8 * i + k], rule);
                largest = vmaxq_s16(largest, vandq_s16(cells, live));
                vst1q_s16(out + (8 * i + k) * pitch + x, vandq_s16(cells, live));
            }
        }
    }
    return vmaxvq_s16(largest);
}

/* The sums down, under the triangles that end on row y. */
ISP_INLINE void fill_strip(int16_3d ring, isp_index y, isp_index size, uint16_t *strip)
{
    const isp_index rows = ring.shape[0];
    const uint16_t *from[3];
    for (int i = 0; i < 3; i++) from[i] = (const uint16_t *)&AT3(ring, (y + rows - i * size) % rows, 0, 0);
    for (const uint16_t *const end = strip + 8 * ring.shape[2]; strip < end; strip += 32) {
        uint16x8x4_t near[3];
        for (int i = 0; i < 3; from[i++] += 32) near[i] = vld1q_u16_x4(from[i]);
        for (int v = 0; v < 4; v++) {
            const uint16x8_t ends = vaddq_u16(near[0].val[v], near[2].val[v]);
            vst1q_u16(strip + 8 * v, vsubq_u16(ends, vaddq_u16(near[1].val[v], near[1].val[v])));
        }
    }
}

/* A row in which a cell saturates is left to the plain form, which counts them. */
#define TWIN_OF_pool_cells pool_cells_neon
KERNEL int64_t pool_cells_neon(Pooling pooling, int64_t y, int64_t radius, int64_t j, int64_t lane, int16_2d cells)
{
    const int32_t *const windows = &AT3(pooling.windows, radius, j, 0), size = pooling.sizes.data[radius];
    int16_t *const out = &AT2(cells, 32 * j, lane);
    int largest = INT32_MAX;
    if (is_rounding(pooling.rule) && pooling.columns >= 8) {
        fill_strip(pooling.ring, y, size, (uint16_t *)pooling.strip.data);
        if (size == 2) largest = pool_strip(&pooling, 2, windows, out, cells.shape[1]);
        if (size == 4) largest = pool_strip(&pooling, 4, windows, out, cells.shape[1]);
        if (size == 6) largest = pool_strip(&pooling, 6, windows, out, cells.shape[1]);
    }
    return largest <= pooling.rule.highest ? 0 : pool_cells_plain(pooling, y, radius, j, lane, cells);
}

/* Each column's sum of squares, for 32 columns; with `limits`, of the cells as they are held at those. */
ISP_INLINE void sum_squares(const int16_t *cells, isp_index rows, isp_index pitch, const int16x8x4_t *limits,
                            int32_t *out)
{
    int32x8 sums[4];
    for (int v = 0; v < 4; v++) sums[v].low = sums[v].high = all_32(0);
    for (isp_index row = 0; row < rows; row++) {
        const int16x8x4_t values = vld1q_s16_x4(cells + row * pitch);
        for (int v = 0; v < 4; v++) {
            const int16x8_t held = limits ? vminq_s16(values.val[v], limits->val[v]) : values.val[v];
            sums[v].low = vmlal_s16(sums[v].low, vget_low_s16(held), vget_low_s16(held));
            sums[v].high = vmlal_high_s16(sums[v].high, held, held);
        }
    }
    for (int v = 0; v < 4; v++) vst1q_s32(out + 8 * v, sums[v].low), vst1q_s32(out + 8 * v + 4, sums[v].high);
}

#define TWIN_OF_normalise_columns normalise_columns_neon
KERNEL int64_t normalise_columns_neon(int16_2d cells, int64_t faint, Norms norms)
{
    const isp_index rows = cells.shape[0], pitch = cells.shape[1];
    const Rule rule = norms.rule;
    int32_t *const sums = norms.scales.data;
    int64_t saturations = 0;
    if (!is_rounding(rule) || rule.right < 10 || rule.right > 16) return normalise_columns_plain(cells, faint, norms);
    for (int16_t *block = cells.data; block < cells.data + pitch; block += 32) {
        sum_squares(block, rows, pitch, NULL, sums);
        for (int i = 0; i < 32; i++) {
            const int32_t length = isp_root_int32(sums[i]);
            norms.limits.data[i] = (int16_t)(length >= (int32_t)faint ? length / 5 : 0);
        }
        const int16x8x4_t limits = vld1q_s16_x4(norms.limits.data);
        sum_squares(block, rows, pitch, &limits, sums);
        for (int i = 0; i < 32; i++) { /* where a sum is 0 so are its cells, and any scale will do */
            const uint32_t length = (uint32_t)isp_root_int64(256 * (int64_t)max_int32(sums[i], 1));
            sums[i] = (int32_t)((uint32_t)norms.span / length << (16 - rule.right));
        }
        factor_16 factors[4];
        for (int v = 0; v < 4; v++) {
            const int16x8_t low = vreinterpretq_s16_s32(vld1q_s32(sums + 8 * v));
            const int16x8_t high = vreinterpretq_s16_s32(vld1q_s32(sums + 8 * v + 4));
            factors[v] = (factor_16){as_unsigned(vuzp2q_s16(low, high)), as_unsigned(vuzp1q_s16(low, high))};
        }
        uint16x8_t saturated = vdupq_n_u16(0);
        for (isp_index row = 0; row < rows; row++) {
            int16_t *const at = block + row * pitch;
            const int16x8x4_t values = vld1q_s16_x4(at);
            for (int v = 0; v < 4; v++) {
                const uint16x8_t scaled = scaled_by(as_unsigned(vminq_s16(values.val[v], limits.val[v])), factors[v]);
                vst1q_s16(at + 8 * v, held_at(scaled, all_16(rule.highest), &saturated));
            }
        }
        saturations += vaddlvq_u16(saturated);
    }
    return saturations;
}
