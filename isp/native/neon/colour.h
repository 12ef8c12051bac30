/* The twins that work on the viewfinder's three planes: their sums, gains, matrix and cells. */

#define TWIN_OF_sum_channels sum_channels_neon
KERNEL tuple_int64_int64 sum_channels_neon(int16_2d view, uint8_1d valid, int64_t dark, int64_1d sums)
{
    const isp_index pixels = valid.shape[0];
    if (!fits_counters(pixels)) return sum_channels_plain(view, valid, dark, sums);
    int32x4_t totals[3] = {all_32(0), all_32(0), all_32(0)};
    uint16x8_t counted = vdupq_n_u16(0), lit = counted;
    for (isp_index i = 0; i < pixels; i += 16) {
        const uint8x16_t flags = vld1q_u8(valid.data + i);
        const int8x16_t masks = vreinterpretq_s8_u8(vtstq_u8(flags, flags));
        const int16x8_t keep[2] = {vmovl_s8(vget_low_s8(masks)), vmovl_high_s8(masks)};
        int16x8_t peak[2];
        for (int c = 0; c < 3; c++) {
            const int16x8x2_t values = vld1q_s16_x2(&AT2(view, c, i));
            for (int v = 0; v < 2; v++) {
                const int16x8_t kept = vandq_s16(values.val[v], keep[v]);
                totals[c] = vpadalq_s16(totals[c], kept), peak[v] = c ? vmaxq_s16(peak[v], kept) : kept;
            }
        }
        counted = vpadalq_u8(counted, flags);
        for (int v = 0; v < 2; v++) lit = vsubq_u16(lit, vcgtq_s16(peak[v], all_16(dark))); /* 0 is dark */
    }
    for (int c = 0; c < 3; c++) sums.data[c] = vaddlvq_s32(totals[c]);
    return (tuple_int64_int64){vaddlvq_u16(counted), vaddlvq_u16(lit)};
}

/* A gain on values from 0 to `cap`. Any value above that would saturate, as `cap` does, so products fit 16 bits. */
typedef struct {
    factor_16 factor;
    int16x8_t cap;
} capped_gain;

ISP_INLINE capped_gain capped_gain_of(int64_t gain, int64_t cap, int64_t dropped, Rule rule)
{
    const int64_t factor = gain << (16 - dropped);
    const factor_16 lanes = {as_unsigned(all_16(factor >> 16)), as_unsigned(all_16(factor))};
    return (capped_gain){lanes, all_16(cap_of(factor, cap, rule))};
}

ISP_INLINE uint16x8_t gained(int16x8_t values, const capped_gain *gain)
{
    return scaled_by(as_unsigned(vminq_s16(values, gain->cap)), gain->factor);
}

#define TWIN_OF_balance balance_neon
KERNEL int64_t balance_neon(int16_2d view, uint8_1d valid, int64_1d gains, int64_1d caps, int64_t guard, Rule rule,
                            int16_2d out)
{
    const isp_index pixels = valid.shape[0];
    const int64_t dropped = guard + rule.right;
    capped_gain own[3];
    int64_t least = INT64_MAX, widest = 0;
    for (int c = 0; c < 3; c++) {
        if (!fits_counters(pixels) || !is_rounding(rule) || !fits_16_bits(gains.data[c], dropped, rule))
            return balance_plain(view, valid, gains, caps, guard, rule, out);
        own[c] = capped_gain_of(gains.data[c], caps.data[c], dropped, rule);
        least = min_int64(least, gains.data[c]), widest = max_int64(widest, caps.data[c]);
    }
    const capped_gain weakest = capped_gain_of(least, widest, dropped, rule);
    uint16x8_t saturated = vdupq_n_u16(0);
    for (isp_index i = 0; i < pixels; i += 8) {
        int16x8_t values[3];
        uint16x8_t results[3];
        for (int c = 0; c < 3; c++) {
            values[c] = vmaxq_s16(vld1q_s16(&AT2(view, c, i)), all_16(0));
            results[c] = gained(values[c], own + c);
        }
        if (eight_bytes(valid.data + i) != EIGHT_ONES) {
            const uint16x8_t ceiling = gained(vmaxq_s16(vmaxq_s16(values[0], values[1]), values[2]), &weakest);
            const uint16x8_t flags = vmovl_u8(vld1_u8(valid.data + i));
            const uint16x8_t limit = vorrq_u16(ceiling, vtstq_u16(flags, flags));
            for (int c = 0; c < 3; c++) results[c] = vminq_u16(results[c], limit);
        }
        for (int c = 0; c < 3; c++) vst1q_s16(&AT2(out, c, i), held_at(results[c], all_16(rule.highest), &saturated));
    }
    return vaddlvq_u16(saturated);
}

