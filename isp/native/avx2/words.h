/* The twins of isp/recognition/words.py and chi2.py. */

/* Interleave the dimensions of 32 points two by two, as the multiply-add takes them. Vectors 0 and 1 of a pair
 * hold points {0-3, 8-11} and {4-7, 12-15}; vectors 2 and 3 the next 16. */
ISP_INLINE void interleave(int16_2d points, isp_index first, int16_t *tile)
{
    for (isp_index k = 0; k < points.shape[0]; k += 2)
        for (isp_index half = 0; half < 32; half += 16, tile += 32) {
            const __m256i a = load_once(&AT2(points, k, first + half)),
                          b = load_once(&AT2(points, k + 1, first + half));
            prefetch_ahead(&AT2(points, k + half / 16, first), 64);
            store(tile, _mm256_unpacklo_epi16(a, b));
            store(tile + 16, _mm256_unpackhi_epi16(a, b));
        }
}

/* A tile's products with `count` (1 or 2) rows of a matrix, plus their offsets. Its pairs of dimensions lie `pitch`
 * values apart. */
ISP_INLINE void tile_products(const int16_t *tile, isp_index pitch, isp_index dimensions, const int16_t *rows,
                              const int32_t *offsets, int count, __m256i sums[2][4])
{
    for (int row = 0; row < count; row++)
        for (int v = 0; v < 4; v++) sums[row][v] = _mm256_set1_epi32(offsets[row]);
    for (isp_index k = 0; k < dimensions; k += 4, tile += 2 * pitch)
        for (int step = 0; step < 2; step++) {
            const int16_t *const first = rows + k + 2 * step;
            const __m256i pairs[2] = {pair_at(first), pair_at(first + (count - 1) * dimensions)};
            for (int v = 0; v < 4; v++) {
                const __m256i points = load_once(tile + pitch * step + 16 * v);
                for (int row = 0; row < count; row++) {
                    sums[row][v] = _mm256_add_epi32(sums[row][v], _mm256_madd_epi16(points, pairs[row]));
                    __asm__("" : "+x"(sums[row][v])); /* or GCC adds in another order, and runs out of registers */
                }
            }
        }
}

