/* The twins of isp/stages/unpack.py and isp/stages/folded.py. */

/* `gather` puts a sample's high byte over the byte of low bits; `align` lifts its own low bits to the top of that
 * byte. Returns the samples done. */
ISP_INLINE isp_index unpack_csi2(uint8_1d row, int bits, __m128i gather, __m128i align, uint16_1d out)
{
    const isp_index width = min_int64(out.shape[0], (row.shape[0] - 6) * 8 / bits); /* a load reads 6 bytes ahead */
    const uint8_t *bytes = row.data;
    isp_index x = 0;
    for (; x + 16 <= width; x += 16, bytes += 2 * bits) {
        prefetch_ahead(bytes, 4096);
        const __m256i both =
            _mm256_shuffle_epi8(_mm256_set_m128i(load_half(bytes + bits), load_half(bytes)), both_halves(gather));
        const __m256i low = _mm256_mullo_epi16(both, both_halves(align));
        store(out.data + x, _mm256_srli_epi16(_mm256_blendv_epi8(both, low, all_16(0xFF)), 16 - bits));
    }
    return x;
}

#define TWIN_OF_unpack_row unpack_row_avx2
KERNEL void unpack_row_avx2(uint8_1d row, int64_t bits, uint16_1d out)
{
    isp_index done = 0;
    if (bits == 10)
        done = unpack_csi2(row, 10, _mm_setr_epi8(4, 0, 4, 1, 4, 2, 4, 3, 9, 5, 9, 6, 9, 7, 9, 8),
                           _mm_setr_epi16(64, 16, 4, 1, 64, 16, 4, 1), out);
    else if (bits == 12)
        done = unpack_csi2(row, 12, _mm_setr_epi8(2, 0, 2, 1, 5, 3, 5, 4, 8, 6, 8, 7, 11, 9, 11, 10),
                           _mm_setr_epi16(16, 1, 16, 1, 16, 1, 16, 1), out);
    unpack_row_plain(uint8_1d_from(row, done / 8 * bits), bits, uint16_1d_from(out, done));
}

typedef struct {
    __m256i white, black, scale, biased_black;
} offset_levels;

ISP_INLINE __m256i justified(__m256i samples, const offset_levels *levels)
{
    return _mm256_mullo_epi16(_mm256_min_epu16(samples, levels->white), levels->scale);
}

/* The last samples of a row, whose first pair also fills the lanes that they leave. */
ISP_INLINE __m256i last_samples(const uint16_t *samples, __m256i wanted)
{
    const __m256i loaded = _mm256_maskload_epi32((const int *)(const void *)samples, wanted);
    return _mm256_blendv_epi8(_mm256_broadcastd_epi32(low_half(loaded)), loaded, wanted);
}

/* As if none lay above white or below black, which `lowest` and `highest` will tell. */
ISP_INLINE void offset_hopefully(__m256i samples, const offset_levels *levels, __m256i *lowest, __m256i *highest,
                                 int16_t *out)
{
    *lowest = _mm256_min_epu16(*lowest, samples), *highest = _mm256_max_epu16(*highest, samples);
    store(out, _mm256_sub_epi16(_mm256_mullo_epi16(samples, levels->scale), levels->biased_black));
}

/* Returns how many lay below black. */
ISP_INLINE int offset_carefully(const uint16_t *samples, isp_index count, const offset_levels *levels, int16_t *out)
{
    __m256i kept = ZEROS;
    for (isp_index x = 0; x < count; x += 16) {
        const __m256i wanted = first_lanes(count - x);
        const __m256i level =
            justified(x + 16 <= count ? load(samples + x) : last_samples(samples + x, wanted), levels);
        const __m256i floored = _mm256_max_epu16(level, levels->black);
        kept = _mm256_sub_epi16(kept, _mm256_and_si256(_mm256_cmpeq_epi16(floored, level), wanted));
        store(out + x, _mm256_sub_epi16(floored, levels->biased_black));
    }
    return (int)count - sum_of_16(kept);
}

