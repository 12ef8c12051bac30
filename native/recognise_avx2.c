/* Recognition's kernels in AVX2. Contracts are in dsp.h. */
#include "dsp.h"

#if defined(__x86_64__)
#include "avx2.h"

/* Interleave the dimensions of 32 points two by two, as the multiply-add takes them. Vectors
 * 0 and 1 of a pair hold points {0-3, 8-11} and {4-7, 12-15}; vectors 2 and 3 the next 16. */
AVX2_INLINE void interleave(const int16_t *points, size_t dimensions, size_t count, int16_t *tile)
{
    for (size_t k = 0; k < dimensions; k += 2)
        for (size_t half = 0; half < 32; half += 16, tile += 32) {
            const __m256i a = load(points + k * count + half), b = load(points + (k + 1) * count + half);
            store(tile, _mm256_unpacklo_epi16(a, b));
            store(tile + 16, _mm256_unpackhi_epi16(a, b));
        }
}

/* Not _mm_loadu_si32, which older compilers lack. */
AVX2_INLINE __m256i broadcast_pair(const int16_t *from)
{
    int32_t pair;
    __builtin_memcpy(&pair, from, sizeof pair);
    return _mm256_set1_epi32(pair);
}

/* The tile's products with two rows of a matrix, plus their offsets. */
AVX2_INLINE void two_products(const int16_t *tile, size_t dimensions, const int16_t *rows,
                              const int32_t *offsets, __m256i sums[2][4])
{
    for (int row = 0; row < 2; row++)
        for (int v = 0; v < 4; v++) sums[row][v] = _mm256_set1_epi32(offsets[row]);
    for (size_t k = 0; k < dimensions; k += 2, tile += 64)
        for (size_t row = 0; row < 2; row++) {
            const __m256i pair = broadcast_pair(rows + row * dimensions + k);
            for (int v = 0; v < 4; v++)
                sums[row][v] = _mm256_add_epi32(sums[row][v], _mm256_madd_epi16(load(tile + 16 * v), pair));
        }
}

AVX2 static uint32_t project(const int16_t *points, size_t dimensions, size_t count, const int16_t *basis,
                             const int32_t *offsets, size_t rows, const isp_rule *rule, int16_t *scratch,
                             int16_t *out)
{
    const __m256i bias = _mm256_set1_epi32((int32_t)rule->bias), shift = _mm256_set1_epi32(rule->shift);
    const __m256i lowest = _mm256_set1_epi32(rule->lowest), highest = _mm256_set1_epi32(rule->highest);
    __m256i kept = _mm256_setzero_si256();
    for (size_t i = 0; i < count; i += 32) {
        interleave(points + i, dimensions, count, scratch);
        for (size_t first = 0; first < rows; first += 2) {
            __m256i sums[2][4];
            two_products(scratch, dimensions, basis + first * dimensions, offsets + first, sums);
            for (size_t row = 0; row < 2; row++) {
                __m256i held[4];
                for (int v = 0; v < 4; v++) {
                    const __m256i value = _mm256_srav_epi32(_mm256_add_epi32(sums[row][v], bias), shift);
                    held[v] = _mm256_min_epi32(_mm256_max_epi32(value, lowest), highest);
                    kept = _mm256_sub_epi32(kept, _mm256_cmpeq_epi32(held[v], value));
                }
                store(out + (first + row) * count + i, _mm256_packs_epi32(held[0], held[1]));
                store(out + (first + row) * count + i + 16, _mm256_packs_epi32(held[2], held[3]));
            }
        }
    }
    return (uint32_t)(rows * count) - (uint32_t)sum_lanes(kept);
}

