/* The twins of isp/recognition/words.py and chi2.py. ARMv8.0 has no dot product. */

/* Copy 16 points side by side. Left a row apart, their coordinates would evict each other from a two-way cache. */
ISP_INLINE void gather(int16_2d points, isp_index first, int16_t *tile)
{
    for (isp_index k = 0; k < points.shape[0]; k++, tile += 16) __builtin_memcpy(tile, &AT2(points, k, first), 32);
}

/* The pieces of `four_products`. Row r of the matrix lies in register r, and its sums are operands a to d. */
#define EACH_ROW(step, ...)                                                                     \
    step(0, 0, 1, 2, 3, __VA_ARGS__) step(1, 4, 5, 6, 7, __VA_ARGS__)                           \
    step(2, 8, 9, 10, 11, __VA_ARGS__) step(3, 12, 13, 14, 15, __VA_ARGS__)
#define START_ROW(r, a, b, c, d, offsets)                                                       \
    "dup %" #a ".4s, " offsets ".s[" #r "]\n dup %" #b ".4s, " offsets ".s[" #r "]\n"           \
    "dup %" #c ".4s, " offsets ".s[" #r "]\n dup %" #d ".4s, " offsets ".s[" #r "]\n"
#define ADD_TO_ROW(r, a, b, c, d, lane)                                                         \
    "smlal %" #a ".4s, v4.4h, v" #r lane "\n smlal2 %" #b ".4s, v4.8h, v" #r lane "\n"          \
    "smlal %" #c ".4s, v5.4h, v" #r lane "\n smlal2 %" #d ".4s, v5.8h, v" #r lane "\n"
#define ADD_DIMENSION(k) "ldp q4, q5, [%[tile], 32 * " #k "]\n" EACH_ROW(ADD_TO_ROW, ".h[" #k "]")
#define SUMS_OF_ROW(r) "=&w"(sums[r][0].low), "=&w"(sums[r][0].high), "=&w"(sums[r][1].low), "=&w"(sums[r][1].high)

/* The tile's products with four rows of a matrix, plus their offsets. Sixteen accumulators give eight multiply-adds
 * a load, and none waits for the one before. From intrinsics, GCC adds a quarter as many copies between registers. */
ISP_INLINE void four_products(const int16_t *tile, isp_index dimensions, const int16_t *rows, const int32_t *offsets,
                              int32x8 sums[4][2])
{
    const int16_t *const end = tile + 16 * dimensions;
    __asm__(EACH_ROW(START_ROW, "%[offsets]")
            "1: ldr d1, [%[rows], %[one]]\n ldr d2, [%[rows], %[two]]\n ldr d3, [%[rows], %[three]]\n"
            "ldr d0, [%[rows]], 8\n"
            ADD_DIMENSION(0) ADD_DIMENSION(1) ADD_DIMENSION(2) ADD_DIMENSION(3)
            "add %[tile], %[tile], 128\n cmp %[tile], %[end]\n b.ne 1b"
            : SUMS_OF_ROW(0), SUMS_OF_ROW(1), SUMS_OF_ROW(2), SUMS_OF_ROW(3), [tile] "+&r"(tile), [rows] "+&r"(rows)
            : [offsets] "w"(vld1q_s32(offsets)), [end] "r"(end), [one] "r"(2 * dimensions),
              [two] "r"(4 * dimensions), [three] "r"(6 * dimensions)
            : "v0", "v1", "v2", "v3", "v4", "v5", "cc", "memory");
}

/* Apply a usual rule, and count in `kept` the values that it did not saturate. */
ISP_INLINE int16x8_t narrowed_8(int32x8 sums, Rule rule, uint32x4_t *kept)
{
    int32x4_t halves[2] = {sums.low, sums.high};
    for (int h = 0; h < 2; h++) {
        const int32x4_t value = vshlq_s32(vaddq_s32(halves[h], all_32(rule.bias)), all_32(-rule.right));
        halves[h] = vminq_s32(vmaxq_s32(value, all_32(rule.lowest)), all_32(rule.highest));
        *kept = vsubq_u32(*kept, vceqq_s32(halves[h], value));
    }
    return vuzp1q_s16(vreinterpretq_s16_s32(halves[0]), vreinterpretq_s16_s32(halves[1]));
}

