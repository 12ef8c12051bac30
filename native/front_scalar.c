/* The front end's row kernels in plain C. Contracts are in dsp.h. */
#include "dsp.h"

static uint16_t sample_at(const uint8_t *row, size_t x, int packing)
{
    if (packing == ISP_CSI2P10) {
        const uint8_t *group = row + 5 * (x / 4);
        return (uint16_t)(group[x % 4] << 2 | (group[4] >> 2 * (x % 4) & 3));
    }
    if (packing == ISP_CSI2P12) {
        const uint8_t *group = row + 3 * (x / 2);
        return (uint16_t)(group[x % 2] << 4 | (group[2] >> 4 * (x % 2) & 15));
    }
    return row[x];
}

void isp_unpack_scalar(const uint8_t *row, size_t width, int packing, uint16_t *samples)
{
    for (size_t x = 0; x < width; x++) samples[x] = sample_at(row, x, packing);
}

uint16_t isp_offset_scalar(const uint16_t *samples, size_t width, const uint16_t white[2],
                           const uint16_t black[2], int justify, int16_t *pixels, uint32_t *below_black)
{
    uint16_t peak = 0;
    uint32_t below = 0;
    for (size_t x = 0; x < width; x++) {
        const uint16_t sample = samples[x];
        const int32_t level = ((sample < white[x & 1] ? sample : white[x & 1]) << justify) - black[x & 1];
        if (sample > peak) peak = sample;
        below += level < 0;
        pixels[x] = (int16_t)((level < 0 ? 0 : level) - ISP_RING_BIAS);
    }
    *below_black += below;
    return peak;
}

size_t isp_find_suspects_scalar(const int16_t *pixels, size_t start, size_t stop, const uint16_t limits[5],
                                int32_t *suspects)
{
    size_t count = 0;
    for (size_t x = start; x < stop; x++)
        if (isp_is_suspect(pixels + x, limits)) suspects[count++] = (int32_t)x;
    return count;
}

static void sum_rows(const isp_rows *rows, size_t pairs, uint32_t *const sums[3])
{
    for (size_t p = 0; p < pairs; p++) {
        uint32_t chroma = 0, in_place = 0, beside = 0;
        for (size_t i = 0; i < rows->count; i++) {
            const int16_t *pair = rows->pixels[i] + 2 * p, *weights = rows->weights[i];
            const int32_t green = pair[!rows->site] + ISP_RING_BIAS;
            chroma += (uint32_t)(weights[0] * (pair[rows->site] + ISP_RING_BIAS));
            in_place += (uint32_t)(weights[1] * green);
            beside += (uint32_t)(weights[2] * green);
        }
        sums[0][p] = chroma;
        sums[1][p] = in_place;
        sums[2][p] = beside;
    }
}

static void merge(uint32_t *const even[3], uint32_t *const odd[3], size_t pairs, uint32_t *quads)
{
    const uint32_t *left = odd[2] - 1;
    for (size_t p = 0; p < pairs; p++, quads += 4) {
        quads[0] = even[0][p];
        quads[1] = even[1][p] + left[p] + odd[2][p];
        quads[2] = odd[0][p];
        quads[3] = odd[1][p] + even[2][p] + even[2][p + 1];
    }
}

static uint32_t reduce(const isp_front_plan *plan, const isp_scaling *scaling, int16_t *const out[3])
{
    uint32_t saturated = 0;
    for (int32_t x = 0; x < plan->out_width; x++) {
        const uint32_t *quad = plan->quads + plan->pair_starts[2 * x];
        const uint32_t *weight = plan->pair_weights + plan->pair_starts[2 * x + 1];
        uint64_t totals[3] = {0, 0, 0};
        for (int32_t tap = 0; tap < plan->pair_taps; tap++, quad += 4, weight += 4) {
            totals[0] += (uint64_t)quad[0] * weight[0];
            totals[1] += (uint64_t)quad[1] * weight[1] + (uint64_t)quad[3] * weight[3];
            totals[2] += (uint64_t)quad[2] * weight[2];
        }
        for (int c = 0; c < 3; c++) {
            const int64_t product = (int64_t)(totals[c] >> plan->guard) * scaling->scales[c];
            const int64_t value = ((product + scaling->biases[c]) >> plan->rule.shift) - plan->lift;
            saturated += value > plan->rule.highest;
            out[c][x] = (int16_t)(value > plan->rule.highest ? plan->rule.highest : value);
        }
    }
    return saturated;
}

static void mark(const int16_t *pixels, size_t width, const int16_t level[2], int16_t *marks)
{
    for (size_t x = 0; x < width; x++)
        if (pixels[x] >= level[x & 1]) marks[x] = -1;
}

static void validate(const int16_t *marks, const int32_t *spans, size_t count, uint8_t *valid)
{
    for (size_t i = 0; i < count; i++) {
        int marked = 0;
        for (int32_t x = spans[2 * i]; x < spans[2 * i + 1]; x++) marked |= marks[x];
        valid[i] = !marked;
    }
}

void isp_demosaic_span(const uint16_t *above, const uint16_t *here, const uint16_t *below, size_t width,
                       int site, int blue_row, size_t start, size_t stop, uint16_t *rgb)
{
    for (size_t x = start; x < stop; x++) {
        const size_t left = x ? x - 1 : 1, right = x + 1 < width ? x + 1 : x - 1;
        const int32_t across = here[left] + here[right], upright = above[x] + below[x];
        uint16_t *own = rgb + 3 * x + 2 * blue_row, *green = rgb + 3 * x + 1;
        uint16_t *other = rgb + 3 * x + 2 - 2 * blue_row;
        if ((int)(x & 1) == site) {
            *own = here[x];
            *green = (uint16_t)((across + upright + 2) >> 2);
            *other = (uint16_t)((above[left] + above[right] + below[left] + below[right] + 2) >> 2);
        } else {
            *own = (uint16_t)((across + 1) >> 1);
            *green = here[x];
            *other = (uint16_t)((upright + 1) >> 1);
        }
    }
}

static void demosaic(const uint16_t *above, const uint16_t *here, const uint16_t *below, size_t width,
                     int site, int blue_row, uint16_t *rgb)
{
    isp_demosaic_span(above, here, below, width, site, blue_row, 0, width, rgb);
}

void isp_front_init_scalar(isp_dsp *dsp)
{
    dsp->unpack = isp_unpack_scalar;
    dsp->offset = isp_offset_scalar;
    dsp->find_suspects = isp_find_suspects_scalar;
    dsp->sum_rows = sum_rows;
    dsp->merge = merge;
    dsp->reduce = reduce;
    dsp->mark = mark;
    dsp->validate = validate;
    dsp->demosaic = demosaic;
}
