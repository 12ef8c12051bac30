/* The twins that gain from AVX-512 with VNNI: those of isp/recognition/words.py and chi2.py. The others stay AVX2. */

/* Spelled out, since GCC copies the accumulator around the intrinsic. */
ISP_INLINE void add_products(__m512i *total, __m512i a, __m512i b) { __asm__("vpdpwssd %2, %1, %0" : "+v"(*total) : "v"(a), "v"(b)); }

/* Interleave the dimensions of 32 points two by two: points 0 to 15, then 16 to 31. */
ISP_INLINE void interleave(int16_2d points, isp_index first, int16_t *tile)
{
    for (isp_index k = 0; k < points.shape[0]; k += 2)
        for (isp_index half = 0; half < 32; half += 16, tile += 32) {
            const __m512i a = _mm512_cvtepu16_epi32(load(&AT2(points, k, first + half)));
            const __m512i b = _mm512_cvtepu16_epi32(load(&AT2(points, k + 1, first + half)));
            prefetch_ahead(&AT2(points, k + half / 16, first), 64);
            _mm512_storeu_si512(tile, _mm512_or_si512(a, _mm512_slli_epi32(b, 16)));
        }
}

/* The tile's products with four rows of a matrix, plus their offsets. */
ISP_INLINE void four_products(const int16_t *tile, isp_index dimensions, const int16_t *rows, const int32_t *offsets, __m512i sums[4][2])
{
    for (int row = 0; row < 4; row++) sums[row][0] = sums[row][1] = _mm512_set1_epi32(offsets[row]);
    for (isp_index k = 0; k < dimensions; k += 2, tile += 64)
        for (int row = 0; row < 4; row++) {
            const __m512i pair = _mm512_broadcastd_epi32(low_half(pair_at(rows + row * dimensions + k)));
            for (int v = 0; v < 2; v++) add_products(&sums[row][v], _mm512_loadu_si512(tile + 32 * v), pair);
        }
}

#define TWIN_OF_project project_avx512
KERNEL int64_t project_avx512(int16_2d descriptors, int16_2d basis, int32_1d offsets, Rule rule, int32_1d scratch, int16_2d out)
{
    if (!is_usual(rule)) return project_plain(descriptors, basis, offsets, rule, scratch, out);
    const __m512i bias = _mm512_set1_epi32((int32_t)rule.bias), shift = _mm512_set1_epi32((int32_t)rule.right);
    const __m512i lowest = _mm512_set1_epi32((int32_t)rule.lowest), highest = _mm512_set1_epi32((int32_t)rule.highest);
    int16_t *const tile = (int16_t *)(void *)scratch.data;
    int64_t saturations = 0;
    for (isp_index i = 0; i < out.shape[1]; i += 32) {
        interleave(descriptors, i, tile);
        for (isp_index first = 0; first < basis.shape[0]; first += 4) {
            __m512i sums[4][2];
            four_products(tile, basis.shape[1], &AT2(basis, first, 0), offsets.data + first, sums);
            for (int row = 0; row < 4; row++)
                for (int v = 0; v < 2; v++) {
                    const __m512i value = _mm512_srav_epi32(_mm512_add_epi32(sums[row][v], bias), shift);
                    const __m512i held = _mm512_min_epi32(_mm512_max_epi32(value, lowest), highest);
                    saturations += __builtin_popcount(_mm512_cmpneq_epi32_mask(held, value));
                    store(&AT2(out, first + row, i + 16 * v), _mm512_cvtepi32_epi16(held));
                }
        }
    }
    return saturations;
}

#define TWIN_OF_nearest nearest_avx512
KERNEL void nearest_avx512(int16_2d points, int16_2d words, int32_1d offsets, int32_1d scratch, int32_1d out)
{
    int16_t *const tile = (int16_t *)(void *)scratch.data;
    for (isp_index i = 0; i < out.shape[0]; i += 32) {
        __m512i best[2], chosen[2];
        best[0] = best[1] = _mm512_set1_epi32(INT32_MIN);
        chosen[0] = chosen[1] = _mm512_setzero_si512();
        interleave(points, i, tile);
        for (isp_index first = 0; first < words.shape[0]; first += 4) {
            __m512i sums[4][2];
            four_products(tile, words.shape[1], &AT2(words, first, 0), offsets.data + first, sums);
            for (int row = 0; row < 4; row++)
                for (int v = 0; v < 2; v++) {
                    const __mmask16 closer = _mm512_cmpgt_epi32_mask(sums[row][v], best[v]);
                    chosen[v] = _mm512_mask_mov_epi32(chosen[v], closer, _mm512_set1_epi32((int32_t)(first + row)));
                    best[v] = _mm512_max_epi32(best[v], sums[row][v]);
                }
        }
        for (int v = 0; v < 2; v++) _mm512_storeu_si512(out.data + i + 16 * v, chosen[v]);
    }
}

/* The reciprocals come from exact float division, as in AVX2. */
#define TWIN_OF_chi2_counts chi2_counts_avx512
KERNEL void chi2_counts_avx512(int32_1d histogram, uint16_2d support, int32_1d totals, int64_t one, int32_1d reciprocals, int32_1d out)
{
    const __m512 ones = _mm512_set1_ps((float)one);
    const __m512i shift = _mm512_set1_epi32(__builtin_ctzll((uint64_t)one));
    (void)reciprocals;
    for (isp_index i = 0; i < out.shape[0]; i++) out.data[i] = totals.data[i] * (int32_t)one;
    for (isp_index j = 0, next; j < histogram.shape[0]; j = next) {
        for (next = j + 1; next < histogram.shape[0] && !histogram.data[next]; next++) {}
        if (!histogram.data[j]) continue;
        const __m512i xs = _mm512_set1_epi32(histogram.data[j]);
        for (isp_index i = 0; i < out.shape[0]; i += 16) {
            prefetch_ahead(&AT2(support, j, i), 2 * (next - j) * support.shape[1]);
            const __m512i ys = _mm512_cvtepu16_epi32(load(&AT2(support, j, i))), difference = _mm512_sub_epi16(xs, ys);
            const __m512i reciprocal = _mm512_cvttps_epi32(_mm512_div_ps(ones, _mm512_cvtepi32_ps(_mm512_add_epi32(xs, ys))));
            const __m512i term = _mm512_mullo_epi32(_mm512_madd_epi16(difference, difference), reciprocal);
            const __m512i change = _mm512_sub_epi32(term, _mm512_sllv_epi32(ys, shift));
            _mm512_storeu_si512(out.data + i, _mm512_add_epi32(_mm512_loadu_si512(out.data + i), change));
        }
    }
}
