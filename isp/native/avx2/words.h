/* The twins of isp/recognition/words.py and chi2.py. */

/* Interleave the dimensions of 32 points two by two, as the multiply-add takes them. Vectors 0 and 1 of a pair
 * hold points {0-3, 8-11} and {4-7, 12-15}; vectors 2 and 3 the next 16. */
ISP_INLINE void interleave(int16_2d points, isp_index first, int16_t *tile)
{
    for (isp_index k = 0; k < points.shape[0]; k += 2)
        for (isp_index half = 0; half < 32; half += 16, tile += 32) {
            const __m256i a = load_once(&AT2(points, k, first + half)), b = load_once(&AT2(points, k + 1, first + half));
            prefetch_ahead(&AT2(points, k + half / 16, first), 64);
            store(tile, _mm256_unpacklo_epi16(a, b));
            store(tile + 16, _mm256_unpackhi_epi16(a, b));
        }
}

/* The tile's products with two rows of a matrix, plus their offsets. */
ISP_INLINE void two_products(const int16_t *tile, isp_index dimensions, const int16_t *rows, const int32_t *offsets, __m256i sums[2][4])
{
    for (int row = 0; row < 2; row++)
        for (int v = 0; v < 4; v++) sums[row][v] = _mm256_set1_epi32(offsets[row]);
    for (isp_index k = 0; k < dimensions; k += 4, tile += 128)
        for (int step = 0; step < 2; step++) {
            const __m256i pairs[2] = {pair_at(rows + k + 2 * step), pair_at(rows + dimensions + k + 2 * step)};
            for (int v = 0; v < 4; v++) {
                const __m256i points = load_once(tile + 64 * step + 16 * v);
                for (int row = 0; row < 2; row++) {
                    sums[row][v] = _mm256_add_epi32(sums[row][v], _mm256_madd_epi16(points, pairs[row]));
                    __asm__("" : "+x"(sums[row][v])); /* or GCC adds in another order, and runs out of registers */
                }
            }
        }
}

#define TWIN_OF_project project_avx2
KERNEL int64_t project_avx2(int16_2d descriptors, int16_2d basis, int32_1d offsets, Rule rule, int32_1d scratch, int16_2d out)
{
    if (!is_usual(rule)) return project_plain(descriptors, basis, offsets, rule, scratch, out);
    int16_t *const tile = (int16_t *)(void *)scratch.data;
    __m256i kept = ZEROS;
    for (isp_index i = 0; i < out.shape[1]; i += 32) {
        interleave(descriptors, i, tile);
        for (isp_index first = 0; first < basis.shape[0]; first += 2) {
            __m256i sums[2][4];
            two_products(tile, basis.shape[1], &AT2(basis, first, 0), offsets.data + first, sums);
            for (int row = 0; row < 2; row++) {
                __m256i held[4];
                for (int v = 0; v < 4; v++) {
                    const __m256i value = _mm256_srav_epi32(_mm256_add_epi32(sums[row][v], all_32(rule.bias)), all_32(rule.right));
                    held[v] = _mm256_min_epi32(_mm256_max_epi32(value, all_32(rule.lowest)), all_32(rule.highest));
                    kept = _mm256_sub_epi32(kept, _mm256_cmpeq_epi32(held[v], value));
                }
                store(&AT2(out, first + row, i), _mm256_packs_epi32(held[0], held[1]));
                store(&AT2(out, first + row, i + 16), _mm256_packs_epi32(held[2], held[3]));
            }
        }
    }
    return out.shape[0] * out.shape[1] - sum_of_32(kept);
}

#define TWIN_OF_nearest nearest_avx2
KERNEL void nearest_avx2(int16_2d points, int16_2d words, int32_1d offsets, int32_1d scratch, int32_1d out)
{
    int16_t *const tile = (int16_t *)(void *)scratch.data;
    for (isp_index i = 0; i < out.shape[0]; i += 32) {
        __m256i best[4], chosen[4];
        for (int v = 0; v < 4; v++) best[v] = all_32(INT32_MIN), chosen[v] = ZEROS;
        interleave(points, i, tile);
        for (isp_index first = 0; first < words.shape[0]; first += 2) {
            __m256i sums[2][4];
            two_products(tile, words.shape[1], &AT2(words, first, 0), offsets.data + first, sums);
            for (int v = 0; v < 4; v++) {
                const __m256i closer = _mm256_max_epi32(sums[0][v], sums[1][v]);
                const __m256i which = _mm256_sub_epi32(all_32(first), _mm256_cmpgt_epi32(sums[1][v], sums[0][v]));
                /* Indices only rise, so a maximum does the work of a blend. */
                chosen[v] = _mm256_max_epi32(chosen[v], _mm256_and_si256(which, _mm256_cmpgt_epi32(closer, best[v])));
                best[v] = _mm256_max_epi32(best[v], closer);
            }
        }
        for (int v = 0; v < 4; v += 2) {
            store(out.data + i + 8 * v, _mm256_permute2x128_si256(chosen[v], chosen[v + 1], 0x20));
            store(out.data + i + 8 * v + 8, _mm256_permute2x128_si256(chosen[v], chosen[v + 1], 0x31));
        }
    }
}

/* Up to 2^23, a correctly rounded float quotient truncates to the table's entry, and beats a gather. */
#define TWIN_OF_chi2_counts chi2_counts_avx2
KERNEL void chi2_counts_avx2(int32_1d histogram, uint16_2d support, int32_1d totals, int64_t one, int32_1d reciprocals, int32_1d out)
{
    const __m256 ones = _mm256_set1_ps((float)one);
    const __m256i shift = all_32(__builtin_ctzll((uint64_t)one));
    (void)reciprocals;
    for (isp_index i = 0; i < out.shape[0]; i++) out.data[i] = totals.data[i] * (int32_t)one;
    for (isp_index j = 0, next; j < histogram.shape[0]; j = next) {
        for (next = j + 1; next < histogram.shape[0] && !histogram.data[next]; next++) {}
        if (!histogram.data[j]) continue;
        const __m256i xs = all_32(histogram.data[j]);
        for (isp_index first = 0; first < out.shape[0]; first += 16) {
            prefetch_ahead(&AT2(support, j, first), 2 * (next - j) * support.shape[1]); /* it is read once a frame */
            for (isp_index i = first; i < first + 16; i += 8) {
                const __m256i ys = _mm256_cvtepu16_epi32(load_half(&AT2(support, j, i)));
                const __m256i reciprocal = _mm256_cvttps_epi32(_mm256_div_ps(ones, _mm256_cvtepi32_ps(_mm256_add_epi32(xs, ys))));
                const __m256i difference = _mm256_sub_epi16(xs, ys); /* the high halves stay 0 */
                const __m256i term = _mm256_mullo_epi32(_mm256_madd_epi16(difference, difference), reciprocal);
                store(out.data + i, _mm256_add_epi32(load(out.data + i), _mm256_sub_epi32(term, _mm256_sllv_epi32(ys, shift))));
            }
        }
    }
}
