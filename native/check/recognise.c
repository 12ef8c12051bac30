/* Checks of recognition's kernels. Times are for the paper's sizes: 128 to 40 dimensions, 1,000 words. */
#include "trial.h"

#include <string.h>

enum { PATCHES = 2112, WORDS = 1000, VECTORS = 1008, MAX_COUNT = 32767 };

typedef struct {
    size_t dimensions, count, rows;
    const int16_t *points, *matrix;
    const int32_t *offsets;
    int16_t *scratch;
} product;

/* Operands whose sums reach 2^30, which leaves room for the offsets and the rounding bias. */
static product make_product(size_t typical_dimensions, size_t typical_rows)
{
    product p;
    p.dimensions = 4 * choose(1, 34, typical_dimensions / 4);
    p.count = 32 * choose(1, 3, PATCHES / 32);
    p.rows = 4 * choose(1, 12, typical_rows / 4);
    const int64_t point = 1 << choose(0, 15, 8), room = (1 << 30) / (int64_t)p.dimensions / point;
    const int64_t entry = choose(0, 3, 1) ? room < 32768 ? room : 32768 : 1; /* small ones make ties */
    const int64_t offset = entry > 1 ? (1 << 29) - 1 : 1;
    SAMPLES(int16_t, points, p.dimensions * p.count, -point, point - 1);
    SAMPLES(int16_t, matrix, p.rows * p.dimensions, -entry, entry - 1);
    SAMPLES(int32_t, offsets, p.rows, -offset, offset);
    const int32_t quieter = 1 << choose(0, 20, 8);
    for (size_t row = 0; row < p.rows; row++) offsets[row] /= quieter;
    p.points = points;
    p.matrix = matrix;
    p.offsets = offsets;
    p.scratch = block("scratch", 32 * p.dimensions, sizeof(int16_t), SCRATCH);
    return p;
}

static void project(const isp_dsp *dsp, unsigned cpu)
{
    const product p = make_product(128, 40);
    isp_rule rule = {.shift = (int32_t)choose(0, 30, 10)};
    rule.bias = between(0, 1) << rule.shift >> 1;
    rule.highest = (1 << choose(1, 15, 11)) - 1;
    rule.lowest = -rule.highest - 1;
    OUTPUT(int16_t, out, p.rows * p.count);
    BLOCK(uint32_t, saturated, 1);
    MEASURED *saturated =
        dsp->project(p.points, p.dimensions, p.count, p.matrix, p.offsets, p.rows, &rule, p.scratch, out);
}

static void nearest(const isp_dsp *dsp, unsigned cpu)
{
    const product p = make_product(40, WORDS);
    OUTPUT(int32_t, out, p.count);
    MEASURED dsp->nearest(p.points, p.dimensions, p.count, p.matrix, p.offsets, p.rows, p.scratch, out);
}

static void chi2_bin(const isp_dsp *dsp, unsigned cpu)
{
    const int fraction = (int)choose(0, 23, 18);
    const int32_t room = (INT32_MAX >> 1) >> fraction, largest = (room < MAX_COUNT ? room : MAX_COUNT);
    const int32_t most = 1 + ((largest - 1) >> choose(0, 6, 6)), x = (int32_t)sample(1, most);
    const size_t vectors = 16 * choose(1, 8, VECTORS / 16);
    SAMPLES(uint16_t, y, vectors, 0, most);
    BLOCK(int32_t, reciprocals, (size_t)(x + most + 1));
    for (int32_t sum = x; sum <= x + most; sum++) reciprocals[sum] = (1 << fraction) / sum;
    SAMPLES(int32_t, before, vectors, 0, most << fraction);
    BLOCK(int32_t, out, vectors);
    MEASURED dsp->chi2_bin(x, y, vectors, reciprocals, fraction, memcpy(out, before, vectors * sizeof *out));
}

static void chi2_pair(const isp_dsp *dsp, unsigned cpu)
{
    const size_t bins = choose(0, 4000, WORDS);
    const float scales[] = {1, 1e-3f, 1e-30f, 1e30f}, scale = scales[choose(0, 3, 1)];
    SAMPLES(float, x, bins, 0, 1000);
    SAMPLES(float, y, bins, 0, 1000);
    for (size_t k = 0; k < bins; k++) x[k] *= scale, y[k] *= scale;
    const int spoilt = bins && !choose(0, 3, 1);
    if (spoilt) (between(0, 1) ? x : y)[between(0, (int64_t)bins - 1)] = -scale;
    BLOCK(int, negative, 1);
    float *const distance = block("distance", 1, sizeof(float), spoilt ? SCRATCH : CLOSE_FLOATS);
    MEASURED *distance = dsp->chi2_pair(x, y, bins, negative);
}

const check recognise_checks[] = {
    {"project", project, 200},
    {"nearest", nearest, 200},
    {"chi2_bin", chi2_bin, 600},
    {"chi2_pair", chi2_pair, 600},
    {NULL, NULL, 0},
};
