/* The kernels that gain from AVX-512 with VNNI; the others stay AVX2. Contracts are in dsp.h. */
#include "dsp.h"

#if defined(__x86_64__)
#include "avx2.h"

#define AVX512_TARGET target("avx512f,avx512bw,avx512vl,avx512vnni")
#define AVX512 __attribute__((AVX512_TARGET))
#define AVX512_INLINE __attribute__((AVX512_TARGET, always_inline)) static inline

AVX512_INLINE __m512i pair_at(const void *from) { return _mm512_broadcastd_epi32(_mm_loadu_si32(from)); }

/* The first `count` of 32 lanes. */
AVX512_INLINE __mmask32 first_lanes(size_t count) { return count < 32 ? (1u << count) - 1 : ~0u; }

AVX512_INLINE __m512i load_once(const void *from)
{
    __m512i value = _mm512_loadu_si512(from);
    __asm__("" : "+v"(value)); /* or GCC loads it again for every use */
    return value;
}

/* Spelled out, since GCC copies the accumulator around the intrinsic. */
AVX512_INLINE void add_products(__m512i *total, __m512i a, __m512i b)
{
    __asm__("vpdpwssd %2, %1, %0" : "+v"(*total) : "v"(a), "v"(b));
}

AVX512 static uint16_t offset(const uint16_t *samples, size_t width, const uint16_t white[2],
                              const uint16_t black[2], int justify, int16_t *pixels, uint32_t *below_black)
{
    const __m512i whites = pair_at(white), blacks = pair_at(black), shift = _mm512_set1_epi16((int16_t)justify);
    const __m512i bias = _mm512_set1_epi16(-ISP_RING_BIAS), one = _mm512_set1_epi16(1);
    __m512i peaks = _mm512_setzero_si512(), below = peaks;
    for (size_t x = 0; x < width; x += 32) {
        const int whole = x + 32 <= width;
        const __mmask32 inside = first_lanes(width - x);
        prefetch_ahead(samples + x, 2048);
        /* A lane past the end is at the white level, so it is not counted. */
        const __m512i sample = whole ? load_once(samples + x) : _mm512_mask_loadu_epi16(whites, inside, samples + x);
        const __m512i level = _mm512_sllv_epi16(_mm512_min_epu16(sample, whites), shift);
        const __m512i pixel = _mm512_xor_si512(_mm512_subs_epu16(level, blacks), bias);
        below = _mm512_add_epi16(below, _mm512_min_epu16(_mm512_subs_epu16(blacks, level), one));
        if (whole) {
            peaks = _mm512_max_epu16(peaks, sample);
            _mm512_storeu_si512(pixels + x, pixel);
        } else {
            peaks = _mm512_mask_max_epu16(peaks, inside, peaks, sample);
            _mm512_mask_storeu_epi16(pixels + x, inside, pixel);
        }
    }
    *below_black += (uint32_t)_mm512_reduce_add_epi32(_mm512_madd_epi16(below, one));
    return (uint16_t)(_mm512_reduce_max_epu32(_mm512_max_epu16(peaks, _mm512_slli_epi32(peaks, 16))) >> 16);
}

AVX512_INLINE int extremes(const int16_t *at, defect_levels levels)
{
    __m512i top = load_once(at), bottom = top;
    for (int x = 32; x < SEARCH_STRETCH; x += 32) {
        const __m512i pixels = load_once(at + x);
        top = _mm512_max_epi16(top, pixels);
        bottom = _mm512_min_epi16(bottom, pixels);
    }
    return ANY_HIGH * (_mm512_cmpge_epi16_mask(top, _mm512_set1_epi16(levels.high)) != 0) |
           ANY_DEAD * (_mm512_cmple_epi16_mask(bottom, _mm512_set1_epi16(levels.dead)) != 0);
}

