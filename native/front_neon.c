/* The front end's row kernels in NEON, for ARMv8.0. Contracts are in dsp.h. */
#include "dsp.h"

#if defined(__aarch64__)
#include "neon.h"

NEON_INLINE uint16x8_t alternate(uint16_t even, uint16_t odd)
{
    return vreinterpretq_u16_u32(vdupq_n_u32(even | (uint32_t)odd << 16));
}

/* `gather` puts a sample's high byte over the byte of low bits; `align` lifts its own low bits to
 * the top of that byte, and leaves the high byte alone. Returns the samples done. */
NEON_INLINE size_t unpack_csi2(const uint8_t *row, size_t width, int bits, uint8x16_t gather, int8x16_t align,
                               uint16_t *samples)
{
    const int16x8_t down = vdupq_n_s16((int16_t)(bits - 16));
    size_t x = 0;
    for (; x + 24 <= width; x += 16) /* the second load reads 6 bytes ahead at most */
        for (int half = 0; half < 2; half++, row += bits) {
            const uint8x16_t both = vshlq_u8(vqtbl1q_u8(vld1q_u8(row), gather), align);
            vst1q_u16(samples + x + 8 * half, vshlq_u16(vreinterpretq_u16_u8(both), down));
        }
    return x;
}

static void unpack(const uint8_t *row, size_t width, int packing, uint16_t *samples)
{
    size_t x = 0, bits = 8;
    if (packing == ISP_CSI2P10) {
        const uint8x16_t gather = {4, 0, 4, 1, 4, 2, 4, 3, 9, 5, 9, 6, 9, 7, 9, 8};
        const int8x16_t align = {6, 0, 4, 0, 2, 0, 0, 0, 6, 0, 4, 0, 2, 0, 0, 0};
        bits = 10;
        x = unpack_csi2(row, width, 10, gather, align, samples);
    } else if (packing == ISP_CSI2P12) {
        const uint8x16_t gather = {2, 0, 2, 1, 5, 3, 5, 4, 8, 6, 8, 7, 11, 9, 11, 10};
        const int8x16_t align = {4, 0, 0, 0, 4, 0, 0, 0, 4, 0, 0, 0, 4, 0, 0, 0};
        bits = 12;
        x = unpack_csi2(row, width, 12, gather, align, samples);
    } else {
        for (; x + 16 <= width; x += 16) {
            const uint8x16_t bytes = vld1q_u8(row + x);
            vst1q_u16(samples + x, vmovl_u8(vget_low_u8(bytes)));
            vst1q_u16(samples + x + 8, vmovl_high_u8(bytes));
        }
    }
    isp_unpack_scalar(row + x / 8 * bits, width - x, packing, samples + x);
}

static uint16_t offset(const uint16_t *samples, size_t width, const uint16_t white[2], const uint16_t black[2],
                       int justify, int16_t *pixels, uint32_t *below_black)
{
    const uint16x8_t whites = alternate(white[0], white[1]), blacks = alternate(black[0], black[1]);
    const uint16x8_t bias = vdupq_n_u16(ISP_RING_BIAS), zero = vdupq_n_u16(0);
    const int16x8_t shift = vdupq_n_s16((int16_t)justify);
    uint16x8_t peaks[2] = {zero, zero}, below[2] = {zero, zero};
    size_t x = 0;
    for (; x + 16 <= width; x += 16) {
        const uint16x8_t sample[2] = {vld1q_u16(samples + x), vld1q_u16(samples + x + 8)};
        for (int v = 0; v < 2; v++) {
            const uint16x8_t level = vshlq_u16(vminq_u16(sample[v], whites), shift);
            peaks[v] = vmaxq_u16(peaks[v], sample[v]);
            below[v] = vsubq_u16(below[v], vcltq_u16(level, blacks));
            vst1q_s16(pixels + x + 8 * v, vreinterpretq_s16_u16(veorq_u16(vqsubq_u16(level, blacks), bias)));
        }
    }
    *below_black += vaddlvq_u16(below[0]) + vaddlvq_u16(below[1]);
    const uint16_t peak = vmaxvq_u16(vmaxq_u16(peaks[0], peaks[1]));
    const uint16_t tail = isp_offset_scalar(samples + x, width - x, white, black, justify, pixels + x, below_black);
    return peak > tail ? peak : tail;
}

typedef struct {
    int16x8_t dead, high;
    uint16x8_t least_step, high_step;
} defect_levels;