#define TWIN_OF_project project_neon
KERNEL int64_t project_neon(int16_2d descriptors, int16_2d basis, int32_1d offsets, Rule rule, int32_1d scratch,
                            int16_2d out)
{
    if (!is_usual(rule)) return project_plain(descriptors, basis, offsets, rule, scratch, out);
    int16_t *const tile = (int16_t *)(void *)scratch.data;
    uint32x4_t kept = vdupq_n_u32(0);
    for (isp_index i = 0; i < out.shape[1]; i += 16) {
        gather(descriptors, i, tile);
        for (isp_index first = 0; first < basis.shape[0]; first += 4) {
            int32x8 sums[4][2];
            four_products(tile, basis.shape[1], &AT2(basis, first, 0), offsets.data + first, sums);
            for (int row = 0; row < 4; row++)
                for (int v = 0; v < 2; v++)
                    vst1q_s16(&AT2(out, first + row, i + 8 * v), narrowed_8(sums[row][v], rule, &kept));
        }
    }
    return out.shape[0] * out.shape[1] - vaddvq_u32(kept);
}

ISP_INLINE void keep_closer(int32x4_t closeness, int32x4_t index, int32x4_t *best, int32x4_t *chosen)
{
    *chosen = vbslq_s32(vcgtq_s32(closeness, *best), index, *chosen);
    *best = vmaxq_s32(*best, closeness);
}

/* The nearest words of a tile's points. */
ISP_INLINE void search_tile(const int16_t *tile, int16_2d words, const int32_t *offsets, int32_t chosen[16])
{
    int32x4_t best[4], found[4];
    for (int v = 0; v < 4; v++) best[v] = all_32(INT32_MIN), found[v] = all_32(0);
    for (isp_index first = 0; first < words.shape[0]; first += 4) {
        int32x8 sums[4][2];
        four_products(tile, words.shape[1], &AT2(words, first, 0), offsets + first, sums);
        for (int row = 0; row < 4; row++) {
            const int32x4_t index = all_32(first + row);
            for (int v = 0; v < 4; v++)
                keep_closer(v % 2 ? sums[row][v / 2].high : sums[row][v / 2].low, index, best + v, found + v);
            IN_THIS_ORDER();
        }
    }
    for (int v = 0; v < 4; v++) vst1q_s32(chosen + 4 * v, found[v]);
}

/* A byte of 1 for each of eight points that differs from the very last one. */
ISP_INLINE uint64_t unlike_last(int16_2d points, isp_index i)
{
    int16x8_t differences = all_16(0);
    for (isp_index k = 0; k < points.shape[0]; k++) {
        const int16x8_t last = vld1q_dup_s16(&AT2(points, k, points.shape[1] - 1));
        differences = vorrq_s16(differences, veorq_s16(vld1q_s16(&AT2(points, k, i)), last));
    }
    return bytes_of(vtstq_s16(differences, differences));
}

/* The last point is usually a flat patch, as many are. Those like it get its word, and the others queue for a tile. */
#define TWIN_OF_nearest nearest_neon
KERNEL void nearest_neon(int16_2d points, int16_2d words, int32_1d offsets, int32_1d scratch, int32_1d out)
{
    const isp_index dimensions = words.shape[1], count = out.shape[0];
    int16_t *const tile = (int16_t *)(void *)scratch.data;
    int32_t queue[24] = {(int32_t)count - 1}, chosen[16];
    int32_1d_fill(out, -1);
    for (isp_index i = 0, queued = 1; i < count || queued > 0; queued -= 16) {
        for (; i < count && queued < 16; i += 8)
            for (uint64_t wanted = unlike_last(points, i); wanted; wanted &= wanted - 1)
                queue[queued++] = (int32_t)i + __builtin_ctzll(wanted) / 8;
        for (isp_index k = 0; k < dimensions; k++)
            for (int lane = 0; lane < 16; lane++) tile[16 * k + lane] = AT2(points, k, queue[lane]);
        search_tile(tile, words, offsets.data, chosen);
        for (int lane = 0; lane < 16; lane++) out.data[queue[lane]] = chosen[lane]; /* a stale one is right as well */
        for (int lane = 0; lane < 8; lane++) queue[lane] = queue[16 + lane];
    }
    const int32_t flat = out.data[count - 1];
    for (isp_index i = 0; i < count; i++) out.data[i] = out.data[i] < 0 ? flat : out.data[i];
}