/* It fills `out` to a multiple of 16. */
#define TWIN_OF_offset_row offset_row_avx2
KERNEL void offset_row_avx2(uint16_1d samples, uint16_1d white, uint16_1d black, int64_t justify, int16_1d out,
                            int16_2d extremes, Progress *progress, FrameState *state)
{
    const isp_index width = samples.shape[0];
    if (width % 2) {
        offset_row_plain(samples, white, black, justify, out, extremes, progress, state);
        return;
    }
    const __m256i blacks = alternate(black.data[0], black.data[1]);
    const offset_levels levels = {alternate(white.data[0], white.data[1]), blacks, all_16(1 << justify),
                                  _mm256_xor_si256(blacks, all_16(BIAS))};
    __m256i peaks = ZEROS;
    for (isp_index start = 0; start < width; start += STRETCH, extremes.data += 2) {
        const isp_index count = min_int64(width - start, STRETCH);
        const uint16_t *const run = samples.data + start;
        int16_t *const pixels = out.data + start;
        __m256i lowest[2] = {all_16(-1), all_16(-1)}, highest[2] = {ZEROS, ZEROS};
        isp_index x = 0;
        for (; x + 64 <= count; x += 64)
            for (int v = 0; v < 4; v++) {
                if (v % 2 == 0) prefetch_ahead(run + x + 16 * v, 4096);
                offset_hopefully(load_once(run + x + 16 * v), &levels, lowest + v % 2, highest + v % 2,
                                 pixels + x + 16 * v);
            }
        for (; x + 16 <= count; x += 16) offset_hopefully(load_once(run + x), &levels, lowest, highest, pixels + x);
        if (x < count)
            offset_hopefully(last_samples(run + x, first_lanes(count - x)), &levels, lowest, highest, pixels + x);

        const __m256i peak = _mm256_max_epu16(highest[0], highest[1]), top = justified(peak, &levels);
        const __m256i bottom = justified(_mm256_min_epu16(lowest[0], lowest[1]), &levels);
        peaks = _mm256_max_epu16(peaks, peak);
        extremes.data[0] = (int16_t)(least_of_16(_mm256_subs_epu16(bottom, blacks)) - BIAS);
        extremes.data[1] = (int16_t)(most_of_16(_mm256_subs_epu16(top, blacks)) - BIAS);
        if (has_any(_mm256_or_si256(_mm256_subs_epu16(peak, levels.white), _mm256_subs_epu16(blacks, bottom))))
            progress->below_black += offset_carefully(run, count, &levels, pixels);
    }
    state->peak = max_int32(state->peak, most_of_16(peaks));
}

/* All ones for each of 16 pixels, unless it is high, and well over one of the two of its colour on either side. */
ISP_INLINE __m256i cannot_be_hot(const int16_t *at, __m256i step, __m256i high)
{
    const __m256i left = _mm256_min_epi16(load(at - 4), load(at - 2));
    const __m256i right = _mm256_min_epi16(load(at + 2), load(at + 4));
    return _mm256_cmpgt_epi16(_mm256_max_epi16(_mm256_adds_epi16(_mm256_max_epi16(left, right), step), high), load(at));
}

/* Likewise, unless it is dead, and well under the nearest two of its colour. */
ISP_INLINE __m256i cannot_be_dead(const int16_t *at, __m256i step, __m256i dead)
{
    const __m256i darker = _mm256_min_epi16(load(at - 2), load(at + 2));
    return _mm256_cmpgt_epi16(load(at), _mm256_min_epi16(_mm256_subs_epi16(darker, step), dead));
}

