/* The front end's row kernels in AVX2. Contracts are in dsp.h. */
#include "dsp.h"

#if defined(__x86_64__)
#include "avx2.h"

AVX2_INLINE __m256i alternate(uint16_t even, uint16_t odd)
{
    return _mm256_set1_epi32((int32_t)(even | (uint32_t)odd << 16));
}

AVX2_INLINE __m256i both_halves(__m128i half) { return _mm256_broadcastsi128_si256(half); }

/* `gather` puts a sample's high byte over the byte of low bits; `align` lifts its own low bits to
 * the top of that byte. Returns the samples done. */
AVX2_INLINE size_t unpack_csi2(const uint8_t *row, size_t width, int bits, __m128i gather, __m128i align,
                               uint16_t *samples)
{
    const __m256i low_byte = _mm256_set1_epi16(0xFF);
    size_t x = 0;
    for (; x + 24 <= width; x += 16, row += 2 * bits) { /* the second load reads 6 bytes ahead at most */
        const __m256i bytes = _mm256_set_m128i(load_half(row + bits), load_half(row));
        const __m256i both = _mm256_shuffle_epi8(bytes, both_halves(gather));
        const __m256i low = _mm256_mullo_epi16(both, both_halves(align));
        store(samples + x, _mm256_srli_epi16(_mm256_blendv_epi8(both, low, low_byte), 16 - bits));
    }
    return x;
}

AVX2 static void unpack(const uint8_t *row, size_t width, int packing, uint16_t *samples)
{
    size_t x = 0, bits = 8;
    if (packing == ISP_CSI2P10) {
        bits = 10;
        x = unpack_csi2(row, width, 10, _mm_setr_epi8(4, 0, 4, 1, 4, 2, 4, 3, 9, 5, 9, 6, 9, 7, 9, 8),
                        _mm_setr_epi16(64, 16, 4, 1, 64, 16, 4, 1), samples);
    } else if (packing == ISP_CSI2P12) {
        bits = 12;
        x = unpack_csi2(row, width, 12, _mm_setr_epi8(2, 0, 2, 1, 5, 3, 5, 4, 8, 6, 8, 7, 11, 9, 11, 10),
                        _mm_setr_epi16(16, 1, 16, 1, 16, 1, 16, 1), samples);
    } else {
        for (; x + 16 <= width; x += 16) store(samples + x, _mm256_cvtepu8_epi16(load_half(row + x)));
    }
    isp_unpack_scalar(row + x / 8 * bits, width - x, packing, samples + x);
}

AVX2 static uint16_t offset(const uint16_t *samples, size_t width, const uint16_t white[2],
                            const uint16_t black[2], int justify, int16_t *pixels, uint32_t *below_black)
{
    const __m256i whites = alternate(white[0], white[1]), blacks = alternate(black[0], black[1]);
    const __m256i biased = _mm256_xor_si256(blacks, _mm256_set1_epi16(-ISP_RING_BIAS));
    const __m256i scale = _mm256_set1_epi16((int16_t)(1 << justify));
    __m256i peaks = _mm256_setzero_si256(), kept = peaks;
    size_t x = 0;
    for (; x + 16 <= width; x += 16) {
        prefetch_ahead(samples + x, 2048);
        const __m256i sample = load(samples + x);
        const __m256i level = _mm256_mullo_epi16(_mm256_min_epu16(sample, whites), scale);
        const __m256i floored = _mm256_max_epu16(level, blacks);
        peaks = _mm256_max_epu16(peaks, sample);
        kept = _mm256_sub_epi16(kept, _mm256_cmpeq_epi16(floored, level));
        store(pixels + x, _mm256_sub_epi16(floored, biased));
    }
    *below_black += (uint32_t)x - (uint32_t)sum_lanes(_mm256_madd_epi16(kept, _mm256_set1_epi16(1)));
    const __m128i half = _mm_max_epu16(_mm256_castsi256_si128(peaks), _mm256_extracti128_si256(peaks, 1));
    const uint16_t peak = (uint16_t)~_mm_cvtsi128_si32(_mm_minpos_epu16(_mm_xor_si128(half, _mm_set1_epi8(-1))));
    const uint16_t tail = isp_offset_scalar(samples + x, width - x, white, black, justify, pixels + x, below_black);
    return peak > tail ? peak : tail;
}

