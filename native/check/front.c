/* Checks of the front end's kernels and of its two drivers. Times are for a 1640x1232 frame or its rows. */
#include "trial.h"

enum { WIDTH = 1640, HEIGHT = 1232, PAIRS = 824, MAX_WEIGHT = 320 };

static size_t row_bytes(int packing, size_t width)
{
    if (packing == ISP_CSI2P10) return (width + 3) / 4 * 5;
    if (packing == ISP_CSI2P12) return (width + 1) / 2 * 3;
    return packing == ISP_U16 ? 2 * width : width;
}

static int32_t bit_length(uint64_t value) { return value ? 1 + bit_length(value >> 1) : 0; }

static void choose_levels(int bits, size_t count, uint16_t *white, uint16_t *black)
{
    for (size_t i = 0; i < count; i++) {
        white[i] = (uint16_t)((1 << bits) - 1 - choose(0, 1, 0) * (size_t)between(0, 1 << (bits - 1)));
        black[i] = (uint16_t)(between(0, (white[i] << (16 - bits)) - 1) >> choose(0, 16, 4));
    }
}

/* The inputs under each output, as an area resize has them. */
static const int32_t *area_spans(int64_t inputs, int64_t outputs, int32_t *longest)
{
    BLOCK(int32_t, spans, 2 * (size_t)outputs);
    *longest = 0;
    for (int64_t i = 0; i < outputs; i++) {
        spans[2 * i] = (int32_t)(i * inputs / outputs);
        spans[2 * i + 1] = (int32_t)(((i + 1) * inputs + outputs - 1) / outputs);
        if (spans[2 * i + 1] - spans[2 * i] > *longest) *longest = spans[2 * i + 1] - spans[2 * i];
    }
    return spans;
}

/* What `reduce` reads, given the width. Weights are random, which tries more than real ones would; the
 * guard and the shift are the smallest that keep the contract for quads up to `largest_quad`. */
static void plan_columns(isp_front_plan *plan, uint64_t largest_quad)
{
    int32_t longest;
    plan->pairs = ((plan->width + 1) / 2 + 7) / 8 * 8;
    plan->out_width = 4 * (int32_t)choose(1, 80, 80);
    plan->column_spans = area_spans(plan->width, plan->out_width, &longest);
    plan->pair_taps = (longest + 6) / 4 * 2;

    const int32_t length = 4 * plan->pair_taps, sets = (int32_t)choose(1, 8, 8);
    SAMPLES(uint32_t, pair_weights, (size_t)(sets * length), 0, 4 * MAX_WEIGHT);
    BLOCK(int32_t, pair_starts, 2 * (size_t)plan->out_width);
    for (int32_t x = 0; x < plan->out_width; x++) {
        pair_starts[2 * x] = (plan->column_spans[2 * x] - 1) / 2 * 4;
        pair_starts[2 * x + 1] = x % sets * length;
    }
    plan->pair_weights = pair_weights;
    plan->pair_starts = pair_starts;
    plan->quads = block("quads", 4 * (size_t)(plan->pairs + plan->pair_taps), sizeof(uint32_t), EXACT);

    const int32_t total_bits = bit_length(largest_quad * 4 * MAX_WEIGHT * 2 * (uint64_t)plan->pair_taps);
    plan->guard = total_bits > 31 ? total_bits - 31 : 0;
    for (int c = 0; c < 3; c++) plan->scales[c] = (uint32_t)between(1 << 29, INT32_MAX - (1 << 16));
    plan->rule.shift = total_bits - plan->guard + 31 - 16;
    plan->rule.bias = between(0, 1) << (plan->rule.shift - 1);
    plan->rule.highest = (1 << choose(8, 15, 15)) - 1;
    plan->lift = (int32_t)between(0, plan->rule.highest / 4);
    for (int c = 0; c < 3; c++) plan->lifts[c] = between(0, 255) << (plan->rule.shift - 8);
}