/* All ones for each of 16 pixels that is a suspect. Steps are unsigned, and above 0. */
ISP_INLINE __m256i suspect_lanes(const int16_t *at, const int32_t *limits)
{
    const __m256i left = load(at - 2), here = load(at), right = load(at + 2), far_left = load(at - 4),
                  far_right = load(at + 4);
    const __m256i darkest =
        _mm256_min_epi16(_mm256_min_epi16(left, right), _mm256_min_epi16(load(at - 1), load(at + 1)));
    const __m256i second = _mm256_max_epi16( /* the second brightest of the four */
        _mm256_max_epi16(_mm256_min_epi16(left, right), _mm256_min_epi16(far_left, far_right)),
        _mm256_min_epi16(_mm256_max_epi16(left, right), _mm256_max_epi16(far_left, far_right)));
    const __m256i rise = _mm256_sub_epi16(here, _mm256_min_epi16(second, here));
    const __m256i dip = _mm256_sub_epi16(_mm256_max_epi16(darkest, here), here);
    const __m256i not_hot = _mm256_or_si256(_mm256_subs_epu16(all_16(limits[HIGH_STEP_LIMIT]), rise),
                                            _mm256_cmpgt_epi16(all_16(limits[HIGH_LIMIT]), here));
    const __m256i not_dead = _mm256_or_si256(_mm256_subs_epu16(all_16(limits[LEAST_STEP_LIMIT]), dip),
                                             _mm256_cmpgt_epi16(here, all_16(limits[DEAD_LIMIT])));
    return _mm256_cmpeq_epi16(_mm256_min_epu16(not_hot, not_dead), ZEROS);
}

enum { STRETCH_BLOCKS = STRETCH / 32 }; /* a stretch is searched in blocks of 32 pixels */

/* Returns a bit for each block that passes a quick test, in those of eight stretches from the `first` that are
 * `wanted`. Which blocks pass is random, so no branch depends on it. `is_dead` is a constant. */
ISP_INLINE uint64_t doubtful_blocks(const int16_t *here, isp_index width, isp_index first, unsigned wanted,
                                    bool is_dead, const int32_t *limits)
{
    const __m256i step = all_16(min_int32(limits[is_dead ? LEAST_STEP_LIMIT : HIGH_STEP_LIMIT], INT16_MAX));
    const __m256i level = all_16(limits[is_dead ? DEAD_LIMIT : HIGH_LIMIT]);
    uint64_t blocks = 0;
    for (; wanted; wanted &= wanted - 1) {
        const int stretch = __builtin_ctz(wanted);
        const int16_t *const start = here + start_of(first + stretch);
        const isp_index length = stop_of(first + stretch, width) - (start - here);
        uint64_t passed = 0;
        for (isp_index x = (length - 1) & -32; x >= 0; x -= 32) {
            const int16_t *const at = start + x;
            const __m256i none =
                is_dead ? _mm256_and_si256(cannot_be_dead(at, step, level), cannot_be_dead(at + 16, step, level))
                        : _mm256_and_si256(cannot_be_hot(at, step, level), cannot_be_hot(at + 16, step, level));
            passed = 2 * passed + ((uint32_t)_mm256_movemask_epi8(none) < UINT32_MAX);
        }
        blocks |= passed << STRETCH_BLOCKS * stretch;
    }
    return blocks;
}

#define TWIN_OF_find_stuck find_stuck_avx2
KERNEL int64_t find_stuck_avx2(int16_1d here, int64_t width, int16_2d extremes, int32_1d limits, uint8_1d marks,
                               int32_1d suspects, int64_t count)
{
    const isp_index stretches = (width - 4 + STRETCH - 1) / STRETCH;
    (void)marks;
    for (isp_index first = 0; first < stretches; first += 8) {
        const __m256i live = first_lanes(2 * min_int64(stretches - first, 8));
        const __m256i both = _mm256_maskload_epi32((const int *)(const void *)&AT2(extremes, first, 0), live);
        const __m256i lowest = _mm256_srai_epi32(_mm256_slli_epi32(both, 16), 16);
        const __m256i highest = _mm256_srai_epi32(both, 16);
        const __m256i lacks_dead = _mm256_cmpgt_epi32(lowest, all_32(limits.data[DEAD_LIMIT]));
        const __m256i lacks_high = _mm256_cmpgt_epi32(all_32(limits.data[HIGH_LIMIT]), highest);
        const unsigned with_dead = bits_of_32(_mm256_andnot_si256(lacks_dead, live));
        const unsigned with_high = bits_of_32(_mm256_andnot_si256(lacks_high, live));
        uint64_t blocks = doubtful_blocks(here.data, width, first, with_dead, true, limits.data) |
                          doubtful_blocks(here.data, width, first, with_high, false, limits.data);
        for (; blocks; blocks &= blocks - 1) {
            const isp_index block = __builtin_ctzll(blocks), stretch = first + block / STRETCH_BLOCKS;
            const isp_index x = start_of(stretch) + block % STRETCH_BLOCKS * 32;
            const __m256i bytes = _mm256_packs_epi16(suspect_lanes(here.data + x, limits.data),
                                                     suspect_lanes(here.data + x + 16, limits.data));
            uint32_t bits = (uint32_t)_mm256_movemask_epi8(_mm256_permute4x64_epi64(bytes, 0xD8));
            for (bits = _bzhi_u32(bits, (unsigned)min_int64(stop_of(stretch, width) - x, 32)); bits; bits &= bits - 1)
                suspects.data[count++] = (int32_t)x + __builtin_ctz(bits);
        }
    }
    return count;
}

