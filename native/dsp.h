/* The row kernels that have a variant per instruction set, and the table that holds one set.
 * Every variant of a kernel has the contract written here, and touches only what it names. */
#ifndef ISP_DSP_H
#define ISP_DSP_H

#include "isp.h"

#define ISP_RING_BIAS 32768 /* pixels are stored signed, which is what SIMD multiply-adds take */

/* samples[0, width) from a row of bytes in any packing but ISP_U16. */
typedef void isp_unpack_fn(const uint8_t *row, size_t width, int packing, uint16_t *samples);

/* pixels[x] = max((min(samples[x], white) << justify) - black, 0) - ISP_RING_BIAS, with the levels
 * of column x & 1. Adds the samples below black to *below_black; returns the largest sample.
 * pixels may be the same memory as samples. width <= 2^18, so that 16-bit lanes can count. */
typedef uint16_t isp_offset_fn(const uint16_t *samples, size_t width, const uint16_t white[2],
                               const uint16_t black[2], int justify, int16_t *pixels, uint32_t *below_black);

/* The first x in [start, stop) whose pixel is at or above high[x & 1], while at most one of those 2 and 4
 * columns away is, and which stands out; or stop. Reads pixels[start - 4, stop + 4). */
typedef size_t isp_find_spike_fn(const int16_t *pixels, size_t start, size_t stop, const int16_t high[2],
                                 const int16_t white[2]);

/* Whether a pixel is clipped, or over twice the darker of its colour's two neighbours in the row. */
static inline int isp_stands_out(int16_t pixel, int16_t left, int16_t right, int16_t white)
{
    return pixel >= white || 2 * ((left < right ? left : right) + ISP_RING_BIAS) < pixel + ISP_RING_BIAS;
}

/* Rows of one parity. `site` is the column parity of their red or blue. */
#define ISP_MAX_ROWS 40 /* enough for a frame of 16384 rows */
typedef struct {
    const int16_t *pixels[ISP_MAX_ROWS];
    int16_t weights[ISP_MAX_ROWS][3]; /* of the chroma, of green in place, of green for the columns beside */
    size_t count;
    int site;
} isp_rows;

/* The three weighted sums of the unbiased pixels for each of `pairs` (a multiple of 8), modulo 2^32. */
typedef void isp_sum_rows_fn(const isp_rows *rows, size_t pairs, uint32_t *const sums[3]);

/* Finish green and interleave. even and odd are {chroma, green in place, green for the columns beside}
 * of that column parity. quads[p] = {even[0][p], even[1][p] + odd[2][p - 1] + odd[2][p],
 *                                    odd[0][p],  odd[1][p] + even[2][p] + even[2][p + 1]}. */
typedef void isp_merge_fn(uint32_t *const even[3], uint32_t *const odd[3], size_t pairs, uint32_t *quads);

/* One output row from plan->quads. Totals are 64-bit;
 * out = min((((total >> guard) * scale + bias) >> rule.shift) - lift, rule.highest).
 * scaling and out are in the order even chroma, green, odd chroma. Returns the saturations. */
typedef struct {
    uint32_t scales[3];
    int64_t biases[3];
} isp_scaling;
typedef uint32_t isp_reduce_fn(const isp_front_plan *plan, const isp_scaling *scaling, int16_t *const out[3]);

/* marks[x] |= pixels[x] >= level[x & 1] ? -1 : 0, for `width` (a multiple of 16). */
typedef void isp_mark_fn(const int16_t *pixels, size_t width, const int16_t level[2], int16_t *marks);

/* valid[i] = no mark in spans[i], which is not empty. marks may be read 16 past the end of a span. */
typedef void isp_validate_fn(const int16_t *marks, const int32_t *spans, size_t count, uint8_t *valid);

/* One row of isp_demosaic. `site` is the column parity of this row's red, or blue if `blue_row`. */
typedef void isp_demosaic_fn(const uint16_t *above, const uint16_t *here, const uint16_t *below,
                             size_t width, int site, int blue_row, uint16_t *rgb);