static void unpack(const isp_dsp *dsp, unsigned cpu)
{
    const int packing = (int)choose(ISP_U8, ISP_CSI2P12, ISP_CSI2P10);
    const size_t width = choose(1, 700, WIDTH);
    SAMPLES(uint8_t, row, row_bytes(packing, width), 0, 255);
    OUTPUT(uint16_t, samples, width);
    MEASURED dsp->unpack(row, width, packing, samples);
}

static void offset(const isp_dsp *dsp, unsigned cpu)
{
    const size_t width = choose(0, 48, 1) ? choose(1, 700, WIDTH) : 1 << 18;
    const int bits = (int)choose(2, 16, 10), in_place = (int)choose(0, 1, 0);
    const int32_t largest = choose(0, 3, 1) ? (1 << bits) - 1 : UINT16_MAX;
    uint16_t white[2], black[2];
    choose_levels(bits, 2, white, black);
    SAMPLES(uint16_t, samples, width, 0, largest);
    OUTPUT(int16_t, pixels, width);
    OUTPUT(uint32_t, below_black, 1);
    BLOCK(uint16_t, peak, 1);
    int16_t *const out = in_place ? (int16_t *)samples : pixels;
    MEASURED *peak = dsp->offset(samples, width, white, black, 16 - bits, out, below_black);
}

static void choose_defect_limits(uint16_t limits[5])
{
    limits[ISP_BLACK] = (uint16_t)between(0, 4096);
    limits[ISP_DEAD] = (uint16_t)between(limits[ISP_BLACK], 8192);
    limits[ISP_HIGH] = (uint16_t)between(16384, UINT16_MAX);
    limits[ISP_LEAST_STEP] = (uint16_t)(between(256, UINT16_MAX) >> choose(0, 8, 0));
    limits[ISP_HIGH_STEP] = (uint16_t)(between(256, UINT16_MAX) >> choose(0, 8, 0));
}

static void find_suspects(const isp_dsp *dsp, unsigned cpu)
{
    const size_t start = 4 + choose(0, 70, 0), stop = start + (choose(0, 15, 1) ? choose(0, 700, WIDTH) : 9000);
    const int64_t rarity = (int64_t)choose(0, 100, 2 * WIDTH);
    BLOCK(uint16_t, limits, 5);
    choose_defect_limits(limits);
    BLOCK(int16_t, pixels, stop + 4);
    for (size_t x = 0; x < stop + 4; x++) {
        const int64_t plain = between(limits[ISP_DEAD] + 1, limits[ISP_HIGH] - 1) - ISP_RING_BIAS;
        pixels[x] = (int16_t)(between(0, rarity) ? plain : sample(INT16_MIN, INT16_MAX));
    }
    OUTPUT(int32_t, suspects, stop - start);
    BLOCK(uint32_t, count, 1);
    MEASURED *count = (uint32_t)dsp->find_suspects(pixels, start, stop, limits, suspects);
}

static void sum_rows(const isp_dsp *dsp, unsigned cpu)
{
    const size_t pairs = 8 * choose(1, 12, PAIRS / 8);
    isp_rows rows;
    rows.count = choose(0, ISP_MAX_ROWS, 4);
    rows.site = (int)between(0, 1);
    SAMPLES(int16_t, ring, rows.count * 2 * pairs, INT16_MIN, INT16_MAX);
    for (size_t i = 0; i < rows.count; i++) {
        rows.pixels[i] = ring + i * 2 * pairs;
        for (int k = 0; k < 3; k++) rows.weights[i][k] = (int16_t)sample(0, 6 * MAX_WEIGHT);
    }
    OUTPUT(uint32_t, chroma, pairs);
    OUTPUT(uint32_t, in_place, pairs);
    OUTPUT(uint32_t, beside, pairs);
    uint32_t *const sums[3] = {chroma, in_place, beside};
    MEASURED dsp->sum_rows(&rows, pairs, sums);
}