/* Two rows, and their weights in pairs for each of the three sums. */
typedef struct {
    const int16_t *upper, *lower;
    __m256i weights[3];
} row_pair;

ISP_INLINE row_pair row_pair_of(int16_2d ring, int16_2d taps, isp_index tap)
{
    return (row_pair){&AT2(ring, AT2(taps, 3, tap), 0), &AT2(ring, AT2(taps, 3, tap + 1), 0),
                      {pair_at(&AT2(taps, 0, tap)), pair_at(&AT2(taps, 1, tap)), pair_at(&AT2(taps, 2, tap))}};
}

/* Each lane gets one column of both rows, so that no half of a multiply-add is idle. */
ISP_INLINE void add_row_pair(const row_pair *rows, isp_index p, int site, __m256i totals[3])
{
    const __m256i lower = load_once(rows->lower + 2 * p);
    const __m256i columns[2] = {_mm256_blend_epi16(_mm256_slli_epi32(lower, 16), load(rows->upper + 2 * p), 0x55),
                                _mm256_blend_epi16(lower, load(rows->upper + 2 * p + 1), 0x55)};
    for (int k = 0; k < 3; k++)
        totals[k] = _mm256_add_epi32(totals[k], _mm256_madd_epi16(columns[k ? !site : site], rows->weights[k]));
}

/* `site`, `count` (1 or 2) and `is_first` are constants. */
ISP_INLINE void sum_row_pairs(const row_pair rows[2], int count, int site, bool is_first, const __m256i unbias[3],
                              isp_index pairs, trickle *coming, uint32_t *const out[3])
{
    for (isp_index p = 0; p < pairs; p += 8) {
        __m256i totals[3];
        for (int k = 0; k < 3; k++) totals[k] = is_first ? unbias[k] : load(out[k] + p);
        for (int i = 0; i < count; i++) add_row_pair(rows + i, p, site, totals), fetch_next(coming);
        for (int k = 0; k < 3; k++) store(out[k] + p, totals[k]);
    }
}

ISP_INLINE void sum_rows_of_site(int16_2d ring, int16_2d taps, isp_index count, int site, isp_index pairs,
                                 uint8_1d bytes, uint32_3d sums)
{
    trickle coming = trickle_of(bytes, max_int64(count / 2, 1) * ((pairs + 7) / 8));
    uint32_t *const out[3] = {&AT3(sums, site, CHROMA, LEAD), &AT3(sums, !site, GREEN, LEAD),
                              &AT3(sums, !site, BESIDE, LEAD)};
    __m256i unbias[3];
    for (int k = 0; k < 3; k++) {
        int64_t weight = 0;
        for (isp_index tap = 0; tap < count; tap++) weight += AT2(taps, k, tap);
        unbias[k] = all_32(weight * BIAS);
    }
    for (isp_index tap = 0; tap < count; tap += 4) {
        const bool are_two = tap + 2 < count;
        const row_pair rows[2] = {row_pair_of(ring, taps, tap), row_pair_of(ring, taps, tap + 2 * are_two)};
        if (are_two && tap == 0)
            sum_row_pairs(rows, 2, site, true, unbias, pairs, &coming, out);
        else if (are_two)
            sum_row_pairs(rows, 2, site, false, unbias, pairs, &coming, out);
        else
            sum_row_pairs(rows, 1, site, tap == 0, unbias, pairs, &coming, out);
    }
}