/* Steps are unsigned. */
AVX512_INLINE uint32_t suspects_in(const int16_t *at, defect_levels levels, int kinds)
{
    const __m512i left = load_once(at - 2), here = load_once(at), right = load_once(at + 2);
    const __m512i adjacent = _mm512_min_epi16(_mm512_loadu_si512(at - 1), _mm512_loadu_si512(at + 1));
    const __m512i darkest = _mm512_min_epi16(_mm512_min_epi16(left, right), adjacent);
    const __m512i far_left = load_once(at - 4), far_right = load_once(at + 4);
    const __m512i second = _mm512_max_epi16( /* the second brightest of the four */
        _mm512_max_epi16(_mm512_min_epi16(left, right), _mm512_min_epi16(far_left, far_right)),
        _mm512_min_epi16(_mm512_max_epi16(left, right), _mm512_max_epi16(far_left, far_right)));
    const __m512i rise = _mm512_sub_epi16(here, _mm512_min_epi16(second, here));
    const __mmask32 high = _mm512_cmpge_epi16_mask(here, _mm512_set1_epi16(levels.high));
    const __mmask32 dead = _mm512_cmple_epi16_mask(here, _mm512_set1_epi16(levels.dead));
    const __m512i dip = _mm512_sub_epi16(_mm512_max_epi16(darkest, here), here);
    const __mmask32 risen = _mm512_mask_cmpge_epu16_mask(high, rise, _mm512_set1_epi16((int16_t)levels.high_step));
    const __mmask32 dipped = _mm512_mask_cmpge_epu16_mask(dead, dip, _mm512_set1_epi16((int16_t)levels.least_step));
    return (kinds & ANY_HIGH ? risen : 0) | (kinds & ANY_DEAD ? dipped : 0);
}

AVX512 static size_t find_suspects(const int16_t *pixels, size_t start, size_t stop, const uint16_t limits[5],
                                   int32_t *suspects)
{
    return search_row(extremes, suspects_in, pixels, start, stop, limits, suspects);
}

/* Up to `vectors` x 16 pairs; `vectors` is a constant, so the accumulators stay in registers. */
AVX512_INLINE void sum_block(const isp_rows *rows, const isp_pair_weights *weights, size_t p, int vectors,
                             __mmask16 inside, uint32_t *const sums[3])
{
    __m512i totals[3][3];
    for (int v = 0; v < vectors; v++)
        for (int k = 0; k < 3; k++) totals[v][k] = _mm512_set1_epi32((int32_t)weights->unbias[k]);
    for (size_t i = 0; i < rows->count; i++)
        for (int v = 0; v < vectors; v++) {
            const __m512i pixels = _mm512_maskz_loadu_epi32(inside, rows->pixels[i] + 2 * p + 32 * v);
            for (int k = 0; k < 3; k++) add_products(&totals[v][k], pixels, _mm512_set1_epi32(weights->of_row[i][k]));
        }
    for (int v = 0; v < vectors; v++)
        for (int k = 0; k < 3; k++) _mm512_mask_storeu_epi32(sums[k] + p + 16 * v, inside, totals[v][k]);
}

AVX512 static void sum_rows(const isp_rows *rows, size_t pairs, uint32_t *const sums[3])
{
    isp_pair_weights weights;
    uint32_t *const out[3] = {sums[0], sums[1], sums[2]};
    size_t p = 0;
    pair_weights(rows, &weights);
    for (; p + 48 <= pairs; p += 48) sum_block(rows, &weights, p, 3, 0xFFFF, out);
    for (; p < pairs; p += 16) sum_block(rows, &weights, p, 1, (__mmask16)first_lanes(pairs - p), out);
}

/* Transpose 32-bit words within each 128-bit lane of four vectors. */
AVX512_INLINE void transpose_words(__m512i v[4])
{
    const __m512i ab0 = _mm512_unpacklo_epi32(v[0], v[1]), ab1 = _mm512_unpackhi_epi32(v[0], v[1]);
    const __m512i cd0 = _mm512_unpacklo_epi32(v[2], v[3]), cd1 = _mm512_unpackhi_epi32(v[2], v[3]);
    v[0] = _mm512_unpacklo_epi64(ab0, cd0);
    v[1] = _mm512_unpackhi_epi64(ab0, cd0);
    v[2] = _mm512_unpacklo_epi64(ab1, cd1);
    v[3] = _mm512_unpackhi_epi64(ab1, cd1);
}