/* What a bin of y adds to a distance, beyond what its support vector's total gave. It may wrap. */
ISP_INLINE uint32_t chi2_term(uint32_t x, uint32_t y, int64_t one, int32_t reciprocal)
{
    return (x - y) * (x - y) * (uint32_t)reciprocal - y * (uint32_t)one;
}

/* A Cortex-A72 divides slowly and cannot gather. Most bins are small, so the terms of those lie in registers, a
 * table for each of their four bytes. A look-up gives 0 for any other bin, whose term is then added on its own. */
#define TWIN_OF_chi2_counts chi2_counts_neon
KERNEL void chi2_counts_neon(int32_1d histogram, uint16_2d support, int32_1d totals, int64_t one, int32_1d reciprocals,
                             int32_1d out)
{
    enum { SMALL = 64 };
    uint32_t terms[SMALL] = {0}, *const sums = (uint32_t *)out.data;
    for (isp_index i = 0; i < out.shape[0]; i++) out.data[i] = totals.data[i] * (int32_t)one;
    for (isp_index j = 0; j < histogram.shape[0]; j++) {
        const uint32_t x = (uint32_t)histogram.data[j];
        if (!x) continue;
        const int32_t *const own = reciprocals.data + x;
        const int known = (int)min_int64(SMALL, reciprocals.shape[0] - x);
        for (int y = 0; y < known; y++) terms[y] = chi2_term(x, (uint32_t)y, one, own[y]);
        uint8_t planes[4][SMALL];
        for (int y = 0; y < SMALL; y++)
            for (int b = 0; b < 4; b++) planes[b][y] = ((const uint8_t *)terms)[4 * y + b];
        const uint8x16x4_t first = vld1q_u8_x4(planes[0]), second = vld1q_u8_x4(planes[1]);
        const uint8x16x4_t third = vld1q_u8_x4(planes[2]), fourth = vld1q_u8_x4(planes[3]);
        const uint16_t *ys = &AT2(support, j, 0);
        for (uint32_t *to = sums; to < sums + out.shape[0]; to += 16, ys += 16) {
            const uint8x16_t places = vqmovn_high_u16(vqmovn_u16(vld1q_u16(ys)), vld1q_u16(ys + 8));
            const uint8x16_t bytes[4] = {vqtbl4q_u8(first, places), vqtbl4q_u8(second, places),
                                         vqtbl4q_u8(third, places), vqtbl4q_u8(fourth, places)};
            const uint8x16_t even[2] = {vzip1q_u8(bytes[0], bytes[2]), vzip2q_u8(bytes[0], bytes[2])};
            const uint8x16_t odd[2] = {vzip1q_u8(bytes[1], bytes[3]), vzip2q_u8(bytes[1], bytes[3])};
            for (int v = 0; v < 4; v++) {
                const uint8x16_t found =
                    v % 2 ? vzip2q_u8(even[v / 2], odd[v / 2]) : vzip1q_u8(even[v / 2], odd[v / 2]);
                vst1q_u32(to + 4 * v, vaddq_u32(vld1q_u32(to + 4 * v), vreinterpretq_u32_u8(found)));
            }
            const uint8x8_t nibbles = vshrn_n_u16(vreinterpretq_u16_u8(vcgeq_u8(places, vdupq_n_u8(SMALL))), 4);
            uint64_t large = vget_lane_u64(vreinterpret_u64_u8(nibbles), 0) & UINT64_C(0x1111111111111111);
            for (; large; large &= large - 1) {
                const int i = __builtin_ctzll(large) / 4;
                to[i] += chi2_term(x, ys[i], one, own[ys[i]]);
            }
        }
    }
}