static void merge(const isp_dsp *dsp, unsigned cpu)
{
    const size_t pairs = 8 * choose(1, 12, PAIRS / 8);
    uint32_t *columns[2][3];
    for (size_t i = 0; i < 6; i++) {
        SAMPLES(uint32_t, sums, pairs + (i % 3 == 2), 0, UINT32_MAX);
        columns[i / 3][i % 3] = sums + (i == 5);
    }
    OUTPUT(uint32_t, quads, 4 * pairs);
    MEASURED dsp->merge(columns[0], columns[1], pairs, quads);
}

static void reduce(const isp_dsp *dsp, unsigned cpu)
{
    const int64_t largest_quad = UINT32_MAX >> choose(0, 20, 6);
    isp_front_plan plan = {.width = (int32_t)choose(2, 5000, WIDTH)};
    plan_columns(&plan, (uint64_t)largest_quad);
    for (int32_t i = 0; i < 4 * (plan.pairs + plan.pair_taps); i++) plan.quads[i] = (uint32_t)sample(0, largest_quad);
    OUTPUT(int16_t, even, (size_t)plan.out_width);
    OUTPUT(int16_t, green, (size_t)plan.out_width);
    OUTPUT(int16_t, odd, (size_t)plan.out_width);
    BLOCK(uint32_t, saturated, 1);
    int16_t *const out[3] = {even, green, odd};
    isp_scaling scaling;
    for (int c = 0; c < 3; c++) {
        scaling.scales[c] = plan.scales[c];
        scaling.biases[c] = plan.rule.bias + plan.lifts[c];
    }
    MEASURED *saturated = dsp->reduce(&plan, &scaling, out);
}

static void mark(const isp_dsp *dsp, unsigned cpu)
{
    const size_t width = 16 * choose(1, 12, PAIRS / 8);
    SAMPLES(int16_t, pixels, width, INT16_MIN, INT16_MAX);
    SAMPLES(int16_t, level, 2, INT16_MIN, INT16_MAX);
    SAMPLES(int16_t, marks, width, -1, 0);
    MEASURED dsp->mark(pixels, width, level, marks);
}

static void validate(const isp_dsp *dsp, unsigned cpu)
{
    const size_t width = choose(2, 2000, WIDTH), count = choose(1, 320, 320);
    int32_t longest;
    const int32_t *const spans = area_spans((int64_t)width, (int64_t)count, &longest);
    BLOCK(int16_t, marks, width + 16);
    for (size_t x = 0; x < width + 16; x++) marks[x] = between(0, 2 * longest) ? 0 : -1;
    OUTPUT(uint8_t, valid, count);
    MEASURED dsp->validate(marks, spans, count, valid);
}

static void demosaic_row(const isp_dsp *dsp, unsigned cpu)
{
    const size_t width = choose(2, 700, WIDTH);
    const int site = (int)between(0, 1), blue_row = (int)between(0, 1);
    SAMPLES(uint16_t, above, width, 0, UINT16_MAX);
    SAMPLES(uint16_t, here, width, 0, UINT16_MAX);
    SAMPLES(uint16_t, below, width, 0, UINT16_MAX);
    OUTPUT(uint16_t, rgb, 3 * width);
    MEASURED dsp->demosaic(above, here, below, width, site, blue_row, rgb);
}

static void demosaic_frame(const isp_dsp *dsp, unsigned cpu)
{
    const size_t width = choose(2, 200, WIDTH), height = choose(2, 9, HEIGHT);
    const int red_site = (int)between(0, 3);
    SAMPLES(uint16_t, mosaic, width * height, 0, UINT16_MAX);
    OUTPUT(uint16_t, rgb, 3 * width * height);
    MEASURED isp_demosaic(cpu, mosaic, width, height, red_site, rgb);
}

/* Unlike a picture, random samples are full of suspects, so the timed frame is not mended. */
static void plan_defects(isp_front_plan *plan)
{
    plan->mends = plan->width >= 10 && plan->height >= 10 && choose(0, 7, 0);
    choose_defect_limits(plan->defect_limits);
    if (!choose(0, 1, 0)) return;
    BLOCK(int32_t, starts, (size_t)plan->height + 1);
    for (int32_t y = 0; y <= plan->height; y++) starts[y] = y ? starts[y - 1] + (int32_t)between(0, 2) : 0;
    SAMPLES(int32_t, places, (size_t)starts[plan->height] + 2, 0, plan->width - 1);
    plan->listed_column_count = (int32_t)between(0, 2);
    plan->listed_columns = plan->listed_samples = places;
    plan->listed_starts = starts;
}

