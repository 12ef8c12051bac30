/* The twins of isp/stages/unpack.py and isp/stages/folded.py. */

/* `gather` puts a sample's high byte over the byte of low bits; `align` lifts its own low bits to the top of that
 * byte, and leaves the high byte alone. Returns the samples done. */
ISP_INLINE isp_index unpack_csi2(uint8_1d row, int bits, uint8x16_t gather, int8x16_t align, uint16_1d out)
{
    const isp_index width = min_int64(out.shape[0], (row.shape[0] - 6) * 8 / bits); /* a load reads 6 bytes ahead */
    const uint8_t *bytes = row.data;
    isp_index x = 0;
    for (; x + 16 <= width; x += 16)
        for (int v = 0; v < 2; v++, bytes += bits) {
            const uint8x16_t both = vshlq_u8(vqtbl1q_u8(vld1q_u8(bytes), gather), align);
            vst1q_u16(out.data + x + 8 * v, vshlq_u16(vreinterpretq_u16_u8(both), all_16(bits - 16)));
        }
    return x;
}

#define TWIN_OF_unpack_row unpack_row_neon
KERNEL void unpack_row_neon(uint8_1d row, int64_t bits, uint16_1d out)
{
    isp_index done = 0;
    if (bits == 10)
        done = unpack_csi2(row, 10, (uint8x16_t){4, 0, 4, 1, 4, 2, 4, 3, 9, 5, 9, 6, 9, 7, 9, 8},
                           (int8x16_t){6, 0, 4, 0, 2, 0, 0, 0, 6, 0, 4, 0, 2, 0, 0, 0}, out);
    else if (bits == 12)
        done = unpack_csi2(row, 12, (uint8x16_t){2, 0, 2, 1, 5, 3, 5, 4, 8, 6, 8, 7, 11, 9, 11, 10},
                           (int8x16_t){4, 0, 0, 0, 4, 0, 0, 0, 4, 0, 0, 0, 4, 0, 0, 0}, out);
    unpack_row_plain(uint8_1d_from(row, done / 8 * bits), bits, uint16_1d_from(out, done));
}

#define TWIN_OF_offset_row offset_row_neon
KERNEL void offset_row_neon(uint16_1d samples, int32_1d white, int32_1d black, int64_t justify, int16_1d out,
                            int16_2d extremes, Progress *progress, FrameState *state)
{
    const uint16x8_t whites = alternate(white.data[0], white.data[1]), blacks = alternate(black.data[0], black.data[1]);
    const uint16x8_t bias = vdupq_n_u16(BIAS), zero = vdupq_n_u16(0);
    uint16x8_t peaks = zero;
    for (isp_index start = 0; start < samples.shape[0]; start += STRETCH, extremes.data += 2) {
        const isp_index stop = min_int64(samples.shape[0], start + STRETCH);
        uint16x8_t below = zero;
        int16x8_t lowest = all_16(INT16_MAX), highest = all_16(INT16_MIN);
        int16_t rest[2] = {INT16_MAX, INT16_MIN};
        isp_index x = start;
        for (; x + 16 <= stop; x += 16) {
            const uint16x8_t sample[2] = {vld1q_u16(samples.data + x), vld1q_u16(samples.data + x + 8)};
            for (int v = 0; v < 2; v++) {
                const uint16x8_t level = vshlq_u16(vminq_u16(sample[v], whites), all_16(justify));
                const int16x8_t pixels = as_signed(veorq_u16(vqsubq_u16(level, blacks), bias));
                peaks = vmaxq_u16(peaks, sample[v]), below = vsubq_u16(below, vcltq_u16(level, blacks));
                lowest = vminq_s16(lowest, pixels), highest = vmaxq_s16(highest, pixels);
                vst1q_s16(out.data + x + 8 * v, pixels);
            }
        }
        if (x < stop)
            offset_row_plain(uint16_1d_from(samples, x), white, black, justify, int16_1d_from(out, x),
                             (int16_2d){rest, {1, 2}}, progress, state);
        progress->below_black += vaddvq_u16(below);
        extremes.data[0] = min_int16(vminvq_s16(lowest), rest[0]);
        extremes.data[1] = max_int16(vmaxvq_s16(highest), rest[1]);
    }
    state->peak = max_int32(state->peak, vmaxvq_u16(peaks));
}

typedef struct {
    uint16x8_t least_step;
    int16x8_t dead, high;
    uint16x8_t high_step;
} stuck_limits;

