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

typedef struct {
    uint16x8_t white, black, biased_black;
    int16x8_t justify;
} offset_levels;

ISP_INLINE uint16x8_t justified(uint16x8_t samples, const offset_levels *levels)
{
    return vshlq_u16(vminq_u16(samples, levels->white), levels->justify);
}

/* As if none lay above white or below black. */
ISP_INLINE int16x8_t offset_hopefully(uint16x8_t samples, const offset_levels *levels)
{
    return as_signed(vsubq_u16(vshlq_u16(samples, levels->justify), levels->biased_black));
}

/* Does so for `count` samples, and returns the lowest and the highest of each lane, which tell whether any did. */
ISP_INLINE uint16x8x2_t offset_run(const uint16_t *samples, isp_index count, const offset_levels *levels, int16_t *out)
{
    uint16x8_t lowest = vld1q_u16(samples), highest = lowest;
#pragma GCC unroll 16
    for (isp_index x = 0; x + 16 <= count; x += 16) {
        const uint16x8_t a = vld1q_u16(samples + x), b = vld1q_u16(samples + x + 8);
        lowest = vminq_u16(lowest, vminq_u16(a, b)), highest = vmaxq_u16(highest, vmaxq_u16(a, b));
        vst1q_s16(out + x, offset_hopefully(a, levels)), vst1q_s16(out + x + 8, offset_hopefully(b, levels));
    }
    if (count % 16) {
        const uint16x8_t last = vld1q_u16(samples + count - 8);
        lowest = vminq_u16(lowest, last), highest = vmaxq_u16(highest, last);
        vst1q_s16(out + count - 8, offset_hopefully(last, levels));
    }
    return (uint16x8x2_t){{lowest, highest}};
}

/* Returns how many lay below black. */
ISP_INLINE int offset_carefully(const uint16_t *samples, isp_index count, const offset_levels *levels, int16_t *out)
{
    uint16x8_t below = vdupq_n_u16(0);
    for (isp_index x = 0; x < count; x += 8) {
        const uint16x8_t level = justified(vld1q_u16(samples + x), levels);
        below = vsubq_u16(below, vcltq_u16(level, levels->black));
        vst1q_s16(out + x, as_signed(vsubq_u16(vmaxq_u16(level, levels->black), levels->biased_black)));
    }
    return vaddvq_u16(below);
}

#define TWIN_OF_offset_row offset_row_neon
KERNEL void offset_row_neon(uint16_1d samples, uint16_1d white, uint16_1d black, int64_t justify, int16_1d out,
                            int16_2d extremes, Progress *progress, FrameState *state)
{
    const isp_index width = samples.shape[0] / 8 * 8;
    const uint16x8_t blacks = alternate(black.data[0], black.data[1]);
    const offset_levels levels = {alternate(white.data[0], white.data[1]), blacks, veorq_u16(blacks, vdupq_n_u16(BIAS)),
                                  all_16(justify)};
    uint16x8_t peaks = vdupq_n_u16(0);
    int16_t *own = extremes.data;
    for (isp_index start = 0; start < width; start += STRETCH, own += 2) {
        const isp_index count = min_int64(width - start, STRETCH);
        const uint16x8x2_t ends = count == STRETCH /* which is unrolled in full */
                                      ? offset_run(samples.data + start, STRETCH, &levels, out.data + start)
                                      : offset_run(samples.data + start, count, &levels, out.data + start);
        const uint16x8_t peak = ends.val[1], top = justified(peak, &levels), bottom = justified(ends.val[0], &levels);
        peaks = vmaxq_u16(peaks, peak);
        own[0] = (int16_t)(vminvq_u16(vqsubq_u16(bottom, blacks)) - BIAS);
        own[1] = (int16_t)(vmaxvq_u16(vqsubq_u16(top, blacks)) - BIAS);
        if (has_any(vorrq_u16(vqsubq_u16(peak, levels.white), vqsubq_u16(blacks, bottom))))
            progress->below_black += offset_carefully(samples.data + start, count, &levels, out.data + start);
    }
    state->peak = max_int32(state->peak, vmaxvq_u16(peaks));
    if (width < samples.shape[0]) {
        int16_t rest[2], *const last = &AT2(extremes, width / STRETCH, 0);
        offset_row_plain(uint16_1d_from(samples, width), white, black, justify, int16_1d_from(out, width),
                         (int16_2d){rest, {1, 2}}, progress, state);
        last[0] = width % STRETCH ? min_int16(last[0], rest[0]) : rest[0];
        last[1] = width % STRETCH ? max_int16(last[1], rest[1]) : rest[1];
    }
}

typedef struct {
    uint16x8_t least_step;
    int16x8_t dead, high;
    uint16x8_t high_step;
} stuck_limits;