AVX2 static void nearest(const int16_t *points, size_t dimensions, size_t count, const int16_t *words,
                         const int32_t *offsets, size_t rows, int16_t *scratch, int32_t *out)
{
    for (size_t i = 0; i < count; i += 32) {
        __m256i best[4], chosen[4];
        for (int v = 0; v < 4; v++) {
            best[v] = _mm256_set1_epi32(INT32_MIN);
            chosen[v] = _mm256_setzero_si256();
        }
        interleave(points + i, dimensions, count, scratch);
        for (size_t first = 0; first < rows; first += 2) {
            __m256i sums[2][4];
            two_products(scratch, dimensions, words + first * dimensions, offsets + first, sums);
            const __m256i index = _mm256_set1_epi32((int32_t)first);
            for (int v = 0; v < 4; v++) {
                const __m256i closer = _mm256_max_epi32(sums[0][v], sums[1][v]);
                const __m256i which = _mm256_sub_epi32(index, _mm256_cmpgt_epi32(sums[1][v], sums[0][v]));
                /* Indices only rise, so a maximum does the work of a blend. */
                chosen[v] = _mm256_max_epi32(chosen[v], _mm256_and_si256(which, _mm256_cmpgt_epi32(closer, best[v])));
                best[v] = _mm256_max_epi32(best[v], closer);
            }
        }
        for (int v = 0; v < 4; v += 2) {
            store(out + i + 8 * v, _mm256_permute2x128_si256(chosen[v], chosen[v + 1], 0x20));
            store(out + i + 8 * v + 8, _mm256_permute2x128_si256(chosen[v], chosen[v + 1], 0x31));
        }
    }
}

/* Up to 2^23, a correctly rounded float quotient truncates to the table's entry, and beats a gather. */
AVX2 static void chi2_bin(int32_t x, const uint16_t *y, size_t vectors, const int32_t *reciprocals,
                          int fraction, int32_t *out)
{
    const __m256i xs = _mm256_set1_epi32(x), shift = _mm256_set1_epi32(fraction);
    const __m256 one = _mm256_set1_ps((float)(1 << fraction));
    (void)reciprocals;
    for (size_t i = 0; i < vectors; i += 8) {
        const __m256i ys = _mm256_cvtepu16_epi32(load_half(y + i));
        const __m256i reciprocal = _mm256_cvttps_epi32(_mm256_div_ps(one, _mm256_cvtepi32_ps(_mm256_add_epi32(xs, ys))));
        const __m256i difference = _mm256_sub_epi16(xs, ys); /* the high halves stay 0 */
        const __m256i term = _mm256_mullo_epi32(_mm256_madd_epi16(difference, difference), reciprocal);
        store(out + i, _mm256_add_epi32(load(out + i), _mm256_sub_epi32(term, _mm256_sllv_epi32(ys, shift))));
    }
}

AVX2 static float chi2_pair(const float *x, const float *y, size_t bins, int *negative)
{
    __m256 totals[2] = {_mm256_setzero_ps(), _mm256_setzero_ps()}, least = _mm256_setzero_ps();
    size_t k = 0;
    for (; k + 16 <= bins; k += 16)
        for (int v = 0; v < 2; v++) {
            __m256 a = _mm256_loadu_ps(x + k + 8 * v), b = _mm256_loadu_ps(y + k + 8 * v);
            __asm__("" : "+x"(a), "+x"(b)); /* or GCC loads each again for every use */
            const __m256 difference = _mm256_sub_ps(a, b);
            const __m256 sum = _mm256_max_ps(_mm256_add_ps(a, b), _mm256_set1_ps(ISP_TINY));
            least = _mm256_min_ps(least, _mm256_min_ps(a, b));
            totals[v] = _mm256_add_ps(totals[v], _mm256_mul_ps(difference, _mm256_div_ps(difference, sum)));
        }
    if (_mm256_movemask_ps(_mm256_cmp_ps(least, _mm256_setzero_ps(), _CMP_LT_OQ))) *negative = 1;
    const __m256 total = _mm256_add_ps(totals[0], totals[1]);
    __m128 half = _mm_add_ps(_mm256_castps256_ps128(total), _mm256_extractf128_ps(total, 1));
    half = _mm_add_ps(half, _mm_movehl_ps(half, half));
    const float sum = _mm_cvtss_f32(_mm_add_ss(half, _mm_movehdup_ps(half)));
    return sum + isp_chi2_pair_scalar(x + k, y + k, bins - k, negative);
}

void isp_recognise_init_avx2(isp_dsp *dsp)
{
    dsp->project = project;
    dsp->nearest = nearest;
    dsp->chi2_bin = chi2_bin;
    dsp->chi2_pair = chi2_pair;
}
#endif