/* A byte of ones for each of 8 pixels that is a suspect. */
NEON_INLINE uint64_t suspects_of_8(const int16_t *at, const defect_levels *levels)
{
    const int16x8_t left = vld1q_s16(at - 2), here = vld1q_s16(at), right = vld1q_s16(at + 2);
    const int16x8_t darkest = vminq_s16(vminq_s16(left, right), vminq_s16(vld1q_s16(at - 1), vld1q_s16(at + 1)));
    const int16x8_t far_left = vld1q_s16(at - 4), far_right = vld1q_s16(at + 4);
    const int16x8_t second = vmaxq_s16(vmaxq_s16(vminq_s16(left, right), vminq_s16(far_left, far_right)),
                                       vminq_s16(vmaxq_s16(left, right), vmaxq_s16(far_left, far_right)));
    const uint16x8_t rise = vreinterpretq_u16_s16(vabdq_s16(here, vminq_s16(second, here)));
    const uint16x8_t dip = vreinterpretq_u16_s16(vabdq_s16(vmaxq_s16(darkest, here), here));
    const uint16x8_t found = vorrq_u16(vandq_u16(vcgeq_s16(here, levels->high), vcgeq_u16(rise, levels->high_step)),
                                       vandq_u16(vcleq_s16(here, levels->dead), vcgeq_u16(dip, levels->least_step)));
    return vget_lane_u64(vreinterpret_u64_u8(vmovn_u16(found)), 0);
}

/* Whether none of 32 pixels is high or dead, as in most of a row. */
NEON_INLINE int are_plain(const int16_t *at, const defect_levels *levels)
{
    const int16x8_t a = vld1q_s16(at), b = vld1q_s16(at + 8), c = vld1q_s16(at + 16), d = vld1q_s16(at + 24);
    const int16x8_t top = vmaxq_s16(vmaxq_s16(a, b), vmaxq_s16(c, d));
    const int16x8_t bottom = vminq_s16(vminq_s16(a, b), vminq_s16(c, d));
    return !vmaxvq_u16(vorrq_u16(vcgeq_s16(top, levels->high), vcleq_s16(bottom, levels->dead)));
}

static size_t find_suspects(const int16_t *pixels, size_t start, size_t stop, const uint16_t limits[5],
                            int32_t *suspects)
{
    const defect_levels levels = {vdupq_n_s16((int16_t)(limits[ISP_DEAD] - ISP_RING_BIAS)),
                                  vdupq_n_s16((int16_t)(limits[ISP_HIGH] - ISP_RING_BIAS)),
                                  vdupq_n_u16(limits[ISP_LEAST_STEP]), vdupq_n_u16(limits[ISP_HIGH_STEP])};
    size_t x = start, count = 0;
    for (; x + 32 <= stop; x += 32) {
        if (are_plain(pixels + x, &levels)) continue;
        for (size_t first = x; first < x + 32; first += 8) {
            uint64_t found = suspects_of_8(pixels + first, &levels);
            for (size_t lane = first; found; found >>= 8, lane++)
                if (found & 1) suspects[count++] = (int32_t)lane;
        }
    }
    return count + isp_find_suspects_scalar(pixels, x, stop, limits, suspects + count);
}

/* `site` and `vectors` (of 8 pairs) are constants, so the accumulators stay in registers. */
NEON_INLINE void sum_block(const isp_rows *rows, const int16x4_t *weights, const int32x4_t unbias[3], size_t p,
                           int site, int vectors, uint32_t *const sums[3])
{
    int32x8 totals[2][3];
    for (int v = 0; v < vectors; v++)
        for (int k = 0; k < 3; k++) totals[v][k].low = totals[v][k].high = unbias[k];
    for (size_t i = 0; i < rows->count; i++)
        for (int v = 0; v < vectors; v++) {
            const int16x8x2_t pixels = vld2q_s16(rows->pixels[i] + 2 * p + 16 * v);
            ADD_PRODUCTS(totals[v][0], pixels.val[site], weights[i], 0);
            ADD_PRODUCTS(totals[v][1], pixels.val[!site], weights[i], 1);
            ADD_PRODUCTS(totals[v][2], pixels.val[!site], weights[i], 2);
        }
    for (int v = 0; v < vectors; v++)
        for (int k = 0; k < 3; k++) {
            vst1q_u32(sums[k] + p + 8 * v, vreinterpretq_u32_s32(totals[v][k].low));
            vst1q_u32(sums[k] + p + 8 * v + 4, vreinterpretq_u32_s32(totals[v][k].high));
        }
}

NEON_INLINE void sum_site(const isp_rows *rows, size_t pairs, int site, uint32_t *const sums[3])
{
    int16x4_t weights[ISP_MAX_ROWS];
    int32x4_t biases = vdupq_n_s32(0);
    for (size_t i = 0; i < rows->count; i++) {
        weights[i] = (int16x4_t){rows->weights[i][0], rows->weights[i][1], rows->weights[i][2], 0};
        biases = vmlsl_n_s16(biases, weights[i], -ISP_RING_BIAS);
    }
    const int32x4_t unbias[3] = {vdupq_laneq_s32(biases, 0), vdupq_laneq_s32(biases, 1), vdupq_laneq_s32(biases, 2)};
    uint32_t *const out[3] = {sums[0], sums[1], sums[2]};
    size_t p = 0;
    for (; p + 16 <= pairs; p += 16) sum_block(rows, weights, unbias, p, site, 2, out);
    if (p < pairs) sum_block(rows, weights, unbias, p, site, 1, out);
}