#define TWIN_OF_sum_rows sum_rows_avx2
KERNEL void sum_rows_avx2(int16_2d ring, int16_2d taps, int64_t count, int64_t site, int64_t pairs, uint8_1d coming,
                          uint32_3d sums)
{
    if (site)
        sum_rows_of_site(ring, taps, count, 1, pairs, coming, sums);
    else
        sum_rows_of_site(ring, taps, count, 0, pairs, coming, sums);
}

/* Two outputs' products, one in each half: even chroma, green, odd chroma. Inputs first lose `guard` bits, if given. */
ISP_INLINE void weigh_two(const uint32_t *const from[4], const int32_t *starts, const uint32_t *weights,
                          isp_index windows, const __m256i *guard, __m256i products[3])
{
    const isp_index first[2][2] = {{starts[0], starts[2]}, {starts[1], starts[3]}};
    products[0] = products[1] = products[2] = ZEROS;
    for (isp_index at = 0; at < WINDOW * windows; at += WINDOW, weights += 4 * GROUP * WINDOW)
        for (int stream = 0; stream < 4; stream++) {
            const uint32_t *const run = from[stream] + at;
            __m256i values =
                _mm256_set_m128i(load_half(run + first[stream / 2][1]), load_half(run + first[stream / 2][0]));
            if (guard) values = _mm256_srlv_epi32(values, *guard);
            __m256i *const total = products + (stream % 2 ? 1 : stream);
            *total = _mm256_add_epi32(*total, _mm256_mullo_epi32(values, load(weights + stream * GROUP * WINDOW)));
        }
}

/* The totals of a group's outputs {0, 2, 4, 6 | 1, 3, 5, 7}, modulo 2^32. */
ISP_INLINE void weigh_group(const uint32_t *const from[4], const int32_t *starts, const uint32_t *weights,
                            isp_index windows, const __m256i *guard, __m256i totals[3])
{
    __m256i folded[2][3];
    for (int h = 0; h < 2; h++) {
        __m256i a[3], b[3];
        weigh_two(from, starts + 8 * h, weights + 4 * h * WINDOW, windows, guard, a);
        weigh_two(from, starts + 8 * h + 4, weights + (4 * h + 2) * WINDOW, windows, guard, b);
        for (int k = 0; k < 3; k++) {
            folded[h][k] = _mm256_add_epi32(_mm256_unpacklo_epi32(a[k], b[k]), _mm256_unpackhi_epi32(a[k], b[k]));
            __asm__ volatile("" : "+x"(folded[h][k])); /* finish these before the next loads begin */
        }
    }
    for (int k = 0; k < 3; k++)
        totals[k] = _mm256_add_epi32(_mm256_unpacklo_epi64(folded[0][k], folded[1][k]),
                                     _mm256_unpackhi_epi64(folded[0][k], folded[1][k]));
}