AVX2_INLINE int extremes(const int16_t *at, defect_levels levels)
{
    __m256i top = load(at), bottom = top;
    for (int x = 16; x < SEARCH_STRETCH; x += 16) {
        top = _mm256_max_epi16(top, load(at + x));
        bottom = _mm256_min_epi16(bottom, load(at + x));
    }
    return ANY_HIGH * (_mm256_movemask_epi8(_mm256_cmpgt_epi16(_mm256_set1_epi16(levels.high), top)) != -1) |
           ANY_DEAD * (_mm256_movemask_epi8(_mm256_cmpgt_epi16(bottom, _mm256_set1_epi16(levels.dead))) != -1);
}

/* All ones for each of 16 pixels that is a suspect. Steps are unsigned. */
AVX2_INLINE __m256i suspect_lanes(const int16_t *at, defect_levels levels, int kinds)
{
    const __m256i left = load(at - 2), here = load(at), right = load(at + 2);
    const __m256i darkest = _mm256_min_epi16(_mm256_min_epi16(left, right), _mm256_min_epi16(load(at - 1), load(at + 1)));
    const __m256i far_left = load(at - 4), far_right = load(at + 4);
    const __m256i second = _mm256_max_epi16( /* the second brightest of the four */
        _mm256_max_epi16(_mm256_min_epi16(left, right), _mm256_min_epi16(far_left, far_right)),
        _mm256_min_epi16(_mm256_max_epi16(left, right), _mm256_max_epi16(far_left, far_right)));
    const __m256i rise = _mm256_sub_epi16(here, _mm256_min_epi16(second, here));
    const __m256i dip = _mm256_sub_epi16(_mm256_max_epi16(darkest, here), here);
    const __m256i not_hot = _mm256_or_si256(_mm256_subs_epu16(_mm256_set1_epi16((int16_t)levels.high_step), rise),
                                            _mm256_cmpgt_epi16(_mm256_set1_epi16(levels.high), here));
    const __m256i not_dead = _mm256_or_si256(_mm256_subs_epu16(_mm256_set1_epi16((int16_t)levels.least_step), dip),
                                             _mm256_cmpgt_epi16(here, _mm256_set1_epi16(levels.dead)));
    const __m256i neither = kinds == ANY_HIGH ? not_hot : kinds == ANY_DEAD ? not_dead : _mm256_min_epu16(not_hot, not_dead);
    return _mm256_cmpeq_epi16(neither, _mm256_setzero_si256());
}

AVX2_INLINE uint32_t suspects_in(const int16_t *at, defect_levels levels, int kinds)
{
    const __m256i bytes = _mm256_packs_epi16(suspect_lanes(at, levels, kinds), suspect_lanes(at + 16, levels, kinds));
    return (uint32_t)_mm256_movemask_epi8(_mm256_permute4x64_epi64(bytes, 0xD8));
}

AVX2 static size_t find_suspects(const int16_t *pixels, size_t start, size_t stop, const uint16_t limits[5],
                                 int32_t *suspects)
{
    return search_row(extremes, suspects_in, pixels, start, stop, limits, suspects);
}

/* `vectors` is a constant, so the accumulators stay in registers. */
AVX2_INLINE void sum_block(const isp_rows *rows, const isp_pair_weights *weights, size_t p,
                           int vectors, uint32_t *const sums[3])
{
    __m256i totals[3][3];
    for (int v = 0; v < vectors; v++)
        for (int k = 0; k < 3; k++) totals[v][k] = _mm256_set1_epi32((int32_t)weights->unbias[k]);
    for (size_t i = 0; i < rows->count; i++)
        for (int v = 0; v < vectors; v++) {
            const __m256i pixels = load(rows->pixels[i] + 2 * p + 16 * v);
            for (int k = 0; k < 3; k++)
                totals[v][k] =
                    _mm256_add_epi32(totals[v][k], _mm256_madd_epi16(pixels, _mm256_set1_epi32(weights->of_row[i][k])));
        }
    for (int v = 0; v < vectors; v++)
        for (int k = 0; k < 3; k++) store(sums[k] + p + 8 * v, totals[v][k]);
}

