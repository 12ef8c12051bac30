/* The twins of isp/recognition/gradients.py and sift.py. */

/* The usual grid step of 10 is five pairs of pixels. */
#define TWIN_OF_deal_row deal_row_avx2
KERNEL void deal_row_avx2(int16_1d row, uint16_1d order, int16_1d out)
{
    const isp_index columns = row.shape[0] / 10;
    if (row.shape[0] % 80 || order.shape[0] != 12 * columns || order.data[columns + 1] != 10) {
        deal_row_plain(row, order, out);
        return;
    }
    const __m256i evens_first = both_halves(_mm_setr_epi8(0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15));
    for (isp_index x = 0; x < columns; x += 8) {
        __m256i pairs[5];
        for (int v = 0; v < 5; v++) pairs[v] = load(row.data + 10 * x + 16 * v);
        const __m256i dealt[5] = {EVERY_FIFTH(pairs, 0), EVERY_FIFTH(pairs, 1), EVERY_FIFTH(pairs, 2),
                                  EVERY_FIFTH(pairs, 3), EVERY_FIFTH(pairs, 4)};
        for (int j = 0; j < 5; j++) {
            const __m256i phases = _mm256_permute4x64_epi64(_mm256_shuffle_epi8(dealt[j], evens_first), 0xD8);
            store_half(out.data + (2 * j + 1) * columns + x, low_half(phases));
            store_half(out.data + (2 * j + 2) * columns + x, high_half(phases));
            if (j == 0) store_half(out.data + 11 * columns + x - 1, low_half(phases));
            if (j == 4) store_half(out.data + x + 1, high_half(phases));
        }
    }
    /* The outer phases are those two, a square along. Each has reached one place into its neighbour. */
    out.data[0] = out.data[columns] = row.data[0];
    out.data[11 * columns - 1] = out.data[12 * columns - 1] = row.data[row.shape[0] - 1];
}

#define TWIN_OF_sum_orientations sum_orientations_avx2
KERNEL void sum_orientations_avx2(int16_1d across, int16_1d down, int16_2d earlier, int16_2d last, int16_2d out)
{
    const isp_index length = across.shape[0];
    for (isp_index i = 0; i < length; i += 16) {
        const __m256i x = load_once(across.data + i), y = load_once(down.data + i);
        const __m256i right = _mm256_max_epi16(x, ZEROS), below = _mm256_max_epi16(y, ZEROS);
        const __m256i towards[4] = {right, below, _mm256_sub_epi16(right, x), _mm256_sub_epi16(below, y)};
        const __m256i beside[2] = {_mm256_abs_epi16(y), _mm256_abs_epi16(x)};
        for (int k = 0; k < 8; k++) {
            const __m256i share = k % 2 ? _mm256_min_epi16(towards[k / 2], towards[(k / 2 + 1) % 4])
                                        : _mm256_subs_epu16(towards[k / 2], beside[k / 2 % 2]);
            const __m256i second = load_once(last.data + k * length + i);
            const __m256i rise = _mm256_sub_epi16(share, load(earlier.data + k * length + i));
            store(out.data + k * length + i, _mm256_add_epi16(_mm256_add_epi16(second, second), rise));
        }
    }
}

enum { STRIP_BIAS = 16384 }; /* off the sums down of the largest cells, so that two of them fit a signed lane */

/* The cells of 16 patches, times their window and shifted, but not yet held. `size` is a constant. */
ISP_INLINE __m256i cells_of_16(const int16_t *strip, const int32_t *starts, int size, __m256i window, Rule rule)
{
    __m256i terms[6] = {load(strip + starts[0])}; /* by their distance from the middle */
    for (int k = 1; k < size; k++) terms[k] = _mm256_add_epi16(load(strip + starts[-k]), load(strip + starts[k]));
    if (size == 2) {
        const __m256i sums = _mm256_add_epi16(_mm256_add_epi16(terms[0], terms[0]), terms[1]);
        const __m256i part = _mm256_shuffle_epi8(window, all_16(0x0100)), whole = _mm256_shuffle_epi8(window, all_16(0x0302));
        const __m256i high = _mm256_add_epi16(_mm256_mullo_epi16(sums, whole), _mm256_mulhi_epu16(sums, part));
        return _mm256_srl_epi16(_mm256_add_epi16(high, all_16(rule.bias >> 16)), _mm_cvtsi32_si128((int)rule.right - 16));
    }
    const __m256i unbias = size == 6 ? _mm256_mullo_epi32(window, all_32(36 * STRIP_BIAS)) : ZEROS;
    __m256i totals[2];
    totals[0] = totals[1] = _mm256_add_epi32(unbias, all_32(rule.bias));
    if (size == 4) terms[0] = _mm256_add_epi16(terms[0], terms[0]); /* four times the window would not fit a lane */
    for (int k = 0; k < size; k += 2) {
        const __m256i weights = _mm256_mullo_epi32(window, alternate(size == 4 && k == 0 ? 2 : size - k, size - k - 1));
        totals[0] = _mm256_add_epi32(totals[0], _mm256_madd_epi16(_mm256_unpacklo_epi16(terms[k], terms[k + 1]), weights));
        totals[1] = _mm256_add_epi32(totals[1], _mm256_madd_epi16(_mm256_unpackhi_epi16(terms[k], terms[k + 1]), weights));
    }
    return _mm256_packus_epi32(_mm256_srav_epi32(totals[0], all_32(rule.right)), _mm256_srav_epi32(totals[1], all_32(rule.right)));
}

