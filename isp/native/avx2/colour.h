/* The twins that work on the viewfinder's three planes: their sums, gains, matrix, tones and cells. */

#define TWIN_OF_sum_channels sum_channels_avx2
KERNEL tuple_int64_int64 sum_channels_avx2(int16_2d view, uint8_1d valid, int64_t dark, int64_1d sums)
{
    const isp_index pixels = valid.shape[0];
    if (!fits_counters(pixels)) return sum_channels_plain(view, valid, dark, sums);
    __m256i totals[3] = {ZEROS, ZEROS, ZEROS}, counted = ZEROS, lit = ZEROS;
    for (isp_index i = 0; i < pixels; i += 16) {
        const __m256i keep = _mm256_cvtepu8_epi16(load_half(valid.data + i));
        __m256i peak = all_16(INT16_MIN);
        for (int c = 0; c < 3; c++) {
            const __m256i values = load_once(&AT2(view, c, i));
            totals[c] = _mm256_add_epi32(totals[c], _mm256_madd_epi16(values, keep));
            peak = _mm256_max_epi16(peak, values);
        }
        counted = _mm256_add_epi16(counted, keep);
        lit = _mm256_add_epi16(lit, _mm256_and_si256(_mm256_cmpgt_epi16(peak, all_16(dark)), keep));
    }
    for (int c = 0; c < 3; c++)
        sums.data[c] = (int64_t)sum_of_32(_mm256_srai_epi32(totals[c], 16)) * 65536 +
                       sum_of_32(_mm256_and_si256(totals[c], all_32(65535)));
    return (tuple_int64_int64){sum_of_16(counted), sum_of_16(lit)};
}

/* A gain on values from 0 to `cap`. Any value above that would saturate, as `cap` does, so products fit 16 bits. */
typedef struct {
    factor_16 factor;
    __m256i cap;
} capped_gain;

ISP_INLINE capped_gain capped_gain_of(int64_t gain, int64_t cap, int64_t dropped, Rule rule)
{
    const int64_t factor = gain << (16 - dropped);
    return (capped_gain){{all_16(factor >> 16), all_16(factor), rounding_of(rule)}, all_16(cap_of(factor, cap, rule))};
}

ISP_INLINE __m256i gained(__m256i values, const capped_gain *gain)
{
    return scaled_by(_mm256_min_epi16(values, gain->cap), gain->factor);
}

#define TWIN_OF_balance balance_avx2
KERNEL int64_t balance_avx2(int16_2d view, uint8_1d valid, int64_1d gains, int64_1d caps, int64_t guard, Rule rule,
                            int16_2d out)
{
    const isp_index pixels = valid.shape[0];
    const int64_t dropped = guard + rule.right;
    capped_gain own[3];
    int64_t least = INT64_MAX, widest = 0;
    for (int c = 0; c < 3; c++) {
        if (!fits_counters(pixels) || !fits_16_bits(gains.data[c], dropped, rule))
            return balance_plain(view, valid, gains, caps, guard, rule, out);
        own[c] = capped_gain_of(gains.data[c], caps.data[c], dropped, rule);
        least = min_int64(least, gains.data[c]), widest = max_int64(widest, caps.data[c]);
    }
    const capped_gain weakest = capped_gain_of(least, widest, dropped, rule);
    const __m256i highest = all_16(rule.highest);
    __m256i kept = ZEROS;
    for (isp_index i = 0; i < pixels; i += 16) {
        const __m128i clipped = _mm_cmpeq_epi8(load_half(valid.data + i), _mm_setzero_si128());
        __m256i values[3], results[3];
        for (int c = 0; c < 3; c++) {
            values[c] = _mm256_max_epi16(load(&AT2(view, c, i)), ZEROS);
            results[c] = gained(values[c], own + c);
        }
        if (_mm_movemask_epi8(clipped)) {
            const __m256i ceiling =
                gained(_mm256_max_epi16(_mm256_max_epi16(values[0], values[1]), values[2]), &weakest);
            const __m256i limit = _mm256_or_si256(ceiling, _mm256_xor_si256(_mm256_cvtepi8_epi16(clipped), all_16(-1)));
            for (int c = 0; c < 3; c++) results[c] = _mm256_min_epu16(results[c], limit);
        }
        for (int c = 0; c < 3; c++) store(&AT2(out, c, i), held_at(results[c], highest, &kept));
    }
    return 3 * pixels - sum_of_16(kept);
}