#define TWIN_OF_project project_avx2
KERNEL int64_t project_avx2(int16_2d descriptors, int16_2d basis, int32_1d offsets, Rule rule, int32_1d scratch,
                            int16_2d out)
{
    if (!is_usual(rule)) return project_plain(descriptors, basis, offsets, rule, scratch, out);
    int16_t *const tile = (int16_t *)(void *)scratch.data;
    __m256i kept = ZEROS;
    for (isp_index i = 0; i < out.shape[1]; i += 32) {
        interleave(descriptors, i, tile);
        for (isp_index first = 0; first < basis.shape[0]; first += 2) {
            __m256i sums[2][4];
            tile_products(tile, 64, basis.shape[1], &AT2(basis, first, 0), offsets.data + first, 2, sums);
            for (int row = 0; row < 2; row++) {
                __m256i held[4];
                for (int v = 0; v < 4; v++) {
                    const __m256i value =
                        _mm256_srav_epi32(_mm256_add_epi32(sums[row][v], all_32(rule.bias)), all_32(rule.right));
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

/* A *key* is 16 times a word's closeness, plus 15 less its place in a block of 16 words. One maximum then finds both
 * the closest word of a block and its place. Points wait in a queue until there are 32 for a tile. */
enum { KEY_BITS = 4, BLOCK_WORDS = 1 << KEY_BITS, QUEUE = 40 };

ISP_INLINE int64_t largest_size(int16_2d values)
{
    __m256i sizes = ZEROS;
    for (isp_index i = 0; i < values.shape[0] * values.shape[1]; i += 16)
        sizes = _mm256_max_epu16(sizes, _mm256_abs_epi16(load(values.data + i)));
    return most_of_16(sizes);
}

/* Returns whether every key fits 32 bits, and 16 times every coordinate 16. */
ISP_INLINE bool make_keys(int16_2d points, int16_2d words, int32_1d offsets, int32_t *keys)
{
    int32_t lowest = 0; /* no offset is above 0 */
    for (isp_index i = 0; i < words.shape[0]; i++) {
        lowest = min_int32(lowest, offsets.data[i]);
        keys[i] = (int32_t)((uint32_t)offsets.data[i] << KEY_BITS | (~(uint32_t)i & (BLOCK_WORDS - 1)));
    }
    const int64_t size = largest_size(points), reach = words.shape[1] * size * largest_size(words) - lowest;
    return size < 1 << (15 - KEY_BITS) && reach < 1 << (31 - KEY_BITS);
}

/* `at_once` words are compared at a time. */
ISP_INLINE void search_tile(const int16_t *tile, isp_index dimensions, int at_once, int16_2d words, const int32_t *keys,
                            int32_t chosen[32])
{
    int32_t best[32];
    for (int i = 0; i < 32; i++) best[i] = INT32_MIN;
    for (isp_index first = 0; first < words.shape[0]; first += BLOCK_WORDS) {
        __m256i most[4] = {all_32(INT32_MIN), all_32(INT32_MIN), all_32(INT32_MIN), all_32(INT32_MIN)};
        for (isp_index word = first; word < min_int64(first + BLOCK_WORDS, words.shape[0]); word += at_once) {
            __m256i sums[2][4];
            tile_products(tile, 2 * QUEUE, dimensions, words.data + word * dimensions, keys + word, at_once, sums);
            for (int row = 0; row < at_once; row++)
                for (int v = 0; v < 4; v++) most[v] = _mm256_max_epi32(most[v], sums[row][v]);
        }
        for (int v = 0; v < 4; v++) {
            const __m256i closeness = _mm256_srai_epi32(most[v], KEY_BITS), before = load(best + 8 * v);
            const __m256i word = _mm256_or_si256(_mm256_andnot_si256(most[v], all_32(BLOCK_WORDS - 1)), all_32(first));
            const __m256i is_closer = _mm256_cmpgt_epi32(closeness, before);
            store(chosen + 8 * v, _mm256_blendv_epi8(load(chosen + 8 * v), word, is_closer));
            store(best + 8 * v, _mm256_max_epi32(before, closeness));
        }
    }
}

/* Dimensions k and k + 1 of eight points. */
ISP_INLINE __m256i pairs_of_8(int16_2d points, isp_index k, isp_index i)
{
    const __m256i upper = _mm256_slli_epi32(_mm256_cvtepu16_epi32(load_half(&AT2(points, k + 1, i))), 16);
    return _mm256_or_si256(_mm256_cvtepu16_epi32(load_half(&AT2(points, k, i))), upper);
}

/* Adds those of eight points that differ from the very last one, or are it, to the queue; returns their count.
 * The last is a flat patch, as a tenth to a third of them are. A further row of the queue has the points' numbers. */
ISP_INLINE isp_index enqueue(int16_2d points, isp_index i, int32_t *end)
{
    const isp_index last = points.shape[1] - 1;
    __m256i differences = ZEROS;
    for (isp_index k = 0; k < points.shape[0]; k += 2) {
        const __m256i flat = alternate(AT2(points, k, last), AT2(points, k + 1, last));
        differences = _mm256_or_si256(differences, _mm256_xor_si256(pairs_of_8(points, k, i), flat));
        prefetch_ahead(&AT2(points, k + i / 8 % 2, i), 128);
    }
    const unsigned same = bits_of_32(_mm256_cmpeq_epi32(differences, ZEROS));
    const unsigned wanted = (same ^ 0xFF) | (i + 7 == last) << 7;
    uint64_t places = 0;
    for (int lane = 7; lane >= 0; lane--) places = wanted >> lane & 1 ? places << 8 | (unsigned)lane : places;
    const __m256i order = _mm256_cvtepu8_epi32(_mm_cvtsi64_si128((int64_t)places));
    for (isp_index k = 0; k < points.shape[0]; k += 2, end += QUEUE)
        store(end, _mm256_permutevar8x32_epi32(_mm256_slli_epi16(pairs_of_8(points, k, i), KEY_BITS), order));
    store(end, _mm256_add_epi32(order, all_32(i)));
    return __builtin_popcount(wanted);
}

#define TWIN_OF_nearest nearest_avx2
KERNEL void nearest_avx2(int16_2d points, int16_2d words, int32_1d offsets, int32_1d scratch, int32_1d out)
{
    const isp_index dimensions = words.shape[1], count = out.shape[0];
    int32_t *const queue = scratch.data, *const numbers = queue + dimensions / 2 * QUEUE, *const keys = numbers + QUEUE;
    if (!make_keys(points, words, offsets, keys)) {
        nearest_plain(points, words, offsets, scratch, out);
        return;
    }
    int32_1d_fill(out, -1);
    for (isp_index i = 0, queued = 0; i < count || queued > 0; queued -= 32) {
        int32_t chosen[32] = {0};
        for (; i < count && queued < 32; i += 8) queued += enqueue(points, i, queue + queued);
        if (dimensions == 4) /* then the whole tile stays in registers */
            search_tile((const int16_t *)(void *)queue, 4, 1, words, keys, chosen);
        else
            search_tile((const int16_t *)(void *)queue, dimensions, 2, words, keys, chosen);
        for (isp_index k = 0; k < min_int64(queued, 32); k++) out.data[numbers[k]] = chosen[k];
        for (int32_t *row = queue; row <= numbers; row += QUEUE) store(row, load(row + 32));
    }
    const int32_t flat = out.data[count - 1];
    for (isp_index i = 0; i < count; i++) out.data[i] = out.data[i] < 0 ? flat : out.data[i];
}

/* Up to 2^23, a correctly rounded float quotient truncates to the table's entry, and beats a gather. */
#define TWIN_OF_chi2_counts chi2_counts_avx2
KERNEL void chi2_counts_avx2(int32_1d histogram, uint16_2d support, int32_1d totals, int64_t one, int32_1d reciprocals,
                             int32_1d out)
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
                const __m256i reciprocal =
                    _mm256_cvttps_epi32(_mm256_div_ps(ones, _mm256_cvtepi32_ps(_mm256_add_epi32(xs, ys))));
                const __m256i difference = _mm256_sub_epi16(xs, ys); /* the high halves stay 0 */
                const __m256i term = _mm256_mullo_epi32(_mm256_madd_epi16(difference, difference), reciprocal);
                store(out.data + i,
                      _mm256_add_epi32(load(out.data + i), _mm256_sub_epi32(term, _mm256_sllv_epi32(ys, shift))));
            }
        }
    }
}
