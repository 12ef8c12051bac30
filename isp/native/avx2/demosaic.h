/* The twin of isp/stages/demosaic.py's whole image, for the bilinear method. */

/* (a + b + c + d + 2) >> 2 in 16 bits: averaging twice rounds up twice, which the last term undoes. */
ISP_INLINE __m256i average4(__m256i a, __m256i b, __m256i c, __m256i d)
{
    const __m256i s = _mm256_avg_epu16(a, b), t = _mm256_avg_epu16(c, d);
    const __m256i inexact = _mm256_or_si256(_mm256_xor_si256(a, b), _mm256_xor_si256(c, d));
    const __m256i excess = _mm256_and_si256(_mm256_and_si256(inexact, _mm256_xor_si256(s, t)), _mm256_set1_epi16(1));
    return _mm256_sub_epi16(_mm256_avg_epu16(s, t), excess);
}

ISP_INLINE void store_rgb(uint16_t *rgb, __m256i r, __m256i g, __m256i b)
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

/* 16 pixels from column x. The three vectors of each row are its samples there, and those to their left and right. */
ISP_INLINE void demosaic_16(const __m256i above[3], const __m256i here[3], const __m256i below[3], __m256i on_site,
                            bool is_blue_row, uint16_t *rgb)
{
    const __m256i own = _mm256_blendv_epi8(_mm256_avg_epu16(here[0], here[2]), here[1], on_site);
    const __m256i green = _mm256_blendv_epi8(here[1], average4(here[0], here[2], above[1], below[1]), on_site);
    const __m256i corners = average4(above[0], above[2], below[0], below[2]);
    const __m256i other = _mm256_blendv_epi8(_mm256_avg_epu16(above[1], below[1]), corners, on_site);
    store_rgb(rgb, is_blue_row ? other : own, green, is_blue_row ? own : other);
}

/* At the ends of a row, the column beyond mirrors the last but one. */
ISP_INLINE void load_three(const uint16_t *row, isp_index x, isp_index width, __m256i out[3])
{
    out[1] = load(row + x);
    if (x > 0)
        out[0] = load(row + x - 1);
    else
        out[0] = _mm256_alignr_epi8(out[1], _mm256_set_m128i(low_half(out[1]), _mm_set1_epi16((int16_t)row[1])), 14);
    if (x + 16 < width)
        out[2] = load(row + x + 1);
    else
        out[2] = _mm256_alignr_epi8(_mm256_set_m128i(_mm_set1_epi16((int16_t)row[width - 2]), high_half(out[1])), out[1], 2);
}

#define TWIN_OF_demosaic_image demosaic_image_avx2
KERNEL void demosaic_image_avx2(uint16_2d mosaic, Demosaicing demosaicing, int32_2d pixels, int32_3d rgb, uint16_2d out)
{
    const isp_index height = mosaic.shape[0], width = mosaic.shape[1];
    if (demosaicing.reach != 1 || width < 17) {
        demosaic_image_plain(mosaic, demosaicing, pixels, rgb, out);
        return;
    }
    for (isp_index y = 0; y < height; y++) {
        const uint16_t *const rows[3] = {&AT2(mosaic, y ? y - 1 : 1, 0), &AT2(mosaic, y, 0), &AT2(mosaic, y + 1 < height ? y + 1 : y - 1, 0)};
        const bool is_blue_row = (y ^ demosaicing.red_site >> 1) & 1;
        for (isp_index next = 0; next < width; next += 16) {
            const isp_index x = min_int64(next, width - 16); /* the last step overlaps the one before */
            const bool starts_on_site = ((x ^ demosaicing.red_site) & 1) == is_blue_row;
            __m256i near[3][3];
            prefetch_ahead(rows[2] + x, 2 * width);
            prefetch_ahead(&AT2(out, y, 3 * x), 2048);
            prefetch_ahead(&AT2(out, y, 3 * x), 2048 + 48);
            for (int i = 0; i < 3; i++) load_three(rows[i], x, width, near[i]);
            demosaic_16(near[0], near[1], near[2], starts_on_site ? alternate(-1, 0) : alternate(0, -1), is_blue_row, &AT2(out, y, 3 * x));
        }
    }
}