#define TWIN_OF_amplify amplify_avx2
KERNEL int64_t amplify_avx2(int16_1d balanced, FrameState *state, Rule rule)
{
    const isp_index count = balanced.shape[0];
    if (count % 3 || !fits_counters(count / 3) || !fits_16_bits(state->exposure_gain, rule.right, rule))
        return amplify_plain(balanced, state, rule);
    if (state->exposure_gain == INT64_C(1) << rule.right) return 0;
    const capped_gain gain = capped_gain_of(state->exposure_gain, INT16_MAX, rule.right, rule);
    __m256i kept = ZEROS;
    for (isp_index i = 0; i < count; i += 16)
        store(balanced.data + i, held_at(gained(load(balanced.data + i), &gain), all_16(rule.highest), &kept));
    return count - sum_of_16(kept);
}

/* 16 pixels as a multiply-add takes them: red with green, and blue with a 1 for a bias. */
typedef struct {
    __m256i red_green[2], blue_one[2];
} paired_pixels;

ISP_INLINE paired_pixels paired_at(int16_2d image, isp_index i)
{
    const __m256i r = load_once(&AT2(image, 0, i)), g = load_once(&AT2(image, 1, i)), b = load_once(&AT2(image, 2, i));
    return (paired_pixels){{_mm256_unpacklo_epi16(r, g), _mm256_unpackhi_epi16(r, g)},
                           {_mm256_unpacklo_epi16(b, all_16(1)), _mm256_unpackhi_epi16(b, all_16(1))}};
}

ISP_INLINE __m256i mixed(const paired_pixels *pixels, int half, const __m256i weights[2])
{
    return _mm256_add_epi32(_mm256_madd_epi16(pixels->red_green[half], weights[0]),
                            _mm256_madd_epi16(pixels->blue_one[half], weights[1]));
}

#define TWIN_OF_apply_matrix apply_matrix_avx2
KERNEL int64_t apply_matrix_avx2(int16_2d image, Mixing mixing)
{
    const isp_index pixels = image.shape[1];
    const Rule rule = mixing.rule;
    int64_t largest = max_int64(rule.bias, rule.highest + 1);
    for (int i = 0; i < 9; i++) largest = max_int64(largest, abs_int32(mixing.matrix.data[i]));
    if (!fits_counters(pixels) || !is_usual(rule) || largest > INT16_MAX) return apply_matrix_plain(image, mixing);
    const __m256i shift = all_32(rule.right), highest = all_16(rule.highest);
    __m256i weights[3][2], kept = ZEROS;
    for (int c = 0; c < 3; c++) {
        weights[c][0] = alternate(AT2(mixing.matrix, c, 0), AT2(mixing.matrix, c, 1));
        weights[c][1] = alternate(AT2(mixing.matrix, c, 2), rule.bias);
    }
    for (isp_index i = 0; i < pixels; i += 16) {
        const paired_pixels paired = paired_at(image, i);
        for (int c = 0; c < 3; c++) {
            const __m256i values = _mm256_packs_epi32(_mm256_srav_epi32(mixed(&paired, 0, weights[c]), shift),
                                                      _mm256_srav_epi32(mixed(&paired, 1, weights[c]), shift));
            const __m256i held = _mm256_min_epi16(_mm256_max_epi16(values, ZEROS), highest);
            kept = _mm256_sub_epi16(kept, _mm256_cmpeq_epi16(held, values));
            store(&AT2(image, c, i), held);
        }
    }
    return 3 * pixels - sum_of_16(kept);
}