/* As isp_project and isp_nearest. */
typedef uint32_t isp_project_fn(const int16_t *points, size_t dimensions, size_t count, const int16_t *basis,
                                const int32_t *offsets, size_t rows, const isp_rule *rule, int16_t *scratch,
                                int16_t *out);
typedef void isp_nearest_fn(const int16_t *points, size_t dimensions, size_t count, const int16_t *words,
                            const int32_t *offsets, size_t rows, int16_t *scratch, int32_t *out);

/* One bin of isp_chi2_counts, x > 0: out[i] += (x - y[i])^2 * reciprocals[x + y[i]] - (y[i] << fraction). */
typedef void isp_chi2_bin_fn(int32_t x, const uint16_t *y, size_t vectors, const int32_t *reciprocals,
                             int fraction, int32_t *out);

/* One distance of isp_chi2_floats. Sets *negative on a negative input. */
typedef float isp_chi2_pair_fn(const float *x, const float *y, size_t bins, int *negative);

typedef struct {
    isp_unpack_fn *unpack;
    isp_offset_fn *offset;
    isp_find_spike_fn *find_spike;
    isp_sum_rows_fn *sum_rows;
    isp_merge_fn *merge;
    isp_reduce_fn *reduce;
    isp_mark_fn *mark;
    isp_validate_fn *validate;
    isp_demosaic_fn *demosaic;
    isp_project_fn *project;
    isp_nearest_fn *nearest;
    isp_chi2_bin_fn *chi2_bin;
    isp_chi2_pair_fn *chi2_pair;
} isp_dsp;

/* The scalar kernels, overridden by those that `cpu` allows. */
void isp_dsp_init(isp_dsp *dsp, unsigned cpu);

void isp_front_init_scalar(isp_dsp *dsp);
void isp_front_init_avx2(isp_dsp *dsp);
void isp_front_init_neon(isp_dsp *dsp);
void isp_recognise_init_scalar(isp_dsp *dsp);
void isp_recognise_init_avx2(isp_dsp *dsp);
void isp_init_avx512(isp_dsp *dsp);
void isp_recognise_init_neon(isp_dsp *dsp);

/* SIMD variants finish their rows with these. */
isp_unpack_fn isp_unpack_scalar;
isp_offset_fn isp_offset_scalar;
isp_find_spike_fn isp_find_spike_scalar;
isp_chi2_pair_fn isp_chi2_pair_scalar;
void isp_demosaic_span(const uint16_t *above, const uint16_t *here, const uint16_t *below, size_t width,
                       int site, int blue_row, size_t start, size_t stop, uint16_t *rgb);

/* Sample x of a row of bytes. */
static inline uint16_t isp_sample(const uint8_t *row, size_t x, int packing)
{
    if (packing == ISP_CSI2P10) {
        const uint8_t *group = row + 5 * (x / 4);
        return (uint16_t)(group[x % 4] << 2 | (group[4] >> 2 * (x % 4) & 3));
    }
    if (packing == ISP_CSI2P12) {
        const uint8_t *group = row + 3 * (x / 2);
        return (uint16_t)(group[x % 2] << 4 | (group[2] >> 4 * (x % 2) & 15));
    }
    return packing == ISP_U8 ? row[x] : ((const uint16_t *)(const void *)row)[x];
}

/* Ask for bytes that will be read soon, into the second-level cache. */
static inline void isp_prefetch(const void *start, size_t bytes)
{
#if defined(__GNUC__)
    enum { CACHE_LINE = 64 };
    for (size_t at = 0; at < bytes; at += CACHE_LINE) __builtin_prefetch((const char *)start + at, 0, 2);
#else
    (void)start, (void)bytes;
#endif
}

#define ISP_TINY 0x1p-126f /* the divisor where x + y is 0 */

#endif