AVX2 static void sum_rows(const isp_rows *rows, size_t pairs, uint32_t *const sums[3])
{
    isp_pair_weights weights;
    uint32_t *const out[3] = {sums[0], sums[1], sums[2]};
    pair_weights(rows, &weights);
    size_t p = 0;
    for (; p + 24 <= pairs; p += 24) sum_block(rows, &weights, p, 3, out);
    for (; p < pairs; p += 8) sum_block(rows, &weights, p, 1, out);
}

AVX2 static void merge(uint32_t *const even[3], uint32_t *const odd[3], size_t pairs, uint32_t *quads)
{
    const uint32_t *e0 = even[0], *e1 = even[1], *e2 = even[2], *o0 = odd[0], *o1 = odd[1], *o2 = odd[2];
    for (size_t p = 0; p < pairs; p += 8, quads += 32) {
        const __m256i a = load(e0 + p), c = load(o0 + p);
        const __m256i b = _mm256_add_epi32(load(e1 + p), _mm256_add_epi32(load(o2 + p - 1), load(o2 + p)));
        const __m256i d = _mm256_add_epi32(load(o1 + p), _mm256_add_epi32(load(e2 + p), load(e2 + p + 1)));
        const __m256i ab0 = _mm256_unpacklo_epi32(a, b), ab1 = _mm256_unpackhi_epi32(a, b);
        const __m256i cd0 = _mm256_unpacklo_epi32(c, d), cd1 = _mm256_unpackhi_epi32(c, d);
        const __m256i q04 = _mm256_unpacklo_epi64(ab0, cd0), q15 = _mm256_unpackhi_epi64(ab0, cd0);
        const __m256i q26 = _mm256_unpacklo_epi64(ab1, cd1), q37 = _mm256_unpackhi_epi64(ab1, cd1);
        store(quads, _mm256_permute2x128_si256(q04, q15, 0x20));
        store(quads + 8, _mm256_permute2x128_si256(q26, q37, 0x20));
        store(quads + 16, _mm256_permute2x128_si256(q04, q15, 0x31));
        store(quads + 24, _mm256_permute2x128_si256(q26, q37, 0x31));
    }
}

/* {a.low + a.high, b.low + b.high} in 64-bit lanes. */
AVX2_INLINE __m256i fold(__m256i a, __m256i b)
{
    return _mm256_add_epi64(_mm256_blend_epi32(a, b, 0xF0), _mm256_permute2x128_si256(a, b, 0x21));
}

AVX2_INLINE void broadcast(const isp_scaling *scaling, __m256i scale[3], __m256i bias[3])
{
    for (int c = 0; c < 3; c++) {
        scale[c] = _mm256_set1_epi64x(scaling->scales[c]);
        bias[c] = _mm256_set1_epi64x(scaling->biases[c]);
    }
}