/* A byte of ones for each of 8 pixels that is a suspect. Steps are unsigned, and above 0. */
ISP_INLINE uint64_t suspects_of_8(const int16_t *at, const stuck_limits *limits)
{
    const int16x8_t left = vld1q_s16(at - 2), here = vld1q_s16(at), right = vld1q_s16(at + 2);
    const int16x8_t darkest = vminq_s16(vminq_s16(left, right), vminq_s16(vld1q_s16(at - 1), vld1q_s16(at + 1)));
    const int16x8_t far_left = vld1q_s16(at - 4), far_right = vld1q_s16(at + 4);
    const int16x8_t second = vmaxq_s16(vmaxq_s16(vminq_s16(left, right), vminq_s16(far_left, far_right)),
                                       vminq_s16(vmaxq_s16(left, right), vmaxq_s16(far_left, far_right)));
    const uint16x8_t rise = as_unsigned(vabdq_s16(here, vminq_s16(second, here)));
    const uint16x8_t dip = as_unsigned(vabdq_s16(vmaxq_s16(darkest, here), here));
    const uint16x8_t found = vorrq_u16(vandq_u16(vcgeq_s16(here, limits->high), vcgeq_u16(rise, limits->high_step)),
                                       vandq_u16(vcleq_s16(here, limits->dead), vcgeq_u16(dip, limits->least_step)));
    return vget_lane_u64(vreinterpret_u64_u8(vmovn_u16(found)), 0);
}

/* Whether any of 32 pixels is high or dead. */
ISP_INLINE bool has_stuck_32(const int16_t *at, const stuck_limits *limits)
{
    const int16x8_t a = vld1q_s16(at), b = vld1q_s16(at + 8), c = vld1q_s16(at + 16), d = vld1q_s16(at + 24);
    const int16x8_t top = vmaxq_s16(vmaxq_s16(a, b), vmaxq_s16(c, d));
    const int16x8_t bottom = vminq_s16(vminq_s16(a, b), vminq_s16(c, d));
    return vmaxvq_u16(vorrq_u16(vcgeq_s16(top, limits->high), vcleq_s16(bottom, limits->dead)));
}

/* It reads up to 35 pixels past `stop`. */
#define TWIN_OF_find_stuck find_stuck_neon
KERNEL int64_t find_stuck_neon(int16_1d here, int64_t start, int64_t stop, bool has_dead, bool has_high,
                               int32_1d limits, uint8_1d marks, int32_1d suspects, int64_t count)
{
    const stuck_limits lanes = {as_unsigned(all_16(limits.data[1])), all_16(limits.data[2]), all_16(limits.data[3]),
                                as_unsigned(all_16(limits.data[4]))};
    (void)has_dead, (void)has_high, (void)marks;
    for (isp_index x = start; x < stop; x += 32) {
        if (!has_stuck_32(here.data + x, &lanes)) continue;
        for (isp_index first = x; first < x + 32; first += 8) {
            uint64_t found = suspects_of_8(here.data + first, &lanes);
            for (isp_index lane = first; found; found >>= 8, lane++)
                if (found & 1 && lane < stop) suspects.data[count++] = (int32_t)lane;
        }
    }
    return count;
}

/* `site` is a constant. */
ISP_INLINE void sum_rows_of_site(int16_2d ring, int16_2d taps, isp_index count, int site, isp_index pairs,
                                 uint32_3d sums)
{
    enum { MOST_ROWS = 64 };
    uint32_t *const out[3] = {&AT3(sums, site, CHROMA, LEAD), &AT3(sums, !site, GREEN, LEAD),
                              &AT3(sums, !site, BESIDE, LEAD)};
    const int16_t *rows[MOST_ROWS];
    int16x4_t weights[MOST_ROWS];
    int32x4_t biases = all_32(0);
    for (isp_index i = 0; i < count; i++) {
        rows[i] = &AT2(ring, AT2(taps, 3, i), 0);
        weights[i] = (int16x4_t){AT2(taps, 0, i), AT2(taps, 1, i), AT2(taps, 2, i), 0};
        biases = vmlsl_n_s16(biases, weights[i], -BIAS);
    }
    if (count && !AT2(taps, 1, count - 1)) count--;
    const int32x4_t unbias[3] = {vdupq_laneq_s32(biases, 0), vdupq_laneq_s32(biases, 1), vdupq_laneq_s32(biases, 2)};
    for (isp_index p = 0; p < pairs; p += 16) {
        int32x8 totals[2][3];
        for (int v = 0; v < 2; v++)
            for (int k = 0; k < 3; k++) totals[v][k].low = totals[v][k].high = unbias[k];
        for (isp_index i = 0; i < count; i++)
            for (int v = 0; v < 2; v++) {
                const int16x8x2_t pixels = vld2q_s16(rows[i] + 2 * p + 16 * v);
                ADD_PRODUCTS(totals[v][0], pixels.val[site], weights[i], 0);
                ADD_PRODUCTS(totals[v][1], pixels.val[!site], weights[i], 1);
                ADD_PRODUCTS(totals[v][2], pixels.val[!site], weights[i], 2);
            }
        for (int v = 0; v < 2; v++)
            for (int k = 0; k < 3; k++) {
                vst1q_u32(out[k] + p + 8 * v, vreinterpretq_u32_s32(totals[v][k].low));
                vst1q_u32(out[k] + p + 8 * v + 4, vreinterpretq_u32_s32(totals[v][k].high));
            }
    }
}