AVX512 static void merge(uint32_t *const even[3], uint32_t *const odd[3], size_t pairs, uint32_t *quads)
{
    const uint32_t *e0 = even[0], *e1 = even[1], *e2 = even[2], *o0 = odd[0], *o1 = odd[1], *o2 = odd[2];
    const __m512i by_lane = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
    for (size_t p = 0; p < pairs; p += 16, quads += 64) {
        const __mmask16 inside = p + 16 <= pairs ? 0xFFFF : 0xFF;
#define AT(from) _mm512_maskz_loadu_epi32(inside, from + p)
        __m512i v[4] = {AT(e0), _mm512_add_epi32(AT(e1), _mm512_add_epi32(AT(o2 - 1), AT(o2))),
                        AT(o0), _mm512_add_epi32(AT(o1), _mm512_add_epi32(AT(e2), AT(e2 + 1)))};
#undef AT
        for (int i = 0; i < 4; i++) v[i] = _mm512_permutexvar_epi32(by_lane, v[i]);
        transpose_words(v);
        for (int i = 0; i < 4; i++)
            if (i < 2 || inside == 0xFFFF) _mm512_storeu_si512(quads + 16 * i, v[i]);
    }
}

/* The sums of neighbouring 128-bit lanes: two of a, then two of b. */
AVX512_INLINE __m512i fold(__m512i a, __m512i b)
{
    return _mm512_add_epi32(_mm512_shuffle_i32x4(a, b, 0x88), _mm512_shuffle_i32x4(a, b, 0xDD));
}

/* One pixel's weighted quads, still to be summed over the 128-bit lanes. */
AVX512_INLINE __m512i weigh(const uint32_t *quads, const uint32_t *weights, const int32_t start[2], int32_t taps)
{
    const uint32_t *quad = quads + start[0], *weight = weights + start[1];
    __m512i sum = _mm512_setzero_si512();
    for (; taps >= 4; taps -= 4, quad += 16, weight += 16)
        sum = _mm512_add_epi32(sum, _mm512_mullo_epi32(_mm512_loadu_si512(quad), _mm512_loadu_si512(weight)));
    return taps ? _mm512_add_epi32(sum, _mm512_zextsi256_si512(_mm256_mullo_epi32(load(quad), load(weight)))) : sum;
}

AVX512_INLINE uint32_t reduce_taps(const isp_front_plan *plan, const isp_scaling *scaling, int16_t *const out[3],
                                   int32_t taps)
{
    const __m512i shift = _mm512_set1_epi64(plan->rule.shift), lift = _mm512_set1_epi32(plan->lift);
    const __m512i highest = _mm512_set1_epi32(plan->rule.highest + plan->lift);
    __m512i scale[3], bias[3];
    for (int c = 0; c < 3; c++) {
        scale[c] = _mm512_set1_epi64(scaling->scales[c]);
        bias[c] = _mm512_set1_epi64(scaling->biases[c]);
    }
    const uint32_t *const quads = plan->quads, *const weights = plan->pair_weights;
    const int32_t *starts = plan->pair_starts, width = plan->out_width;
    int16_t *const planes[3] = {out[0], out[1], out[2]};
    uint32_t saturated = 0;
    for (int32_t x = 0; x < width; x += 16, starts += 32) {
        __m512i v[4]; /* the quads of pixels i, i + 4, i + 8 and i + 12 */
        for (int i = 0; i < 4; i++) {
            const int32_t *start = starts + 2 * i;
            v[i] = fold(fold(weigh(quads, weights, start, taps), weigh(quads, weights, start + 8, taps)),
                        fold(weigh(quads, weights, start + 16, taps), weigh(quads, weights, start + 24, taps)));
        }
        transpose_words(v);
        v[1] = _mm512_add_epi32(v[1], v[3]);
        for (int c = 0; c < 3; c++) {
            const __m512i low = _mm512_add_epi64(_mm512_mul_epu32(v[c], scale[c]), bias[c]);
            const __m512i high = _mm512_add_epi64(_mm512_mul_epu32(_mm512_srli_epi64(v[c], 32), scale[c]), bias[c]);
            const __m512i value = _mm512_srlv_epi64(low, shift) | _mm512_slli_epi64(_mm512_srlv_epi64(high, shift), 32);
            saturated += (uint32_t)__builtin_popcount(_mm512_cmpgt_epi32_mask(value, highest));
            store(planes[c] + x, _mm512_cvtepi32_epi16(_mm512_sub_epi32(_mm512_min_epi32(value, highest), lift)));
        }
    }
    return saturated;
}

