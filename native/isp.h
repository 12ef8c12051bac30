/* The hot loops of viewfinder-isp. Freestanding C99: no allocation, no globals, no libc.
 * Integer kernels equal their Numba twins, in the stages' files, bit for bit. Nothing needs SIMD alignment.
 * Right shifts of negative numbers are taken to be arithmetic. */
#ifndef ISP_H
#define ISP_H

#include <stddef.h>
#include <stdint.h>

/* cffi begin */
enum { ISP_CPU_AVX2 = 1, ISP_CPU_NEON = 2, ISP_CPU_AVX512 = 4 }; /* AVX512: F, BW, VL and VNNI */
enum { ISP_U16, ISP_U8, ISP_CSI2P10, ISP_CSI2P12 };

/* x becomes (x + bias) >> shift, saturated to [lowest, highest]. */
typedef struct {
    int64_t bias;
    int32_t shift, lowest, highest;
} isp_rule;

/* Offset, defects, bilinear demosaic and area downscale in one pass, with no full-size RGB image.
 * The demosaic is linear, so its [1 2 1] kernels are folded into the area weights (see
 * isp/stages/fused.py). Columns go in Bayer pairs; `pairs` is (width + 1) / 2 rounded up to a multiple
 * of 8; one of 16, with scratch that starts on cache lines, is fastest. */
typedef struct {
    int32_t width, height, pairs, packing;
    int32_t red_site;           /* 2y + x of red in the top-left 2x2 */
    int32_t justify;            /* left shift from a sample to UQ0.16 */
    uint16_t white[4];          /* by 2y + x, in samples */
    uint16_t black[4];          /* by 2y + x, UQ0.16, less the pedestal; below white << justify */

    /* Defects are mended as for a viewfinder in isp/stages/defects.py. */
    int32_t mends;                 /* 0 mends nothing, which a side under 10 needs */
    uint16_t defect_limits[5];     /* UQ0.16: black, least step, dead, high, high step */
    int32_t listed_column_count;
    const int32_t *listed_columns;
    const int32_t *listed_starts;  /* [height + 1]: each row's first entry of listed_samples; NULL for no list */
    const int32_t *listed_samples; /* the column of each */

    int32_t out_width, out_height; /* out_width is a multiple of 4 */
    const int32_t *row_spans;      /* [out_height][2]: the rows under an output row, end excluded */
    const int32_t *column_spans;   /* [out_width][2] */
    int32_t row_taps;              /* the longest row span, plus 2 */
    const int16_t *row_weights;    /* [out_height][row_taps][2]: smoothed and plain, from span start - 1 */
    int32_t pair_taps;             /* even */
    const int32_t *pair_starts;    /* [out_width][2]: offsets into quads and into pair_weights */
    const uint32_t *pair_weights;  /* [][pair_taps][4], laid out as quads */
    int32_t guard;                 /* bits cut from a 64-bit total to leave 31 */
    uint32_t scales[3];            /* R, G, B; below 2^31 */
    isp_rule rule;                 /* to the viewfinder; its shift leaves a number below 2^16 */
    int64_t lifts[3];              /* R, G, B, from 0: added to rule.bias. With `lift`, they take the pedestal off */
    int32_t lift;                  /* subtracted after the shift; below 2^14, and at most -rule.lowest */

    /* Scratch. */
    int16_t *ring;     /* [row_taps + 2][2 * pairs]: offset pixels, less 32768 */
    uint8_t *clips;    /* [row_taps + 2]: whether that row of the ring may hold a clipped sample */
    int32_t *suspects; /* [2 * pairs] */
    uint32_t *sums;    /* [6 * (pairs + 16) + 16] */
    uint32_t *quads;   /* [pairs + pair_taps][4]: chroma and green of the even column, then of the odd */
    int16_t *marks;    /* [2 * pairs + 16] */
} isp_front_plan;

typedef struct {
    uint32_t peak;        /* the largest sample */
    uint32_t below_black; /* saturations of the offset */
    uint32_t saturated;   /* saturations of the downscale */
} isp_front_counts;

/* Each call takes the ISP_CPU_* flags that it may use; 0 runs the scalar code. */

/* view is [3][out_height][out_width]; valid is 0 where a sample under the pixel is clipped and not mended. */
void isp_front_end(unsigned cpu, const isp_front_plan *plan, const uint8_t *frame, size_t stride,
                   int16_t *view, uint8_t *valid, isp_front_counts *counts);

/* samples is [height][width], from rows of bytes in any packing but ISP_U16. */
void isp_unpack(unsigned cpu, const uint8_t *frame, size_t stride, size_t width, size_t height, int packing,
                uint16_t *samples);

/* Bilinear, rounded half up, mirrored without repeating the edge. rgb is [height][width][3]; both >= 2. */
void isp_demosaic(unsigned cpu, const uint16_t *mosaic, size_t width, size_t height, int red_site,
                  uint16_t *rgb);

/* Points are [dimensions][count], count a multiple of 32; matrices are [rows][dimensions], both
 * multiples of 4. Sums are 32-bit. scratch holds 32 * dimensions values. */

/* out[row][i] = rule(basis[row] . points[][i] + offsets[row]); returns the saturations. */
uint32_t isp_project(unsigned cpu, const int16_t *points, size_t dimensions, size_t count,
                     const int16_t *basis, const int32_t *offsets, size_t rows, const isp_rule *rule,
                     int16_t *scratch, int16_t *out);

/* out[i] = the first row with the largest words[row] . points[][i] + offsets[row]. */
void isp_nearest(unsigned cpu, const int16_t *points, size_t dimensions, size_t count,
                 const int16_t *words, const int32_t *offsets, size_t rows, int16_t *scratch, int32_t *out);

/* out[i] = sum over bins of (x - y)^2 * reciprocals[x + y], or of y << fraction where x is 0, for
 * x in histogram and y in support[][i]. reciprocals[s] = floor(2^fraction / s), fraction <= 23.
 * totals[i] is the sum of support[][i]; counts are below 2^15; vectors is a multiple of 16. */
void isp_chi2_counts(unsigned cpu, const int32_t *histogram, size_t bins, const uint16_t *support,
                     const int32_t *totals, size_t vectors, const int32_t *reciprocals, int fraction,
                     int32_t *out);

/* out[i][j] = sum (x[i] - y[j])^2 / (x[i] + y[j]), with 0 / 0 = 0; returns 1 if an input was negative. */
int isp_chi2_floats(unsigned cpu, const float *x, size_t n, const float *y, size_t m, size_t bins, float *out);
/* cffi end */

#endif