/* Returns the largest cell. */
ISP_INLINE int pool_cells_of_size(const Pooling *pooling, int size, isp_index y, const int32_t *windows, int16_t *out, isp_index pitch)
{
    const isp_index rows = pooling->ring.shape[0], length = pooling->ring.shape[2], columns = pooling->columns;
    const int16_t *const bottom = &AT3(pooling->ring, y % rows, 0, 0), *const middle = &AT3(pooling->ring, (y + rows - size) % rows, 0, 0);
    const int16_t *const top = &AT3(pooling->ring, (y + rows - 2 * size) % rows, 0, 0);
    int16_t *const strip = pooling->strip.data;
    const Rule rule = pooling->rule;
    for (isp_index x = 0; x < 8 * length; x += 16) {
        const __m256i centre = load_once(middle + x), ends = _mm256_add_epi16(load(bottom + x), load(top + x));
        const __m256i sums = _mm256_sub_epi16(ends, _mm256_add_epi16(centre, centre));
        store(strip + x, size == 6 ? _mm256_sub_epi16(sums, all_16(STRIP_BIAS)) : sums);
    }
    __m256i largest = ZEROS;
    for (int i = 0; i < 4; i++) {
        int32_t starts[11]; /* a copy, which the stores cannot change */
        for (int k = 1 - size; k < size; k++) starts[5 + k] = pooling->column_starts.data[REACH + (2 * i - 3) * size / 2 + k];
        for (isp_index next = 0; next < columns; next += 16) {
            const isp_index x = min_int64(next, columns - 16); /* the last step overlaps the one before */
            const __m256i live = first_lanes(pooling->patches - x);
            for (isp_index k = 0; k < 8; k++) {
                int16_t *const place = out + (8 * i + k) * pitch + x;
                const __m256i cells = _mm256_and_si256(cells_of_16(strip + k * length + x, starts + 5, size, all_32(windows[8 * i + k]), rule), live);
                largest = _mm256_max_epu16(largest, cells);
                prefetch_ahead(place, 2 * columns);
                store(place, cells);
            }
        }
    }
    return most_of_16(largest);
}

#define TWIN_OF_pool_cells pool_cells_avx2
KERNEL int64_t pool_cells_avx2(Pooling pooling, int64_t y, int64_t radius, int64_t j, int64_t lane, int16_2d cells)
{
    const int32_t *const windows = &AT3(pooling.windows, radius, j, 0), size = pooling.sizes.data[radius];
    const int32_t window = windows[9]; /* an inner cell's diagonal is the largest */
    int16_t *const out = &AT2(cells, 32 * j, lane);
    int largest = INT32_MAX;
    if (is_usual(pooling.rule) && pooling.rule.right > 16 && pooling.columns >= 16) {
        if (size == 2 && window < 6 << 16) largest = pool_cells_of_size(&pooling, 2, y, windows, out, cells.shape[1]);
        if (size == 4 && 3 * window <= INT16_MAX) largest = pool_cells_of_size(&pooling, 4, y, windows, out, cells.shape[1]);
        if (size == 6 && 6 * window <= INT16_MAX) largest = pool_cells_of_size(&pooling, 6, y, windows, out, cells.shape[1]);
    }
    return largest <= pooling.rule.highest ? 0 : pool_cells_plain(pooling, y, radius, j, lane, cells);
}