static void sum_rows(const isp_rows *rows, size_t pairs, uint32_t *const sums[3])
{
    if (rows->site)
        sum_site(rows, pairs, 1, sums);
    else
        sum_site(rows, pairs, 0, sums);
}

static void merge(uint32_t *const even[3], uint32_t *const odd[3], size_t pairs, uint32_t *quads)
{
    const uint32_t *e0 = even[0], *e1 = even[1], *e2 = even[2], *o0 = odd[0], *o1 = odd[1], *o2 = odd[2];
    for (size_t p = 0; p < pairs; p += 4) {
        const uint32x4x4_t quad = {{
            vld1q_u32(e0 + p),
            vaddq_u32(vld1q_u32(e1 + p), vaddq_u32(vld1q_u32(o2 + p - 1), vld1q_u32(o2 + p))),
            vld1q_u32(o0 + p),
            vaddq_u32(vld1q_u32(o1 + p), vaddq_u32(vld1q_u32(e2 + p), vld1q_u32(e2 + p + 1))),
        }};
        vst4q_u32(quads + 4 * p, quad);
    }
}

NEON_INLINE uint32x4_t low_words(uint64x2_t a, uint64x2_t b)
{
    return vuzp1q_u32(vreinterpretq_u32_u64(a), vreinterpretq_u32_u64(b));
}

static uint32_t reduce(const isp_front_plan *plan, const isp_scaling *scaling, int16_t *const out[3])
{
    const int64x2_t guard = vdupq_n_s64(-plan->guard), shift = vdupq_n_s64(-plan->rule.shift);
    const uint32x4_t highest = vdupq_n_u32((uint32_t)(plan->rule.highest + plan->lift));
    const uint16x4_t lift = vdup_n_u16((uint16_t)plan->lift);
    uint32x4_t scale[3];
    uint64x2_t bias[3];
    for (int c = 0; c < 3; c++) {
        scale[c] = vdupq_n_u32(scaling->scales[c]);
        bias[c] = vdupq_n_u64((uint64_t)scaling->biases[c]);
    }
    const uint32_t *const quads = plan->quads, *const weights = plan->pair_weights;
    const int32_t *starts = plan->pair_starts, length = 4 * plan->pair_taps, width = plan->out_width;
    int16_t *const planes[3] = {out[0], out[1], out[2]};
    uint32x4_t saturated = vdupq_n_u32(0);

    for (int32_t x = 0; x < width; x += 4, starts += 8) {
        uint64x2_t even[4], odd[4]; /* {chroma, green} of each column parity, for four pixels */
        for (int i = 0; i < 4; i++) even[i] = odd[i] = vdupq_n_u64(0);
        for (int32_t at = 0; at < length; at += 4)
            for (int i = 0; i < 4; i++) {
                const uint32x4_t quad = vld1q_u32(quads + starts[2 * i] + at);
                const uint32x4_t weight = vld1q_u32(weights + starts[2 * i + 1] + at);
                even[i] = vmlal_u32(even[i], vget_low_u32(quad), vget_low_u32(weight));
                odd[i] = vmlal_high_u32(odd[i], quad, weight);
            }
        uint64x2_t totals[3][2];
        for (int i = 0; i < 4; i += 2) {
            totals[0][i / 2] = vzip1q_u64(even[i], even[i + 1]);
            totals[1][i / 2] = vaddq_u64(vzip2q_u64(even[i], even[i + 1]), vzip2q_u64(odd[i], odd[i + 1]));
            totals[2][i / 2] = vzip1q_u64(odd[i], odd[i + 1]);
        }
        for (int c = 0; c < 3; c++) {
            const uint32x4_t cut = low_words(vshlq_u64(totals[c][0], guard), vshlq_u64(totals[c][1], guard));
            const uint64x2_t low = vmlal_u32(bias[c], vget_low_u32(cut), vget_low_u32(scale[c]));
            const uint64x2_t high = vmlal_high_u32(bias[c], cut, scale[c]);
            const uint32x4_t value = low_words(vshlq_u64(low, shift), vshlq_u64(high, shift));
            saturated = vsubq_u32(saturated, vcgtq_u32(value, highest));
            vst1_s16(planes[c] + x, vreinterpret_s16_u16(vsub_u16(vmovn_u32(vminq_u32(value, highest)), lift)));
        }
    }
    return vaddvq_u32(saturated);
}