/* A total that needs more than 32 bits is summed twice: modulo 2^32, and from inputs without their guard bits. */
ISP_INLINE int64_t sum_columns_with(uint32_3d sums, Columns columns, int64_1d scales, int64_1d offsets, Rule rule,
                                    uint8_1d bytes, int16_3d view, int64_t out_y, isp_index windows, bool has_guard)
{
    const uint32_t *const from[4] = {&AT3(sums, 0, CHROMA, 0), &AT3(sums, 0, GREEN, 0), &AT3(sums, 1, CHROMA, 0),
                                     &AT3(sums, 1, GREEN, 0)};
    const __m256i guard = all_32(columns.guard);
    const __m256i shift = all_32(rule.right - 32), highest = all_32(rule.highest);
    __m256i scale[3], bias[3], saturated = ZEROS;
    int16_t *out[3];
    const isp_index lines = bytes.shape[0] / 64 / columns.blocks.shape[0] + 1; /* for each group */
    trickle coming = trickle_of(bytes, lines * columns.blocks.shape[0]);
    for (int k = 0; k < 3; k++) {
        const isp_index c = columns.even_channel ? 2 - k : k;
        scale[k] = _mm256_set1_epi64x(scales.data[c]), bias[k] = _mm256_set1_epi64x(rule.bias - offsets.data[c]);
        out[k] = &AT3(view, c, out_y, 0);
    }
    for (isp_index group = 0; group < columns.blocks.shape[0]; group++) {
        const uint32_t *const weights =
            columns.weights.data + columns.blocks.data[group] * windows * 4 * GROUP * WINDOW;
        const int32_t *const starts = columns.starts.data + 2 * GROUP * group;
        __m256i wrapped[3], rough[3], held[3];
        for (isp_index line = 0; line < lines; line++) fetch_next(&coming);
        weigh_group(from, starts, weights, windows, NULL, wrapped);
        if (has_guard) weigh_group(from, starts, weights, windows, &guard, rough);
        for (int k = 0; k < 3; k++) {
            __m256i totals = wrapped[k];
            if (has_guard) {
                const __m256i rest = _mm256_sub_epi32(totals, _mm256_sllv_epi32(rough[k], guard));
                totals = _mm256_add_epi32(rough[k], _mm256_srlv_epi32(rest, guard));
            }
            const __m256i even = _mm256_add_epi64(_mm256_mul_epu32(totals, scale[k]), bias[k]);
            const __m256i odd = _mm256_add_epi64(_mm256_mul_epu32(_mm256_srli_epi64(totals, 32), scale[k]), bias[k]);
            const __m256i value = _mm256_srav_epi32(_mm256_blend_epi32(_mm256_srli_epi64(even, 32), odd, 0xAA), shift);
            saturated = _mm256_sub_epi32(saturated, _mm256_cmpgt_epi32(value, highest));
            held[k] = _mm256_min_epi32(value, highest); /* a pedestal is too small to reach the lowest code */
        }
        const __m256i two = _mm256_packs_epi32(held[0], held[1]), last = _mm256_packs_epi32(held[2], held[2]);
        store_half(out[0] + GROUP * group, _mm_unpacklo_epi16(low_half(two), high_half(two)));
        store_half(out[1] + GROUP * group, _mm_unpackhi_epi16(low_half(two), high_half(two)));
        store_half(out[2] + GROUP * group, _mm_unpacklo_epi16(low_half(last), high_half(last)));
    }
    return sum_of_32(saturated);
}

#define TWIN_OF_sum_columns sum_columns_avx2
KERNEL int64_t sum_columns_avx2(uint32_3d sums, Columns columns, int64_1d scales, int64_1d offsets, Rule rule,
                                uint8_1d coming, int16_3d view, int64_t out_y)
{
    const isp_index windows = columns.weights.shape[1];
    if (!is_usual(rule) || rule.right < 32 || columns.guard > 10)
        return sum_columns_plain(sums, columns, scales, offsets, rule, coming, view, out_y);
    if (columns.guard)
        return sum_columns_with(sums, columns, scales, offsets, rule, coming, view, out_y, windows, true);
    if (windows == 1) return sum_columns_with(sums, columns, scales, offsets, rule, coming, view, out_y, 1, false);
    return sum_columns_with(sums, columns, scales, offsets, rule, coming, view, out_y, windows, false);
}

#define TWIN_OF_find_unmarked find_unmarked_avx2
KERNEL void find_unmarked_avx2(uint8_1d marks, int32_2d spans, uint8_1d out)
{
    for (isp_index i = 0; i < spans.shape[0]; i++) {
        int32_t x = spans.data[2 * i];
        uint32_t marked = 0;
        do {
            const uint32_t bits = (uint32_t)_mm256_movemask_epi8(_mm256_slli_epi16(load(marks.data + x), 7));
            marked |= _bzhi_u32(bits, (unsigned)min_int32(spans.data[2 * i + 1] - x, 32));
        } while ((x += 32) < spans.data[2 * i + 1]);
        out.data[i] = !marked;
    }
}
