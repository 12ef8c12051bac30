/* Recognition's kernels in plain C. Contracts are in dsp.h. */
#include "dsp.h"

/* Copy point i into scratch, where its coordinates are adjacent. */
static void gather(const int16_t *points, size_t dimensions, size_t count, size_t i, int16_t *scratch)
{
    for (size_t k = 0; k < dimensions; k++) scratch[k] = points[k * count + i];
}

static int32_t dot(const int16_t *a, const int16_t *b, size_t dimensions, int32_t sum)
{
    for (size_t k = 0; k < dimensions; k++) sum += a[k] * b[k];
    return sum;
}

static uint32_t project(const int16_t *points, size_t dimensions, size_t count, const int16_t *basis,
                        const int32_t *offsets, size_t rows, const isp_rule *rule, int16_t *scratch,
                        int16_t *out)
{
    uint32_t saturated = 0;
    for (size_t i = 0; i < count; i++) {
        gather(points, dimensions, count, i, scratch);
        for (size_t row = 0; row < rows; row++) {
            const int32_t start = offsets[row] + (int32_t)rule->bias;
            const int32_t value = dot(scratch, basis + row * dimensions, dimensions, start) >> rule->shift;
            const int32_t held = value < rule->lowest ? rule->lowest : value > rule->highest ? rule->highest : value;
            saturated += held != value;
            out[row * count + i] = (int16_t)held;
        }
    }
    return saturated;
}

static void nearest(const int16_t *points, size_t dimensions, size_t count, const int16_t *words,
                    const int32_t *offsets, size_t rows, int16_t *scratch, int32_t *out)
{
    for (size_t i = 0; i < count; i++) {
        int32_t best = INT32_MIN, chosen = 0;
        gather(points, dimensions, count, i, scratch);
        for (size_t row = 0; row < rows; row++) {
            const int32_t closeness = dot(scratch, words + row * dimensions, dimensions, offsets[row]);
            if (closeness > best) {
                best = closeness;
                chosen = (int32_t)row;
            }
        }
        out[i] = chosen;
    }
}

static void chi2_bin(int32_t x, const uint16_t *y, size_t vectors, const int32_t *reciprocals, int fraction,
                     int32_t *out)
{
    for (size_t i = 0; i < vectors; i++)
        out[i] += (x - y[i]) * (x - y[i]) * reciprocals[x + y[i]] - (y[i] << fraction);
}

float isp_chi2_pair_scalar(const float *x, const float *y, size_t bins, int *negative)
{
    float total = 0;
    for (size_t start = 0; start < bins; start += 64) { /* short runs keep the rounding error small */
        float run = 0;
        for (size_t k = start; k < bins && k < start + 64; k++) {
            const float sum = x[k] + y[k], difference = x[k] - y[k];
            if (x[k] < 0 || y[k] < 0) *negative = 1;
            run += difference * (difference / (sum > ISP_TINY ? sum : ISP_TINY));
        }
        total += run;
    }
    return total;
}

void isp_recognise_init_scalar(isp_dsp *dsp)
{
    dsp->project = project;
    dsp->nearest = nearest;
    dsp->chi2_bin = chi2_bin;
    dsp->chi2_pair = isp_chi2_pair_scalar;
}