static void mark(const int16_t *pixels, size_t width, const int16_t level[2], int16_t *marks)
{
    const int16x8_t levels = vreinterpretq_s16_u16(alternate((uint16_t)level[0], (uint16_t)level[1]));
    for (size_t first = 0; first < width; first += 16)
        for (size_t v = 0, x = first; v < 2; v++, x += 8) {
            const int16x8_t reached = vreinterpretq_s16_u16(vcgeq_s16(vld1q_s16(pixels + x), levels));
            vst1q_s16(marks + x, vorrq_s16(vld1q_s16(marks + x), reached));
        }
}

/* Eight marks, a byte each. */
NEON_INLINE uint64_t mark_bytes(const int16_t *marks)
{
    return vget_lane_u64(vreinterpret_u64_s8(vmovn_s16(vld1q_s16(marks))), 0);
}

static void validate(const int16_t *marks, const int32_t *spans, size_t count, uint8_t *valid)
{
    for (size_t i = 0; i < count; i++) {
        const int32_t end = spans[2 * i + 1];
        int32_t x = spans[2 * i];
        uint64_t marked = 0;
        for (; end - x > 8; x += 8) marked |= mark_bytes(marks + x);
        valid[i] = !(marked | mark_bytes(marks + x) << (64 - 8 * (end - x)));
    }
}

/* (a + b + c + d + 2) >> 2. */
NEON_INLINE uint16x8_t average4(uint16x8_t a, uint16x8_t b, uint16x8_t c, uint16x8_t d)
{
    const uint32x4_t low =
        vaddq_u32(vaddl_u16(vget_low_u16(a), vget_low_u16(b)), vaddl_u16(vget_low_u16(c), vget_low_u16(d)));
    return vrshrn_high_n_u32(vrshrn_n_u32(low, 2), vaddq_u32(vaddl_high_u16(a, b), vaddl_high_u16(c, d)), 2);
}

/* 16 pixels that start on a red or blue site. Loading by parity computes each average only where it is used. */
NEON_INLINE void demosaic_block(const uint16_t *above, const uint16_t *here, const uint16_t *below, int blue_row,
                                uint16_t *rgb)
{
    /* val[0] is the column before a site and val[1] the site; `next` is one pair on. */
    const uint16x8x2_t up = vld2q_u16(above - 1), row = vld2q_u16(here - 1), down = vld2q_u16(below - 1);
    const uint16x8x2_t next = vld2q_u16(here + 1);
    const uint16x8_t next_up = vld2q_u16(above + 1).val[0], next_down = vld2q_u16(below + 1).val[0];
    const uint16x8x2_t own = vzipq_u16(row.val[1], vrhaddq_u16(row.val[1], next.val[1]));
    const uint16x8x2_t green = vzipq_u16(average4(row.val[0], next.val[0], up.val[1], down.val[1]), next.val[0]);
    const uint16x8x2_t other =
        vzipq_u16(average4(up.val[0], next_up, down.val[0], next_down), vrhaddq_u16(next_up, next_down));
    for (int v = 0; v < 2; v++) {
        const uint16x8x3_t pixels = {
            {blue_row ? other.val[v] : own.val[v], green.val[v], blue_row ? own.val[v] : other.val[v]}};
        vst3q_u16(rgb + 24 * v, pixels);
    }
}

static void demosaic(const uint16_t *above, const uint16_t *here, const uint16_t *below, size_t width, int site,
                     int blue_row, uint16_t *rgb)
{
    const size_t first = site ? 1 : 2;
    if (width < first + 17) {
        isp_demosaic_span(above, here, below, width, site, blue_row, 0, width, rgb);
        return;
    }
    const size_t last = first + (width - 17 - first) / 2 * 2;
    isp_demosaic_span(above, here, below, width, site, blue_row, 0, first, rgb);
    for (size_t next = first; next < last + 16; next += 16) {
        const size_t x = next < last ? next : last; /* the last step overlaps the one before */
        if (blue_row)
            demosaic_block(above + x, here + x, below + x, 1, rgb + 3 * x);
        else
            demosaic_block(above + x, here + x, below + x, 0, rgb + 3 * x);
    }
    isp_demosaic_span(above, here, below, width, site, blue_row, last + 16, width, rgb);
}

void isp_front_init_neon(isp_dsp *dsp)
{
    dsp->unpack = unpack;
    dsp->offset = offset;
    dsp->find_suspects = find_suspects;
    dsp->sum_rows = sum_rows;
    dsp->merge = merge;
    dsp->reduce = reduce;
    dsp->mark = mark;
    dsp->validate = validate;
    dsp->demosaic = demosaic;
}
#endif