/* Scratch has exactly the sizes that isp.h states. */
static void plan_frame(isp_front_plan *plan, int bits)
{
    int32_t longest;
    plan->width = (int32_t)choose(2, 900, WIDTH);
    plan->height = (int32_t)choose(2, 300, HEIGHT);
    plan->out_height = (int32_t)choose((size_t)plan->height / (2 * ISP_MAX_ROWS - 4) + 1, 40, 240);
    plan->red_site = (int32_t)between(0, 3);
    plan->justify = 16 - bits;
    choose_levels(bits, 4, plan->white, plan->black);
    plan_defects(plan);
    plan->row_spans = area_spans(plan->height, plan->out_height, &longest);
    plan->row_taps = longest + 2;
    SAMPLES(int16_t, row_weights, (size_t)(plan->out_height * plan->row_taps * 2), 0, MAX_WEIGHT);
    plan->row_weights = row_weights;
    plan_columns(plan, (uint64_t)UINT16_MAX * 5 * MAX_WEIGHT * (uint64_t)((plan->row_taps + 1) / 2));

    const size_t pairs = (size_t)plan->pairs, taps = (size_t)plan->row_taps + ISP_DEFECT_REACH;
    plan->ring = block("ring", taps * 2 * pairs, sizeof(int16_t), EXACT);
    plan->clips = block("clips", taps, sizeof(uint8_t), EXACT);
    plan->suspects = block("suspects", 2 * pairs, sizeof(int32_t), EXACT);
    plan->sums = block("sums", 6 * (pairs + 16) + 16, sizeof(uint32_t), EXACT);
    plan->marks = block("marks", 2 * pairs + 16, sizeof(int16_t), EXACT);
}

static void front_end(const isp_dsp *dsp, unsigned cpu)
{
    const int depths[] = {[ISP_U16] = (int)choose(8, 16, 16), [ISP_U8] = 8, [ISP_CSI2P10] = 10, [ISP_CSI2P12] = 12};
    isp_front_plan plan = {.packing = (int32_t)choose(ISP_U16, ISP_CSI2P12, ISP_U16)};
    const int bits = depths[plan.packing];
    plan_frame(&plan, bits);

    /* The last row has no padding. */
    const size_t used = row_bytes(plan.packing, (size_t)plan.width), size = plan.packing == ISP_U16 ? 2 : 1;
    const size_t stride = used + size * choose(0, 9, 0), count = ((size_t)(plan.height - 1) * stride + used) / size;
    void *const frame = block("frame", count, size, EXACT);
    for (size_t i = 0; i < count; i++)
        if (size == 2)
            ((uint16_t *)frame)[i] = (uint16_t)sample(0, (1 << bits) - 1);
        else
            ((uint8_t *)frame)[i] = (uint8_t)sample(0, 255);

    const size_t area = (size_t)(plan.out_width * plan.out_height);
    OUTPUT(int16_t, view, 3 * area);
    OUTPUT(uint8_t, valid, area);
    OUTPUT(uint32_t, counts, sizeof(isp_front_counts) / sizeof(uint32_t));
    MEASURED isp_front_end(cpu, &plan, frame, stride, view, valid, (isp_front_counts *)counts);
}

const check front_checks[] = {
    {"unpack", unpack, 1000},
    {"offset", offset, 1000},
    {"find_suspects", find_suspects, 1000},
    {"sum_rows", sum_rows, 400},
    {"merge", merge, 200},
    {"reduce", reduce, 400},
    {"mark", mark, 200},
    {"validate", validate, 400},
    {"demosaic", demosaic_row, 1000},
    {"isp_demosaic", demosaic_frame, 100},
    {"isp_front_end", front_end, 200},
    {NULL, NULL, 0},
};
