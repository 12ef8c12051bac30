/* Recognition's entry points. The arithmetic is in the row kernels. */
#include "dsp.h"

uint32_t isp_project(unsigned cpu, const int16_t *points, size_t dimensions, size_t count,
                     const int16_t *basis, const int32_t *offsets, size_t rows, const isp_rule *rule,
                     int16_t *scratch, int16_t *out)
{
    isp_dsp dsp;
    isp_dsp_init(&dsp, cpu);
    return dsp.project(points, dimensions, count, basis, offsets, rows, rule, scratch, out);
}

void isp_nearest(unsigned cpu, const int16_t *points, size_t dimensions, size_t count,
                 const int16_t *words, const int32_t *offsets, size_t rows, int16_t *scratch, int32_t *out)
{
    isp_dsp dsp;
    isp_dsp_init(&dsp, cpu);
    dsp.nearest(points, dimensions, count, words, offsets, rows, scratch, out);
}

void isp_chi2_counts(unsigned cpu, const int32_t *histogram, size_t bins, const uint16_t *support,
                     const int32_t *totals, size_t vectors, const int32_t *reciprocals, int fraction,
                     int32_t *out)
{
    enum { BINS_AHEAD = 4 };
    isp_dsp dsp;
    isp_dsp_init(&dsp, cpu);
    for (size_t i = 0; i < vectors; i++) out[i] = totals[i] << fraction;
    for (size_t j = 0; j < bins; j++) {
        /* The table is read once a frame, so it is seldom in the cache. */
        if (j + BINS_AHEAD < bins && histogram[j + BINS_AHEAD])
            isp_prefetch(support + (j + BINS_AHEAD) * vectors, vectors * sizeof *support);
        if (histogram[j]) dsp.chi2_bin(histogram[j], support + j * vectors, vectors, reciprocals, fraction, out);
    }
}

int isp_chi2_floats(unsigned cpu, const float *x, size_t n, const float *y, size_t m, size_t bins, float *out)
{
    enum { BLOCK = 8 }; /* rows of y that stay in the first-level cache while every row of x passes */
    isp_dsp dsp;
    isp_dsp_init(&dsp, cpu);
    int negative = 0;
    for (size_t first = 0; first < m; first += BLOCK)
        for (size_t i = 0; i < n; i++)
            for (size_t j = first; j < m && j < first + BLOCK; j++)
                out[i * m + j] = dsp.chi2_pair(x + i * bins, y + j * bins, bins, &negative);
    return negative;
}