#define TWIN_OF_tone_plane tone_plane_avx2
KERNEL int64_t tone_plane_avx2(int16_2d balanced, int64_t of_red, int64_t of_green, int64_t of_blue, Rule rule,
                               int16_1d out)
{
    const isp_index pixels = out.shape[0];
    if (fits_counters(pixels) && is_usual(rule) && (of_red | of_green | of_blue) <= INT16_MAX) {
        const __m256i weights[2] = {alternate(of_red, of_green), alternate(of_blue, 0)};
        const __m128i shift = _mm_cvtsi32_si128((int)rule.right);
        __m256i kept = ZEROS, largest = ZEROS;
        for (isp_index i = 0; i < pixels; i += 16) {
            const paired_pixels paired = paired_at(balanced, i);
            __m256i halves[2];
            for (int h = 0; h < 2; h++)
                halves[h] = _mm256_cvttps_epi32(_mm256_sqrt_ps(_mm256_cvtepi32_ps(mixed(&paired, h, weights))));
            const __m256i roots = _mm256_packs_epi32(halves[0], halves[1]);
            largest = _mm256_or_si256(largest, roots);
            store(out.data + i, held_at(_mm256_srl_epi16(_mm256_add_epi16(roots, all_16(rule.bias)), shift),
                                        all_16(rule.highest), &kept));
        }
        if (most_of_16(largest) < 4096) return pixels - sum_of_16(kept); /* below that, a float's root is exact */
    }
    return tone_plane_plain(balanced, of_red, of_green, of_blue, rule, out);
}

#define TWIN_OF_cell_means cell_means_avx2
KERNEL void cell_means_avx2(int16_2d planes, int64_t columns, int32_1d sums, int16_2d out)
{
    if (columns % 80) {
        cell_means_plain(planes, columns, sums, out);
        return;
    }
    /* A multiply-add sums two columns, so 80 of them are 40 pairs. Of each five, the middle one is split between
     * two cells; the first column of each pair is summed as well, to tell how. */
    const int16_t *row = planes.data;
    for (int16_t *means = out.data; means < out.data + 3 * out.shape[1]; row += (CELL - 1) * columns)
        for (isp_index x = 0; x < columns; x += 80, row += 80, means += 16) {
            __m256i pairs[5], firsts[5];
            for (int v = 0; v < 5; v++) {
                pairs[v] = firsts[v] = ZEROS;
                for (int y = 0; y < CELL; y++) {
                    const __m256i values = load_once(row + y * columns + 16 * v);
                    pairs[v] = _mm256_add_epi32(pairs[v], _mm256_madd_epi16(values, all_16(1)));
                    firsts[v] = _mm256_add_epi32(firsts[v], _mm256_madd_epi16(values, all_32(1)));
                }
            }
            const __m256i split = EVERY_FIFTH(firsts, 2), rest = _mm256_sub_epi32(EVERY_FIFTH(pairs, 2), split);
            const __m256i totals[2] = {
                _mm256_add_epi32(_mm256_add_epi32(EVERY_FIFTH(pairs, 0), EVERY_FIFTH(pairs, 1)), split),
                _mm256_add_epi32(_mm256_add_epi32(EVERY_FIFTH(pairs, 3), EVERY_FIFTH(pairs, 4)), rest)};
            __m256i cells[2];
            for (int k = 0; k < 2; k++)
                cells[k] =
                    _mm256_cvttps_epi32(_mm256_div_ps(_mm256_cvtepi32_ps(totals[k]), _mm256_set1_ps(CELL * CELL)));
            store(means, _mm256_blend_epi16(cells[0], _mm256_slli_epi32(cells[1], 16), 0xAA));
        }
}