#define TWIN_OF_amplify amplify_neon
KERNEL int64_t amplify_neon(int16_1d balanced, FrameState *state, Rule rule)
{
    const isp_index count = balanced.shape[0];
    const int64_t factor = state->exposure_gain;
    if (count % 3 || !fits_counters(count / 3) || !is_rounding(rule) || !fits_16_bits(factor, rule.right, rule))
        return amplify_plain(balanced, state, rule);
    if (factor == INT64_C(1) << rule.right) return 0;
    const capped_gain gain = capped_gain_of(factor, INT16_MAX, rule.right, rule);
    uint16x8_t saturated = vdupq_n_u16(0);
    for (int16_t *at = balanced.data; at < balanced.data + count; at += 16) {
        const int16x8x2_t values = vld1q_s16_x2(at);
        for (int v = 0; v < 2; v++)
            vst1q_s16(at + 8 * v, held_at(gained(values.val[v], &gain), all_16(rule.highest), &saturated));
    }
    return vaddlvq_u16(saturated);
}

#define TWIN_OF_apply_matrix apply_matrix_neon
KERNEL int64_t apply_matrix_neon(int16_2d image, Mixing mixing)
{
    const isp_index pixels = image.shape[1];
    const Rule rule = mixing.rule;
    int64_t largest = rule.highest + 1;
    for (int i = 0; i < 9; i++) largest = max_int64(largest, abs_int32(mixing.matrix.data[i]));
    if (!fits_counters(pixels) || !is_rounding(rule) || largest > INT16_MAX) return apply_matrix_plain(image, mixing);
    int16x4_t weights[3];
    for (int c = 0; c < 3; c++) {
        const int32_t *const row = &AT2(mixing.matrix, c, 0);
        weights[c] = vmovn_s32((int32x4_t){row[0], row[1], row[2], 0});
    }
    uint16x8_t kept = vdupq_n_u16(0);
    for (isp_index i = 0; i < pixels; i += 8) {
        int16x8_t values[3];
        for (int c = 0; c < 3; c++) values[c] = vld1q_s16(&AT2(image, c, i));
        for (int c = 0; c < 3; c++) {
            int32x8 sums = PRODUCTS(values[0], weights[c], 0);
            ADD_PRODUCTS(sums, values[1], weights[c], 1);
            ADD_PRODUCTS(sums, values[2], weights[c], 2);
            const int16x8_t mixed = rounded(sums, rule);
            const int16x8_t held = vminq_s16(vmaxq_s16(mixed, all_16(0)), all_16(rule.highest));
            kept = vsubq_u16(kept, vceqq_s16(held, mixed));
            vst1q_s16(&AT2(image, c, i), held);
        }
    }
    return 3 * pixels - vaddlvq_u16(kept);
}

/* The means of four cells, toward zero, from the sums of their 20 columns. */
ISP_INLINE int16x4_t means_of_4(const int32x4_t sums[5])
{
    const int32x4_t first = vpaddq_s32(sums[0], vextq_s32(sums[1], sums[2], 1));
    const int32x4_t second = vpaddq_s32(vextq_s32(sums[2], sums[3], 2), vextq_s32(sums[3], sums[4], 3));
    const int32x4_t fifths = {sums[1][0], sums[2][1], sums[3][2], sums[4][3]};
    const int32x4_t totals = vaddq_s32(vpaddq_s32(first, second), fifths);
    /* The factor is a little high, so the product rounds down to the quotient, or under 0 to one less. */
    const int32x4_t floored = vqdmulhq_n_s32(totals, INT32_MAX / (CELL * CELL) + 1);
    return vmovn_s32(vsubq_s32(floored, vshrq_n_s32(totals, 31)));
}

#define TWIN_OF_cell_means cell_means_neon
KERNEL void cell_means_neon(int16_2d planes, int64_t columns, int32_1d sums, int16_2d out)
{
    if (columns % 40) {
        cell_means_plain(planes, columns, sums, out);
        return;
    }
    const int16_t *row = planes.data;
    for (int16_t *means = out.data; means < out.data + 3 * out.shape[1]; row += (CELL - 1) * columns)
        for (isp_index x = 0; x < columns; x += 40, row += 40, means += 8) {
            int32x4_t down[10];
            for (int v = 0; v < 5; v++) {
                const int16x8_t top = vld1q_s16(row + 8 * v);
                down[2 * v] = vmovl_s16(vget_low_s16(top)), down[2 * v + 1] = vmovl_high_s16(top);
                for (int y = 1; y < CELL; y++) {
                    const int16x8_t values = vld1q_s16(row + y * columns + 8 * v);
                    down[2 * v] = vaddw_s16(down[2 * v], vget_low_s16(values));
                    down[2 * v + 1] = vaddw_high_s16(down[2 * v + 1], values);
                }
            }
            vst1q_s16(means, vcombine_s16(means_of_4(down), means_of_4(down + 5)));
        }
}
