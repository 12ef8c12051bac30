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

/* Lists in `suspects` each x of [start, stop), rising, for which isp_is_suspect holds; returns their count.
 * Reads pixels[start - 4, stop + 4). */
typedef size_t isp_find_suspects_fn(const int16_t *pixels, size_t start, size_t stop, const uint16_t limits[5],
                                    int32_t *suspects);

enum { ISP_BLACK, ISP_LEAST_STEP, ISP_DEAD, ISP_HIGH, ISP_HIGH_STEP }; /* steps are above 0, and dead is under high */
enum { ISP_DEFECT_REACH = 2 };                                         /* rows above and below that are read */

static inline int32_t isp_min(int32_t a, int32_t b) { return a < b ? a : b; }
static inline int32_t isp_max(int32_t a, int32_t b) { return a > b ? a : b; }

/* Whether a pixel is high, over three of the four nearest of its colour, or is dead, under the four nearest. */
static inline int isp_is_suspect(const int16_t *at, const uint16_t limits[5])
{
    const int32_t level = *at + ISP_RING_BIAS;
    if (level <= limits[ISP_DEAD])
        return isp_min(isp_min(at[-2], at[-1]), isp_min(at[1], at[2])) - *at >= limits[ISP_LEAST_STEP];
    const int32_t below = *at - limits[ISP_HIGH_STEP];
    return level >= limits[ISP_HIGH] && (at[-4] <= below) + (at[-2] <= below) + (at[2] <= below) + (at[4] <= below) >= 3;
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
    isp_find_suspects_fn *find_suspects;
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

/* Mends the middle one of five rows of the ring, which is row y and has these white levels. Returns whether
 * it made a pixel white. */
int isp_mend_row(const isp_dsp *dsp, const isp_front_plan *plan, int32_t y, int16_t *const rows[5],
                 const int16_t white[2]);

/* The place `away` from another, or the one on the other side where the frame ends. */
static inline int32_t isp_beside(int32_t place, int32_t away, int32_t length)
{
    return place + away < 0 || place + away >= length ? place - away : place + away;
}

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
isp_find_suspects_fn isp_find_suspects_scalar;
isp_chi2_pair_fn isp_chi2_pair_scalar;
void isp_demosaic_span(const uint16_t *above, const uint16_t *here, const uint16_t *below, size_t width,
                       int site, int blue_row, size_t start, size_t stop, uint16_t *rgb);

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