AVX2_INLINE uint32_t reduce_taps(const isp_front_plan *plan, const isp_scaling *scaling, int16_t *const out[3],
                                 int32_t taps)
{
    const __m256i guard = _mm256_set1_epi64x(plan->guard), shift = _mm256_set1_epi64x(plan->rule.shift);
    const __m256i lift = _mm256_set1_epi16((int16_t)plan->lift);
    const __m256i highest = _mm256_set1_epi16((int16_t)(plan->rule.highest + plan->lift));
    const __m256i by_channel = both_halves(_mm_setr_epi8(0, 1, 8, 9, 2, 3, 10, 11, 4, 5, 12, 13, 6, 7, 14, 15));
    __m256i scale[3], bias[3];
    broadcast(scaling, scale, bias);
    const uint32_t *const quads = plan->quads, *const weights = plan->pair_weights;
    const int32_t *starts = plan->pair_starts, length = 4 * taps, width = plan->out_width;
    int16_t *const out0 = out[0], *const out1 = out[1], *const out2 = out[2];
    uint32_t kept_bytes = 0;

    for (int32_t x = 0; x < width; x += 4, starts += 8) {
        __m256i chroma[4], green[4];
        for (int i = 0; i < 4; i++) chroma[i] = green[i] = _mm256_setzero_si256();
        for (int32_t at = 0; at < length; at += 8)
            for (int i = 0; i < 4; i++) {
                const __m256i quad = load(quads + starts[2 * i] + at), weight = load(weights + starts[2 * i + 1] + at);
                chroma[i] = _mm256_add_epi64(chroma[i], _mm256_mul_epu32(quad, weight));
                green[i] = _mm256_add_epi64(
                    green[i], _mm256_mul_epu32(_mm256_shuffle_epi32(quad, 0xB1), _mm256_shuffle_epi32(weight, 0xB1)));
            }
        const __m256i c02 = fold(chroma[0], chroma[2]), c13 = fold(chroma[1], chroma[3]);
        const __m256i g02 = fold(green[0], green[2]), g13 = fold(green[1], green[3]);
        const __m256i totals[3] = {_mm256_unpacklo_epi64(c02, c13),
                                   _mm256_add_epi64(_mm256_unpacklo_epi64(g02, g13), _mm256_unpackhi_epi64(g02, g13)),
                                   _mm256_unpackhi_epi64(c02, c13)};
        __m256i packed = _mm256_setzero_si256();
        for (int c = 0; c < 3; c++) {
            const __m256i product = _mm256_mul_epu32(_mm256_srlv_epi64(totals[c], guard), scale[c]);
            const __m256i value = _mm256_srlv_epi64(_mm256_add_epi64(product, bias[c]), shift);
            packed = _mm256_or_si256(packed, _mm256_slli_epi64(value, 16 * c));
        }
        const __m256i held = _mm256_min_epu16(packed, highest);
        kept_bytes += (uint32_t)__builtin_popcount((unsigned)_mm256_movemask_epi8(_mm256_cmpeq_epi16(held, packed)));
        const __m256i planar = _mm256_permutevar8x32_epi32(_mm256_shuffle_epi8(_mm256_sub_epi16(held, lift), by_channel),
                                                           _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
        const __m128i low = _mm256_castsi256_si128(planar);
        _mm_storel_epi64((__m128i *)(void *)(out0 + x), low);
        _mm_storel_epi64((__m128i *)(void *)(out1 + x), _mm_unpackhi_epi64(low, low));
        _mm_storel_epi64((__m128i *)(void *)(out2 + x), _mm256_extracti128_si256(planar, 1));
    }
    return 4 * (uint32_t)width - kept_bytes / 2; /* the fourth lane of each pixel is 0, and always kept */
}

/* The same when totals fit 31 bits, as they do for the usual sensor modes: twice the lanes. */
AVX2_INLINE uint32_t reduce_taps_narrow(const isp_front_plan *plan, const isp_scaling *scaling,
                                        int16_t *const out[3], int32_t taps)
{
    const __m256i shift = _mm256_set1_epi64x(plan->rule.shift), lift = _mm256_set1_epi32(plan->lift);
    const __m256i highest = _mm256_set1_epi32(plan->rule.highest + plan->lift);
    __m256i scale[3], bias[3];
    broadcast(scaling, scale, bias);
    const uint32_t *const quads = plan->quads, *const weights = plan->pair_weights;
    const int32_t *starts = plan->pair_starts, width = plan->out_width;
    int16_t *const planes[3] = {out[0], out[1], out[2]};
    __m256i saturated = _mm256_setzero_si256();

    for (int32_t x = 0; x < width; x += 8, starts += 16) {
        __m256i pixels[4]; /* the quads of pixels i and i + 4 */
        for (int i = 0; i < 4; i++) {
            __m256i sums[2] = {_mm256_setzero_si256(), _mm256_setzero_si256()};
            for (int half = 0; half < 2; half++) {
                const int32_t *start = starts + 2 * i + 8 * half;
                const uint32_t *quad = quads + start[0], *weight = weights + start[1];
                for (int32_t at = 0; at < 4 * taps; at += 8)
                    sums[half] = _mm256_add_epi32(sums[half], _mm256_mullo_epi32(load(quad + at), load(weight + at)));
            }
            pixels[i] = _mm256_add_epi32(_mm256_blend_epi32(sums[0], sums[1], 0xF0),
                                         _mm256_permute2x128_si256(sums[0], sums[1], 0x21));
        }
        const __m256i even01 = _mm256_unpacklo_epi32(pixels[0], pixels[1]);
        const __m256i even23 = _mm256_unpacklo_epi32(pixels[2], pixels[3]);
        const __m256i odd01 = _mm256_unpackhi_epi32(pixels[0], pixels[1]);
        const __m256i odd23 = _mm256_unpackhi_epi32(pixels[2], pixels[3]);
        const __m256i totals[3] = {
            _mm256_unpacklo_epi64(even01, even23),
            _mm256_add_epi32(_mm256_unpackhi_epi64(even01, even23), _mm256_unpackhi_epi64(odd01, odd23)),
            _mm256_unpacklo_epi64(odd01, odd23)};
        for (int c = 0; c < 3; c++) {
            const __m256i low = _mm256_add_epi64(_mm256_mul_epu32(totals[c], scale[c]), bias[c]);
            const __m256i high = _mm256_add_epi64(_mm256_mul_epu32(_mm256_srli_epi64(totals[c], 32), scale[c]), bias[c]);
            const __m256i value =
                _mm256_or_si256(_mm256_srlv_epi64(low, shift), _mm256_slli_epi64(_mm256_srlv_epi64(high, shift), 32));
            const __m256i held = _mm256_sub_epi32(_mm256_min_epi32(value, highest), lift);
            saturated = _mm256_sub_epi32(saturated, _mm256_cmpgt_epi32(value, highest));
            _mm_storeu_si128((__m128i *)(void *)(planes[c] + x),
                             _mm_packs_epi32(_mm256_castsi256_si128(held), _mm256_extracti128_si256(held, 1)));
        }
    }
    return (uint32_t)sum_lanes(saturated);
}

AVX2_INLINE uint32_t reduce_either(const isp_front_plan *plan, const isp_scaling *scaling, int16_t *const out[3],
                                   int32_t taps)
{
    const int narrow = plan->guard == 0 && plan->out_width % 8 == 0;
    return narrow ? reduce_taps_narrow(plan, scaling, out, taps) : reduce_taps(plan, scaling, out, taps);
}

/* A constant count unrolls the loop over taps. These cover frames up to about 4100 columns. */
AVX2 uint32_t isp_reduce_avx2(const isp_front_plan *plan, const isp_scaling *scaling, int16_t *const out[3])
{
    switch (plan->pair_taps) {
    case 4: return reduce_either(plan, scaling, out, 4);
    case 6: return reduce_either(plan, scaling, out, 6);
    case 8: return reduce_either(plan, scaling, out, 8);
    default: return reduce_either(plan, scaling, out, plan->pair_taps);
    }
}

AVX2 static void mark(const int16_t *pixels, size_t width, const int16_t level[2], int16_t *marks)
{
    const __m256i levels = alternate((uint16_t)level[0], (uint16_t)level[1]);
    for (size_t x = 0; x < width; x += 16) {
        const __m256i reached = _mm256_cmpeq_epi16(_mm256_min_epi16(load(pixels + x), levels), levels);
        store(marks + x, _mm256_or_si256(load(marks + x), reached));
    }
}

AVX2 static void validate(const int16_t *marks, const int32_t *spans, size_t count, uint8_t *valid)
{
    for (size_t i = 0; i < count; i++) {
        int32_t x = spans[2 * i];
        uint32_t marked = 0;
        for (; spans[2 * i + 1] - x > 16; x += 16) marked |= (uint32_t)_mm256_movemask_epi8(load(marks + x));
        marked |= (uint32_t)_mm256_movemask_epi8(load(marks + x)) << (32 - 2 * (spans[2 * i + 1] - x));
        valid[i] = !marked;
    }
}

/* (a + b + c + d + 2) >> 2 in 16 bits: averaging twice rounds up twice, which the last term undoes. */
AVX2_INLINE __m256i average4(__m256i a, __m256i b, __m256i c, __m256i d)
{
    const __m256i s = _mm256_avg_epu16(a, b), t = _mm256_avg_epu16(c, d);
    const __m256i inexact = _mm256_or_si256(_mm256_xor_si256(a, b), _mm256_xor_si256(c, d));
    const __m256i excess = _mm256_and_si256(_mm256_and_si256(inexact, _mm256_xor_si256(s, t)), _mm256_set1_epi16(1));
    return _mm256_sub_epi16(_mm256_avg_epu16(s, t), excess);
}

AVX2_INLINE void store_rgb(uint16_t *rgb, __m256i r, __m256i g, __m256i b)
{
    /* Each channel is put where its samples fall in the three output vectors, then blended. */
    r = _mm256_shuffle_epi8(r, both_halves(_mm_setr_epi8(0, 1, 6, 7, 12, 13, 2, 3, 8, 9, 14, 15, 4, 5, 10, 11)));
    g = _mm256_shuffle_epi8(g, both_halves(_mm_setr_epi8(10, 11, 0, 1, 6, 7, 12, 13, 2, 3, 8, 9, 14, 15, 4, 5)));
    b = _mm256_shuffle_epi8(b, both_halves(_mm_setr_epi8(4, 5, 10, 11, 0, 1, 6, 7, 12, 13, 2, 3, 8, 9, 14, 15)));
    const __m256i first = _mm256_blend_epi16(_mm256_blend_epi16(r, g, 0x92), b, 0x24);
    const __m256i second = _mm256_blend_epi16(_mm256_blend_epi16(b, r, 0x92), g, 0x24);
    const __m256i third = _mm256_blend_epi16(_mm256_blend_epi16(g, b, 0x92), r, 0x24);
    store(rgb, _mm256_permute2x128_si256(first, second, 0x20));
    store(rgb + 16, _mm256_blend_epi32(third, first, 0xF0));
    store(rgb + 32, _mm256_permute2x128_si256(second, third, 0x31));
}

AVX2 static void demosaic(const uint16_t *above, const uint16_t *here, const uint16_t *below, size_t width,
                          int site, int blue_row, uint16_t *rgb)
{
    if (width < 18) {
        isp_demosaic_span(above, here, below, width, site, blue_row, 0, width, rgb);
        return;
    }
    isp_demosaic_span(above, here, below, width, site, blue_row, 0, 1, rgb);
    for (size_t next = 1; next < width - 1; next += 16) {
        const size_t x = next + 17 <= width ? next : width - 17; /* the last step overlaps the one before */
        prefetch_ahead(below + x, 2 * width);
        prefetch_ahead(rgb + 3 * x, 2048);
        prefetch_ahead(rgb + 3 * x, 2048 + 48);
        const __m256i on_site = (int)(x & 1) == site ? alternate(0xFFFF, 0) : alternate(0, 0xFFFF);
        const __m256i left = load(here + x - 1), centre = load(here + x), right = load(here + x + 1);
        const __m256i up = load(above + x), down = load(below + x);
        const __m256i corners =
            average4(load(above + x - 1), load(above + x + 1), load(below + x - 1), load(below + x + 1));
        const __m256i own = _mm256_blendv_epi8(_mm256_avg_epu16(left, right), centre, on_site);
        const __m256i green = _mm256_blendv_epi8(centre, average4(left, right, up, down), on_site);
        const __m256i other = _mm256_blendv_epi8(_mm256_avg_epu16(up, down), corners, on_site);
        store_rgb(rgb + 3 * x, blue_row ? other : own, green, blue_row ? own : other);
    }
    isp_demosaic_span(above, here, below, width, site, blue_row, width - 1, width, rgb);
}

void isp_front_init_avx2(isp_dsp *dsp)
{
    dsp->unpack = unpack;
    dsp->offset = offset;
    dsp->find_suspects = find_suspects;
    dsp->sum_rows = sum_rows;
    dsp->merge = merge;
    dsp->reduce = isp_reduce_avx2;
    dsp->mark = mark;
    dsp->validate = validate;
    dsp->demosaic = demosaic;
}
#endif