#define TWIN_OF_sum_rows sum_rows_neon
KERNEL void sum_rows_neon(int16_2d ring, int16_2d taps, int64_t count, int64_t site, int64_t pairs, uint32_3d sums)
{
    if (count > 64)
        sum_rows_plain(ring, taps, count, site, pairs, sums);
    else if (site)
        sum_rows_of_site(ring, taps, count, 1, pairs, sums);
    else
        sum_rows_of_site(ring, taps, count, 0, pairs, sums);
}

ISP_INLINE uint64x2_t add_four(uint64x2_t total, const uint32_t *values, const uint32_t *weights)
{
    const uint32x4_t a = vld1q_u32(values), b = vld1q_u32(weights);
    return vmlal_high_u32(vmlal_u32(total, vget_low_u32(a), vget_low_u32(b)), a, b);
}

#define TWIN_OF_sum_columns sum_columns_neon
KERNEL int64_t sum_columns_neon(uint32_3d sums, Columns columns, int64_1d scales, int64_1d offsets, Rule rule,
                                int16_3d view, int64_t out_y)
{
    if (!is_usual(rule) || rule.right < 32) return sum_columns_plain(sums, columns, scales, offsets, rule, view, out_y);
    const uint32_t *const from[4] = {&AT3(sums, 0, CHROMA, 0), &AT3(sums, 0, GREEN, 0), &AT3(sums, 1, CHROMA, 0),
                                     &AT3(sums, 1, GREEN, 0)};
    const isp_index windows = columns.weights.shape[1];
    const int64x2_t guard = vdupq_n_s64(-columns.guard);
    const int32x4_t shift = all_32(32 - rule.right), highest = all_32(rule.highest);
    uint32x4_t scale[3], saturated = vdupq_n_u32(0);
    uint64x2_t bias[3];
    int16_t *out[3];
    for (int k = 0; k < 3; k++) {
        const isp_index c = columns.even_channel ? 2 - k : k;
        scale[k] = vdupq_n_u32((uint32_t)scales.data[c]), bias[k] = vdupq_n_u64((uint64_t)(rule.bias - offsets.data[c]));
        out[k] = &AT3(view, c, out_y, 0);
    }
    const int32_t *starts = columns.starts.data;
    for (isp_index x = 0; x < columns.starts.shape[0]; x += 4, starts += 8) {
        const uint32_t *weights = columns.weights.data + (columns.blocks.data[x >> 3] * windows * 4 * GROUP + (x & 4)) * WINDOW;
        uint64x2_t totals[3][4];
        for (int k = 0; k < 3; k++)
            for (int i = 0; i < 4; i++) totals[k][i] = vdupq_n_u64(0);
        for (isp_index at = 0; at < WINDOW * windows; at += WINDOW, weights += 4 * GROUP * WINDOW)
            for (int i = 0; i < 4; i++)
                for (int s = 0; s < 4; s++)
                    totals[s == 3 ? 1 : s][i] = add_four(totals[s == 3 ? 1 : s][i], from[s] + starts[2 * i + s / 2] + at, weights + (s * GROUP + i) * WINDOW);
        for (int k = 0; k < 3; k++) {
            const uint32x4_t cut = vuzp1q_u32(vreinterpretq_u32_u64(vshlq_u64(vpaddq_u64(totals[k][0], totals[k][1]), guard)),
                                              vreinterpretq_u32_u64(vshlq_u64(vpaddq_u64(totals[k][2], totals[k][3]), guard)));
            const uint64x2_t low = vmlal_u32(bias[k], vget_low_u32(cut), vget_low_u32(scale[k]));
            const uint64x2_t high = vmlal_high_u32(bias[k], cut, scale[k]);
            const int32x4_t value = vshlq_s32(vuzp2q_s32(vreinterpretq_s32_u64(low), vreinterpretq_s32_u64(high)), shift);
            saturated = vsubq_u32(saturated, vcgtq_s32(value, highest));
            vst1_s16(out[k] + x, vmovn_s32(vminq_s32(value, highest)));
        }
    }
    return vaddvq_u32(saturated);
}

ISP_INLINE uint64_t eight_marks(const uint8_t *marks) { return vget_lane_u64(vreinterpret_u64_u8(vld1_u8(marks)), 0); }

#define TWIN_OF_find_unmarked find_unmarked_neon
KERNEL void find_unmarked_neon(uint8_1d marks, int32_2d spans, uint8_1d out)
{
    for (isp_index i = 0; i < spans.shape[0]; i++) {
        const int32_t end = spans.data[2 * i + 1];
        int32_t x = spans.data[2 * i];
        uint64_t marked = 0;
        for (; end - x > 8; x += 8) marked |= eight_marks(marks.data + x);
        out.data[i] = !(marked | eight_marks(marks.data + x) << (64 - 8 * (end - x)));
    }
}