/* A byte of 1 for each of 8 pixels that is a suspect. Steps are unsigned, and above 0. */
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
    return bytes_of(found);
}

/* Whether any of 32 pixels is high, and well over one of the two of its colour on its left. */
ISP_INLINE bool may_have_hot(const int16_t *at, int16x8_t high, int16x8_t step)
{
    const int16x8x4_t here = vld1q_s16_x4(at);
    const int16x8_t top = vmaxq_s16(vmaxq_s16(here.val[0], here.val[1]), vmaxq_s16(here.val[2], here.val[3]));
    if (!has_any(vcgeq_s16(top, high))) return false;
    const int16x8x4_t left = vld1q_s16_x4(at - 2), far_left = vld1q_s16_x4(at - 4);
    uint16x8_t found = vdupq_n_u16(0);
    for (int v = 0; v < 4; v++) {
        const int16x8_t needed = vmaxq_s16(vqaddq_s16(vminq_s16(left.val[v], far_left.val[v]), step), high);
        found = vorrq_u16(found, vcgeq_s16(here.val[v], needed));
    }
    return has_any(found);
}

/* Whether any is dead, and well under the nearest of its colour on its left. */
ISP_INLINE bool may_have_dead(const int16_t *at, int16x8_t dead, int16x8_t step)
{
    const int16x8x4_t here = vld1q_s16_x4(at);
    const int16x8_t bottom = vminq_s16(vminq_s16(here.val[0], here.val[1]), vminq_s16(here.val[2], here.val[3]));
    if (!has_any(vcleq_s16(bottom, dead))) return false;
    const int16x8x4_t left = vld1q_s16_x4(at - 2);
    uint16x8_t found = vdupq_n_u16(0);
    for (int v = 0; v < 4; v++)
        found = vorrq_u16(found, vcleq_s16(here.val[v], vminq_s16(vqsubq_s16(left.val[v], step), dead)));
    return has_any(found);
}

#define TWIN_OF_find_stuck find_stuck_neon
KERNEL int64_t find_stuck_neon(int16_1d here, int64_t width, int16_2d extremes, int32_1d limits, uint8_1d marks,
                               int32_1d suspects, int64_t count)
{
    const int32_t least_step = limits.data[LEAST_STEP_LIMIT], high_step = limits.data[HIGH_STEP_LIMIT];
    const stuck_limits lanes = {as_unsigned(all_16(least_step)), all_16(limits.data[DEAD_LIMIT]),
                                all_16(limits.data[HIGH_LIMIT]), as_unsigned(all_16(high_step))};
    const int16x8_t dip = all_16(min_int32(least_step, INT16_MAX)), rise = all_16(min_int32(high_step, INT16_MAX));
    (void)marks;
    for (isp_index stretch = 0; stretch < extremes.shape[0]; stretch++) {
        const bool has_dead = AT2(extremes, stretch, 0) <= limits.data[DEAD_LIMIT];
        const bool has_high = AT2(extremes, stretch, 1) >= limits.data[HIGH_LIMIT];
        const isp_index stop = has_dead || has_high ? stop_of(stretch, width) : 0;
        for (const int16_t *at = here.data + start_of(stretch); at < here.data + stop; at += 32) {
            if (!(has_high && may_have_hot(at, lanes.high, rise)) && !(has_dead && may_have_dead(at, lanes.dead, dip)))
                continue;
            for (isp_index v = 0, first = at - here.data; v < 4; v++, first += 8)
                for (uint64_t found = suspects_of_8(at + 8 * v, &lanes); found; found &= found - 1) {
                    const isp_index x = first + __builtin_ctzll(found) / 8;
                    if (x < stop) suspects.data[count++] = (int32_t)x;
                }
        }
    }
    return count;
}

/* Adds `count` rows to `unbias`, or without that to the sums so far. `count` and `site` are constants. */
ISP_INLINE void add_rows(int16_2d ring, const int16_t *taps, isp_index pitch, int count, int site,
                         const int32x4_t *unbias, isp_index pairs, int32_t *const sums[3])
{
    const int16_t *rows[5]; /* of four, GCC 12 may make one wide register, and then fail */
    int16x4_t weights[4];
    int32_t *out[3] = {sums[0], sums[1], sums[2]};
    for (int i = 0; i < count; i++) {
        rows[i] = &AT2(ring, taps[3 * pitch + i], 0);
        weights[i] = (int16x4_t){taps[i], taps[pitch + i], taps[2 * pitch + i], 0};
    }
    for (isp_index steps = (pairs + 7) / 8; steps; steps--) {
        int32x8 totals[3];
        for (int k = 0; k < 3; k++)
            totals[k] = unbias ? (int32x8){unbias[k], unbias[k]} : (int32x8){vld1q_s32(out[k]), vld1q_s32(out[k] + 4)};
        for (int i = 0; i < count; rows[i++] += 16) {
            const int16x8x2_t pixels = vld2q_s16(rows[i]);
            ADD_PRODUCTS(totals[0], pixels.val[site], weights[i], 0);
            ADD_PRODUCTS(totals[1], pixels.val[!site], weights[i], 1);
            ADD_PRODUCTS(totals[2], pixels.val[!site], weights[i], 2);
        }
        for (int k = 0; k < 3; out[k++] += 8) vst1q_s32(out[k], totals[k].low), vst1q_s32(out[k] + 4, totals[k].high);
    }
}