/* For totals that fit 31 bits, as they do for the usual sensor modes. A constant count unrolls the taps. */
AVX512 static uint32_t reduce(const isp_front_plan *plan, const isp_scaling *scaling, int16_t *const out[3])
{
    if (plan->guard || plan->out_width % 16) return isp_reduce_avx2(plan, scaling, out);
    switch (plan->pair_taps) {
    case 4: return reduce_taps(plan, scaling, out, 4);
    case 6: return reduce_taps(plan, scaling, out, 6);
    case 8: return reduce_taps(plan, scaling, out, 8);
    default: return reduce_taps(plan, scaling, out, plan->pair_taps);
    }
}

/* (a + b + c + d + 2) >> 2, as in AVX2. */
AVX512_INLINE __m512i average4(__m512i a, __m512i b, __m512i c, __m512i d)
{
    const __m512i s = _mm512_avg_epu16(a, b), t = _mm512_avg_epu16(c, d);
    return _mm512_sub_epi16(_mm512_avg_epu16(s, t), ((a ^ b) | (c ^ d)) & (s ^ t) & _mm512_set1_epi16(1));
}

/* Where each of 96 interleaved samples comes from: red and blue by pixel, green from a second vector. */
#define PIXEL(p) p, 32 + p, p
#define FOUR_PIXELS(p) PIXEL(p), PIXEL(p + 1), PIXEL(p + 2), PIXEL(p + 3)
static const uint16_t sources[96] = {FOUR_PIXELS(0),  FOUR_PIXELS(4),  FOUR_PIXELS(8),  FOUR_PIXELS(12),
                                     FOUR_PIXELS(16), FOUR_PIXELS(20), FOUR_PIXELS(24), FOUR_PIXELS(28)};
static const __mmask32 blue_lanes[3] = {0x24924924, 0x49249249, 0x92492492};

AVX512 static void demosaic(const uint16_t *above, const uint16_t *here, const uint16_t *below, size_t width,
                            int site, int blue_row, uint16_t *rgb)
{
    isp_demosaic_span(above, here, below, width, site, blue_row, 0, width < 34 ? width : 1, rgb);
    if (width < 34) return;
    for (size_t next = 1; next < width - 1; next += 32) {
        const size_t x = next + 33 <= width ? next : width - 33; /* the last step overlaps the one before */
        const __mmask32 on_site = (int)(x & 1) == site ? 0x55555555 : 0xAAAAAAAA;
        const __m512i left = load_once(here + x - 1), centre = load_once(here + x), right = load_once(here + x + 1);
        const __m512i up = load_once(above + x), down = load_once(below + x);
        const __m512i corners = average4(load_once(above + x - 1), load_once(above + x + 1),
                                         load_once(below + x - 1), load_once(below + x + 1));
        const __m512i own = _mm512_mask_blend_epi16(on_site, _mm512_avg_epu16(left, right), centre);
        const __m512i green = _mm512_mask_blend_epi16(on_site, centre, average4(left, right, up, down));
        const __m512i other = _mm512_mask_blend_epi16(on_site, _mm512_avg_epu16(up, down), corners);
        prefetch_ahead(below + x, 2 * width);
        for (size_t v = 0; v < 3; v++) {
            const __m512i from = _mm512_loadu_si512(sources + 32 * v);
            const __m512i two = _mm512_permutex2var_epi16(blue_row ? other : own, from, green);
            prefetch_ahead(rgb + 3 * x + 32 * v, 4096);
            _mm512_storeu_si512(rgb + 3 * x + 32 * v,
                                _mm512_mask_permutexvar_epi16(two, blue_lanes[v], from, blue_row ? own : other));
        }
    }
    isp_demosaic_span(above, here, below, width, site, blue_row, width - 1, width, rgb);
}

