/* The twin of isp/stages/demosaic.py's whole image, for the bilinear method. */

/* (a + b + c + d + 2) >> 2. */
ISP_INLINE uint16x8_t average4(uint16x8_t a, uint16x8_t b, uint16x8_t c, uint16x8_t d)
{
    const uint32x4_t low =
        vaddq_u32(vaddl_u16(vget_low_u16(a), vget_low_u16(b)), vaddl_u16(vget_low_u16(c), vget_low_u16(d)));
    return vrshrn_high_n_u32(vrshrn_n_u32(low, 2), vaddq_u32(vaddl_high_u16(a, b), vaddl_high_u16(c, d)), 2);
}

/* 16 pixels that start on a red or blue site, from the 18 columns around them. Loading by parity computes each
 * average only where it is used. */
ISP_INLINE void demosaic_16(const uint16_t *above, const uint16_t *here, const uint16_t *below, bool is_blue_row,
                            uint16_t *rgb)
{
    /* val[0] is the column before a site and val[1] the site; `next` is one pair on. */
    const uint16x8x2_t up = vld2q_u16(above), row = vld2q_u16(here), down = vld2q_u16(below);
    const uint16x8x2_t next = vld2q_u16(here + 2);
    const uint16x8_t next_up = vld2q_u16(above + 2).val[0], next_down = vld2q_u16(below + 2).val[0];
    const uint16x8x2_t own = vzipq_u16(row.val[1], vrhaddq_u16(row.val[1], next.val[1]));
    const uint16x8x2_t green = vzipq_u16(average4(row.val[0], next.val[0], up.val[1], down.val[1]), next.val[0]);
    const uint16x8x2_t other =
        vzipq_u16(average4(up.val[0], next_up, down.val[0], next_down), vrhaddq_u16(next_up, next_down));
    for (int v = 0; v < 2; v++) {
        const uint16x8_t red = is_blue_row ? other.val[v] : own.val[v], blue = is_blue_row ? own.val[v] : other.val[v];
        vst3q_u16(rgb + 24 * v, ((uint16x8x3_t){{red, green.val[v], blue}}));
    }
}

/* As much of the 16 pixels from column x as lies in the row. The column beyond an end mirrors the last but one. */
KERNEL void demosaic_at_end(const uint16_t *const rows[3], isp_index x, isp_index width, bool is_blue_row,
                            uint16_t *line)
{
    uint16_t near[3][18] = {{0}}, rgb[48];
    for (isp_index column = max_int64(x - 1, -1); column <= min_int64(x + 16, width); column++) {
        const isp_index inside = column < 0 ? 1 : column < width ? column : width - 2;
        for (int i = 0; i < 3; i++) near[i][column - x + 1] = rows[i][inside];
    }
    demosaic_16(near[0], near[1], near[2], is_blue_row, rgb);
    for (isp_index i = 3 * max_int64(x, 0); i < 3 * min_int64(x + 16, width); i++) line[i] = rgb[i - 3 * x];
}

#define TWIN_OF_demosaic_image demosaic_image_neon
KERNEL void demosaic_image_neon(uint16_2d mosaic, Demosaicing demosaicing, int32_2d pixels, int32_3d rgb, uint16_2d out)
{
    const isp_index height = mosaic.shape[0], width = mosaic.shape[1];
    if (demosaicing.reach != 1) {
        demosaic_image_plain(mosaic, demosaicing, pixels, rgb, out);
        return;
    }
    for (isp_index y = 0; y < height; y++) {
        const uint16_t *const rows[3] = {&AT2(mosaic, y ? y - 1 : 1, 0), &AT2(mosaic, y, 0),
                                         &AT2(mosaic, y + 1 < height ? y + 1 : y - 1, 0)};
        const bool is_blue_row = (y ^ demosaicing.red_site >> 1) & 1;
        uint16_t *const line = &AT2(out, y, 0);
        isp_index x = (demosaicing.red_site & 1) == is_blue_row ? 2 : 1; /* the first site with a column before it */
        demosaic_at_end(rows, x - 16, width, is_blue_row, line);
        for (; x + 16 < width; x += 16)
            if (is_blue_row)
                demosaic_16(rows[0] + x - 1, rows[1] + x - 1, rows[2] + x - 1, true, line + 3 * x);
            else
                demosaic_16(rows[0] + x - 1, rows[1] + x - 1, rows[2] + x - 1, false, line + 3 * x);
        demosaic_at_end(rows, x, width, is_blue_row, line);
    }
}