ISP_INLINE void sum_rows_of_site(int16_2d ring, int16_2d taps, isp_index count, int site, isp_index pairs,
                                 uint32_3d sums)
{
    int32_t *const out[3] = {(int32_t *)&AT3(sums, site, CHROMA, LEAD), (int32_t *)&AT3(sums, !site, GREEN, LEAD),
                             (int32_t *)&AT3(sums, !site, BESIDE, LEAD)};
    const isp_index pitch = taps.shape[1];
    int32x4_t unbias[3];
    for (int k = 0; k < 3; k++) {
        int64_t weight = 0;
        for (isp_index tap = 0; tap < count; tap++) weight += AT2(taps, k, tap);
        unbias[k] = all_32(weight * BIAS);
    }
    /* An odd number of rows has been made even by one with no weight. */
    const isp_index rows = count - !AT2(taps, GREEN, count - 1), first = (rows - 1) % 4 + 1;
    if (first == 1) add_rows(ring, taps.data, pitch, 1, site, unbias, pairs, out);
    if (first == 2) add_rows(ring, taps.data, pitch, 2, site, unbias, pairs, out);
    if (first == 3) add_rows(ring, taps.data, pitch, 3, site, unbias, pairs, out);
    if (first == 4) add_rows(ring, taps.data, pitch, 4, site, unbias, pairs, out);
    for (isp_index tap = first; tap < rows; tap += 4) add_rows(ring, taps.data + tap, pitch, 4, site, NULL, pairs, out);
}

#define TWIN_OF_sum_rows sum_rows_neon
KERNEL void sum_rows_neon(int16_2d ring, int16_2d taps, int64_t count, int64_t site, int64_t pairs, uint8_1d coming,
                          uint32_3d sums)
{
    (void)coming;
    if (site)
        sum_rows_of_site(ring, taps, count, 1, pairs, sums);
    else
        sum_rows_of_site(ring, taps, count, 0, pairs, sums);
}

enum { STREAMS = 4 }; /* the sums that go across: even chroma, even green, odd chroma, odd green */

/* Where each of four outputs starts in the chroma of the even and of the odd columns. Green lies `pitch` further. */
typedef struct {
    const uint32_t *chroma[4][2];
    isp_index pitch;
} four_starts;

ISP_INLINE uint32x4_t window_of(const four_starts *starts, int output, int stream, isp_index window)
{
    return vld1q_u32(starts->chroma[output][stream / 2] + (stream % 2 * starts->pitch + WINDOW * window));
}

/* Their totals of even chroma, green and odd chroma, where they fit 32 bits. */
ISP_INLINE void narrow_totals(const four_starts *starts, const uint32_t *weights, isp_index windows, uint32x4_t out[3])
{
    for (isp_index window = 0; window < windows; window++, weights += STREAMS * GROUP * WINDOW) {
        uint32x4_t products[3][4];
        for (int s = 0; s < STREAMS; s++) {
            const uint32x4x4_t own = vld1q_u32_x4(weights + s * GROUP * WINDOW);
            for (int i = 0; i < 4; i++) {
                const uint32x4_t values = window_of(starts, i, s, window);
                if (s == 3)
                    products[1][i] = vmlaq_u32(products[1][i], values, own.val[i]);
                else
                    products[s][i] = vmulq_u32(values, own.val[i]);
            }
            IN_THIS_ORDER();
        }
        for (int k = 0; k < 3; k++) {
            const uint32x4_t *const four = products[k];
            const uint32x4_t sums = vpaddq_u32(vpaddq_u32(four[0], four[1]), vpaddq_u32(four[2], four[3]));
            out[k] = window ? vaddq_u32(out[k], sums) : sums;
        }
    }
}