/* Interleave the dimensions of 32 points two by two: points 0 to 15, then 16 to 31. */
AVX512_INLINE void interleave(const int16_t *points, size_t dimensions, size_t count, int16_t *tile)
{
    for (size_t k = 0; k < dimensions; k += 2)
        for (size_t half = 0; half < 32; half += 16, tile += 32) {
            const __m512i a = _mm512_cvtepu16_epi32(load(points + k * count + half));
            const __m512i b = _mm512_cvtepu16_epi32(load(points + (k + 1) * count + half));
            _mm512_storeu_si512(tile, _mm512_or_si512(a, _mm512_slli_epi32(b, 16)));
        }
}

/* The tile's products with four rows of a matrix, plus their offsets. */
AVX512_INLINE void four_products(const int16_t *tile, size_t dimensions, const int16_t *rows,
                                 const int32_t *offsets, __m512i sums[4][2])
{
    for (int row = 0; row < 4; row++) sums[row][0] = sums[row][1] = _mm512_set1_epi32(offsets[row]);
    for (size_t k = 0; k < dimensions; k += 2, tile += 64)
        for (size_t row = 0; row < 4; row++) {
            const __m512i pair = pair_at(rows + row * dimensions + k);
            for (int v = 0; v < 2; v++) add_products(&sums[row][v], _mm512_loadu_si512(tile + 32 * v), pair);
        }
}

AVX512 static uint32_t project(const int16_t *points, size_t dimensions, size_t count, const int16_t *basis,
                               const int32_t *offsets, size_t rows, const isp_rule *rule, int16_t *scratch,
                               int16_t *out)
{
    const __m512i bias = _mm512_set1_epi32((int32_t)rule->bias), shift = _mm512_set1_epi32(rule->shift);
    const __m512i lowest = _mm512_set1_epi32(rule->lowest), highest = _mm512_set1_epi32(rule->highest);
    uint32_t saturated = 0;
    for (size_t i = 0; i < count; i += 32) {
        interleave(points + i, dimensions, count, scratch);
        for (size_t first = 0; first < rows; first += 4) {
            __m512i sums[4][2];
            four_products(scratch, dimensions, basis + first * dimensions, offsets + first, sums);
            for (size_t row = 0; row < 4; row++)
                for (int v = 0; v < 2; v++) {
                    const __m512i value = _mm512_srav_epi32(_mm512_add_epi32(sums[row][v], bias), shift);
                    const __m512i held = _mm512_min_epi32(_mm512_max_epi32(value, lowest), highest);
                    saturated += (uint32_t)__builtin_popcount(_mm512_cmpneq_epi32_mask(held, value));
                    store(out + (first + row) * count + i + 16 * v, _mm512_cvtepi32_epi16(held));
                }
        }
    }
    return saturated;
}

AVX512 static void nearest(const int16_t *points, size_t dimensions, size_t count, const int16_t *words,
                           const int32_t *offsets, size_t rows, int16_t *scratch, int32_t *out)
{
    for (size_t i = 0; i < count; i += 32) {
        __m512i best[2], chosen[2];
        best[0] = best[1] = _mm512_set1_epi32(INT32_MIN);
        chosen[0] = chosen[1] = _mm512_setzero_si512();
        interleave(points + i, dimensions, count, scratch);
        for (size_t first = 0; first < rows; first += 4) {
            __m512i sums[4][2];
            four_products(scratch, dimensions, words + first * dimensions, offsets + first, sums);
            for (size_t row = 0; row < 4; row++)
                for (int v = 0; v < 2; v++) {
                    const __mmask16 closer = _mm512_cmpgt_epi32_mask(sums[row][v], best[v]);
                    chosen[v] = _mm512_mask_mov_epi32(chosen[v], closer, _mm512_set1_epi32((int32_t)(first + row)));
                    best[v] = _mm512_max_epi32(best[v], sums[row][v]);
                }
        }
        for (int v = 0; v < 2; v++) _mm512_storeu_si512(out + i + 16 * v, chosen[v]);
    }
}