/* Each column's sum of squares, for 32 columns; with `limits`, of the cells as they are held at those. */
ISP_INLINE void sum_squares(const int16_t *cells, isp_index rows, isp_index pitch, const __m256i *limits, __m256i sums[2][2])
{
    sums[0][0] = sums[0][1] = sums[1][0] = sums[1][1] = ZEROS;
    for (isp_index row = 0; row < rows; row += 2, cells += 2 * pitch) {
        if (!limits) prefetch_ahead(cells, 64), prefetch_ahead(cells + pitch, 64);
        for (int v = 0; v < 2; v++) {
            __m256i a = load_once(cells + 16 * v), b = load_once(cells + pitch + 16 * v);
            if (limits) a = _mm256_min_epi16(a, limits[v]), b = _mm256_min_epi16(b, limits[v]);
            const __m256i low = _mm256_unpacklo_epi16(a, b), high = _mm256_unpackhi_epi16(a, b);
            sums[v][0] = _mm256_add_epi32(sums[v][0], _mm256_madd_epi16(low, low));
            sums[v][1] = _mm256_add_epi32(sums[v][1], _mm256_madd_epi16(high, high));
        }
    }
}

/* The roots of `factor` times four sums, rounded down. */
ISP_INLINE __m256d roots_of(__m128i sums, double factor)
{
    return _mm256_floor_pd(_mm256_sqrt_pd(_mm256_mul_pd(_mm256_cvtepi32_pd(sums), _mm256_set1_pd(factor))));
}

ISP_INLINE __m256i limits_of_8(__m256i sums, int64_t faint)
{
    const __m256i lengths = _mm256_set_m128i(_mm256_cvttpd_epi32(roots_of(high_half(sums), 1)), _mm256_cvttpd_epi32(roots_of(low_half(sums), 1)));
    const __m256i fifths = _mm256_cvttps_epi32(_mm256_div_ps(_mm256_cvtepi32_ps(lengths), _mm256_set1_ps(5)));
    return _mm256_andnot_si256(_mm256_cmpgt_epi32(all_32(faint), lengths), fifths);
}

/* As UQ16.16. Where a sum is 0 so are its cells, and any scale will do. */
ISP_INLINE __m256i scales_of_8(__m256i sums, const Norms *norms)
{
    const __m256d span = _mm256_set1_pd((double)norms->span);
    sums = _mm256_max_epi32(sums, all_32(1));
    const __m128i low = _mm256_cvttpd_epi32(_mm256_div_pd(span, roots_of(low_half(sums), 256)));
    const __m128i high = _mm256_cvttpd_epi32(_mm256_div_pd(span, roots_of(high_half(sums), 256)));
    return _mm256_sllv_epi32(_mm256_set_m128i(high, low), all_32(16 - norms->rule.right));
}

#define TWIN_OF_normalise_columns normalise_columns_avx2
KERNEL int64_t normalise_columns_avx2(int16_2d cells, int64_t faint, Norms norms)
{
    const isp_index rows = cells.shape[0], pitch = cells.shape[1];
    const __m256i highest = all_16(norms.rule.highest);
    int64_t saturations = 0;
    if (!is_usual(norms.rule) || norms.rule.right < 10 || norms.rule.right > 16) return normalise_columns_plain(cells, faint, norms);
    for (int16_t *block = cells.data; block < cells.data + pitch; block += 32) {
        __m256i sums[2][2], limits[2], kept = ZEROS;
        factor_16 factors[2];
        sum_squares(block, rows, pitch, NULL, sums);
        for (int v = 0; v < 2; v++) limits[v] = _mm256_packs_epi32(limits_of_8(sums[v][0], faint), limits_of_8(sums[v][1], faint));
        sum_squares(block, rows, pitch, limits, sums);
        for (int v = 0; v < 2; v++) {
            const __m256i low = scales_of_8(sums[v][0], &norms), high = scales_of_8(sums[v][1], &norms), part = all_32(0xFFFF);
            factors[v] = (factor_16){_mm256_packus_epi32(_mm256_srli_epi32(low, 16), _mm256_srli_epi32(high, 16)),
                                     _mm256_packus_epi32(_mm256_and_si256(low, part), _mm256_and_si256(high, part)), rounding_of(norms.rule)};
        }
        for (isp_index row = 0; row < rows; row++)
            for (int v = 0; v < 2; v++) {
                int16_t *const place = block + row * pitch + 16 * v;
                store(place, held_at(scaled_by(_mm256_min_epi16(load(place), limits[v]), factors[v]), highest, &kept));
            }
        saturations += 32 * rows - sum_of_16(kept);
    }
    return saturations;
}