/* The same in 64 bits, and then without their guard bits. */
ISP_INLINE void wide_totals(const four_starts *starts, const uint32_t *weights, isp_index windows, int64_t guard,
                            uint32x4_t out[3])
{
    uint64x2_t sums[3][4] = {{{0}}};
    for (isp_index window = 0; window < windows; window++, weights += STREAMS * GROUP * WINDOW)
        for (int s = 0; s < STREAMS; s++) {
            const uint32x4x4_t own = vld1q_u32_x4(weights + s * GROUP * WINDOW);
            for (int i = 0; i < 4; i++) {
                const uint32x4_t values = window_of(starts, i, s, window);
                uint64x2_t *const sum = &sums[s == 3 ? 1 : s][i];
                *sum = vmlal_u32(*sum, vget_low_u32(values), vget_low_u32(own.val[i]));
                *sum = vmlal_high_u32(*sum, values, own.val[i]);
            }
            IN_THIS_ORDER();
        }
    for (int k = 0; k < 3; k++) {
        const uint64x2_t first = vshlq_u64(vpaddq_u64(sums[k][0], sums[k][1]), vdupq_n_s64(-guard));
        const uint64x2_t second = vshlq_u64(vpaddq_u64(sums[k][2], sums[k][3]), vdupq_n_s64(-guard));
        out[k] = vuzp1q_u32(vreinterpretq_u32_u64(first), vreinterpretq_u32_u64(second));
    }
}

ISP_INLINE int64_t sum_columns_with(uint32_3d sums, Columns columns, int64_1d scales, int64_1d offsets, Rule rule,
                                    int16_3d view, int64_t out_y, isp_index windows, bool has_guard)
{
    const int32x4_t shift = all_32(32 - rule.right), highest = all_32(rule.highest);
    uint32x4_t scale[3], saturated = vdupq_n_u32(0);
    uint64x2_t bias[3];
    int16_t *out[3];
    for (int k = 0; k < 3; k++) {
        const isp_index c = columns.even_channel ? 2 - k : k;
        scale[k] = vdupq_n_u32((uint32_t)scales.data[c]);
        bias[k] = vdupq_n_u64((uint64_t)(rule.bias - offsets.data[c]));
        out[k] = &AT3(view, c, out_y, 0);
    }
    for (size_t x = 0; x < (size_t)columns.starts.shape[0]; x += 4) {
        four_starts starts = {.pitch = sums.shape[2]};
        for (int i = 0; i < 8; i++) {
            starts.chroma[i / 2][i % 2] = &AT3(sums, i % 2, CHROMA, 0) + columns.starts.data[2 * x + (size_t)i];
            __asm__("" : "+r"(starts.chroma[i / 2][i % 2])); /* or GCC makes each address anew */
        }
        const isp_index block = columns.blocks.data[x / GROUP] * windows * STREAMS * GROUP;
        const uint32_t *const weights = columns.weights.data + ((size_t)block + x % GROUP) * WINDOW;
        uint32x4_t totals[3] = {{0}};
        if (has_guard)
            wide_totals(&starts, weights, windows, columns.guard, totals);
        else
            narrow_totals(&starts, weights, windows, totals);
        for (int k = 0; k < 3; k++) {
            const uint32x2_t low = vaddhn_u64(vmull_u32(vget_low_u32(totals[k]), vget_low_u32(scale[k])), bias[k]);
            const uint32x4_t tops = vaddhn_high_u64(low, vmull_high_u32(totals[k], scale[k]), bias[k]);
            const int32x4_t value = vshlq_s32(vreinterpretq_s32_u32(tops), shift);
            saturated = vsubq_u32(saturated, vcgtq_s32(value, highest));
            vst1_s16(out[k] + x, vmovn_s32(vminq_s32(value, highest))); /* no pedestal reaches the lowest code */
        }
    }
    return vaddvq_u32(saturated);
}

#define TWIN_OF_sum_columns sum_columns_neon
KERNEL int64_t sum_columns_neon(uint32_3d sums, Columns columns, int64_1d scales, int64_1d offsets, Rule rule,
                                uint8_1d coming, int16_3d view, int64_t out_y)
{
    const isp_index windows = columns.weights.shape[1];
    if (!is_usual(rule) || rule.right < 32)
        return sum_columns_plain(sums, columns, scales, offsets, rule, coming, view, out_y);
    if (columns.guard) return sum_columns_with(sums, columns, scales, offsets, rule, view, out_y, windows, true);
    if (windows == 1) return sum_columns_with(sums, columns, scales, offsets, rule, view, out_y, 1, false);
    return sum_columns_with(sums, columns, scales, offsets, rule, view, out_y, windows, false);
}

#define TWIN_OF_find_unmarked find_unmarked_neon
KERNEL void find_unmarked_neon(uint8_1d marks, int32_2d spans, uint8_1d out)
{
    for (isp_index i = 0; i < spans.shape[0]; i++) {
        const int32_t end = spans.data[2 * i + 1];
        int32_t x = spans.data[2 * i];
        uint64_t marked = 0;
        for (; end - x > 8; x += 8) marked |= eight_bytes(marks.data + x);
        out.data[i] = !(marked | eight_bytes(marks.data + x) << (64 - 8 * (end - x)));
    }
}