/* The reciprocals come from exact float division, as in AVX2. */
AVX512 static void chi2_bin(int32_t x, const uint16_t *y, size_t vectors, const int32_t *reciprocals,
                            int fraction, int32_t *out)
{
    const __m512i xs = _mm512_set1_epi32(x), shift = _mm512_set1_epi32(fraction);
    const __m512 one = _mm512_set1_ps((float)(1 << fraction));
    (void)reciprocals;
    for (size_t i = 0; i < vectors; i += 16) {
        const __m512i ys = _mm512_cvtepu16_epi32(load(y + i)), difference = _mm512_sub_epi16(xs, ys);
        const __m512 quotient = _mm512_div_ps(one, _mm512_cvtepi32_ps(_mm512_add_epi32(xs, ys)));
        const __m512i term = _mm512_mullo_epi32(_mm512_madd_epi16(difference, difference), _mm512_cvttps_epi32(quotient));
        const __m512i change = _mm512_sub_epi32(term, _mm512_sllv_epi32(ys, shift));
        _mm512_storeu_si512(out + i, _mm512_add_epi32(_mm512_loadu_si512(out + i), change));
    }
}

AVX512_INLINE void chi2_terms(__m512 a, __m512 b, __m512 *total, __m512i *signs)
{
    __asm__("" : "+v"(a), "+v"(b)); /* or GCC loads each again for every use */
    const __m512 difference = _mm512_sub_ps(a, b), sum = _mm512_max_ps(_mm512_add_ps(a, b), _mm512_set1_ps(ISP_TINY));
    *signs = _mm512_ternarylogic_epi32(*signs, _mm512_castps_si512(a), _mm512_castps_si512(b), 0xFE); /* or */
    /* A 14-bit reciprocal and a Newton step are as exact as the sum needs, and faster than dividing. */
    const __m512 reciprocal = _mm512_rcp14_ps(sum), rough = _mm512_mul_ps(difference, reciprocal);
    const __m512 share = _mm512_mul_ps(rough, _mm512_fnmadd_ps(sum, reciprocal, _mm512_set1_ps(2)));
    *total = _mm512_fmadd_ps(difference, share, *total);
}

AVX512 static float chi2_pair(const float *x, const float *y, size_t bins, int *negative)
{
    __m512 totals[2] = {_mm512_setzero_ps(), _mm512_setzero_ps()};
    __m512i signs = _mm512_setzero_si512();
    size_t k = 0;
    for (; k + 32 <= bins; k += 32)
        for (int v = 0; v < 2; v++) {
            prefetch_ahead(y + k + 16 * v, 4096);
            chi2_terms(_mm512_loadu_ps(x + k + 16 * v), _mm512_loadu_ps(y + k + 16 * v), totals + v, &signs);
        }
    for (; k < bins; k += 16) {
        const __mmask16 inside = (__mmask16)first_lanes(bins - k);
        chi2_terms(_mm512_maskz_loadu_ps(inside, x + k), _mm512_maskz_loadu_ps(inside, y + k), totals, &signs);
    }
    /* A sign bit may be that of -0, so the scalar code decides. */
    if (_mm512_cmplt_epi32_mask(signs, _mm512_setzero_si512())) return isp_chi2_pair_scalar(x, y, bins, negative);
    return _mm512_reduce_add_ps(_mm512_add_ps(totals[0], totals[1]));
}

void isp_init_avx512(isp_dsp *dsp)
{
    dsp->offset = offset;
    dsp->sum_rows = sum_rows;
    dsp->merge = merge;
    dsp->reduce = reduce;
    dsp->demosaic = demosaic;
    dsp->project = project;
    dsp->nearest = nearest;
    dsp->find_suspects = find_suspects;
    dsp->chi2_bin = chi2_bin;
    dsp->chi2_pair = chi2_pair;
}
#endif
