/* The front end's loops over rows. The arithmetic is in the row kernels. */
#include "dsp.h"

static int is_blue_row(int red_site, size_t y) { return ((int)(y & 1) ^ (red_site >> 1)) & 1; }

static size_t ring_index(const isp_front_plan *plan, int32_t y) { return (size_t)(y % (plan->row_taps + ISP_DEFECT_REACH)); }

static int16_t *ring_row(const isp_front_plan *plan, int32_t y)
{
    return plan->ring + ring_index(plan, y) * 2 * (size_t)plan->pairs;
}

/* The rows that the next output row will load. Asking for them a part at a time, between the
 * steps of this one, hides the wait for memory behind arithmetic. */
typedef struct {
    const uint8_t *next;
    size_t part;
} lookahead;

enum { LOOKAHEAD_PARTS = 4 };

static void prefetch_part(lookahead *ahead)
{
    isp_prefetch(ahead->next, ahead->part);
    ahead->next += ahead->part;
}

/* The white levels of row y's two columns, as they lie in the ring. */
static void ring_white(const isp_front_plan *plan, int32_t y, int16_t white[2])
{
    for (int x = 0, site = 2 * (y & 1); x < 2; x++, site++)
        white[x] = (int16_t)((plan->white[site] << plan->justify) - plan->black[site] - ISP_RING_BIAS);
}

static void mend_row(const isp_dsp *dsp, const isp_front_plan *plan, int32_t y)
{
    const int32_t count = plan->row_taps + ISP_DEFECT_REACH, index = (int32_t)ring_index(plan, y);
    int16_t *rows[5], white[2];
    for (int32_t i = 0; i < 5; i++) { /* with no division, which would cost as much as the search */
        const int32_t at = index + isp_beside(y, i - 2, plan->height) - y;
        rows[i] = plan->ring + (size_t)(at < 0 ? at + count : at < count ? at : at - count) * 2 * (size_t)plan->pairs;
    }
    ring_white(plan, y, white);
    if (isp_mend_row(dsp, plan, y, rows, white)) plan->clips[index] = 1;
}

static void load_row(const isp_dsp *dsp, const isp_front_plan *plan, const uint8_t *frame, size_t stride, int32_t y,
                     isp_front_counts *counts)
{
    const uint16_t *white = plan->white + 2 * (y & 1), *black = plan->black + 2 * (y & 1);
    const uint8_t *row = frame + (size_t)y * stride;
    int16_t *pixels = ring_row(plan, y);
    const uint16_t *samples = (const uint16_t *)pixels;
    if (plan->packing == ISP_U16)
        samples = (const uint16_t *)(const void *)row;
    else
        dsp->unpack(row, (size_t)plan->width, plan->packing, (uint16_t *)pixels);
    const uint16_t peak =
        dsp->offset(samples, (size_t)plan->width, white, black, plan->justify, pixels, &counts->below_black);
    plan->clips[ring_index(plan, y)] = peak >= white[0] || peak >= white[1];
    if (peak > counts->peak) counts->peak = peak;
}

/* Fill plan->quads with the demosaiced column sums of one output row, in quarters. */
static void sum_columns(const isp_dsp *dsp, const isp_front_plan *plan, int32_t out_y, int32_t stop,
                        lookahead *ahead)
{
    const size_t pitch = (size_t)plan->pairs + 16;
    const int32_t first = plan->row_spans[2 * out_y] - 1;
    const int16_t *weights = plan->row_weights + 2 * out_y * plan->row_taps;
    uint32_t *columns[2][3];
    for (size_t i = 0; i < 6; i++) columns[i / 3][i % 3] = plan->sums + i * pitch + 16; /* on a cache line, if sums is */

    for (int32_t start = first < 0 ? 0 : first, parity = 0; parity < 2; parity++, start++) {
        isp_rows rows;
        rows.count = 0;
        rows.site = (plan->red_site & 1) ^ is_blue_row(plan->red_site, (size_t)start);
        for (int32_t y = start; y < stop; y += 2, rows.count++) {
            const int16_t smoothed = weights[2 * (y - first)], plain = weights[2 * (y - first) + 1];
            rows.pixels[rows.count] = ring_row(plan, y);
            rows.weights[rows.count][0] = smoothed;
            rows.weights[rows.count][1] = (int16_t)(smoothed + 2 * plain);
            rows.weights[rows.count][2] = plain;
        }
        uint32_t *const sums[3] = {columns[rows.site][0], columns[!rows.site][1], columns[!rows.site][2]};
        prefetch_part(ahead);
        dsp->sum_rows(&rows, (size_t)plan->pairs, sums);
    }

    /* Columns -1 and width mirror columns 1 and width - 2. */
    uint32_t *beyond = columns[plan->width & 1][2] + plan->width / 2;
    columns[1][2][-1] = columns[1][2][0];
    beyond[0] = beyond[-1];
    prefetch_part(ahead);
    dsp->merge(columns[0], columns[1], (size_t)plan->pairs, plan->quads);
}

static void find_clipped(const isp_dsp *dsp, const isp_front_plan *plan, int32_t out_y, uint8_t *valid)
{
    const size_t width = 2 * (size_t)plan->pairs, out_width = (size_t)plan->out_width;
    int16_t *const marks = plan->marks;
    int marked = 0;
    for (int32_t y = plan->row_spans[2 * out_y]; y < plan->row_spans[2 * out_y + 1]; y++) {
        if (!plan->clips[ring_index(plan, y)]) continue;
        int16_t level[2];
        ring_white(plan, y, level);
        if (!marked++)
            for (size_t x = 0; x < width; x++) marks[x] = 0;
        dsp->mark(ring_row(plan, y), width, level, marks);
    }
    if (marked)
        dsp->validate(marks, plan->column_spans, out_width, valid);
    else
        for (size_t x = 0; x < out_width; x++) valid[x] = 1;
}

void isp_front_end(unsigned cpu, const isp_front_plan *plan, const uint8_t *frame, size_t stride,
                   int16_t *view, uint8_t *valid, isp_front_counts *counts)
{
    isp_dsp dsp;
    isp_dsp_init(&dsp, cpu);
    const size_t out_width = (size_t)plan->out_width, area = out_width * (size_t)plan->out_height;
    const size_t even = plan->red_site & 1 ? 2 : 0, odd = 2 - even; /* the chroma channel of each column */
    const int64_t bias = plan->rule.bias;
    const isp_scaling scaling = {{plan->scales[even], plan->scales[1], plan->scales[odd]},
                                 {bias + plan->lifts[even], bias + plan->lifts[1], bias + plan->lifts[odd]}};
    counts->peak = counts->below_black = counts->saturated = 0;

    for (int32_t out_y = 0, loaded = 0, mended = 0; out_y < plan->out_height; out_y++) {
        const int32_t end = plan->row_spans[2 * out_y + 1], stop = end < plan->height ? end + 1 : end;
        for (; mended < stop; mended++) {
            for (; loaded <= mended + ISP_DEFECT_REACH && loaded < plan->height; loaded++)
                load_row(&dsp, plan, frame, stride, loaded, counts);
            if (plan->mends) mend_row(&dsp, plan, mended);
        }
        const int32_t left = plan->height - loaded, coming = end - plan->row_spans[2 * out_y] - 1;
        lookahead ahead = {frame + (size_t)loaded * stride,
                           (size_t)(coming < left ? coming : left) * stride / LOOKAHEAD_PARTS};
        sum_columns(&dsp, plan, out_y, stop, &ahead);
        prefetch_part(&ahead);
        int16_t *const row = view + (size_t)out_y * out_width;
        int16_t *const out[3] = {row + even * area, row + area, row + odd * area};
        counts->saturated += dsp.reduce(plan, &scaling, out);
        find_clipped(&dsp, plan, out_y, valid + (size_t)out_y * out_width);
    }
}

void isp_unpack(unsigned cpu, const uint8_t *frame, size_t stride, size_t width, size_t height, int packing,
                uint16_t *samples)
{
    isp_dsp dsp;
    isp_dsp_init(&dsp, cpu);
    for (size_t y = 0; y < height; y++) dsp.unpack(frame + y * stride, width, packing, samples + y * width);
}

void isp_demosaic(unsigned cpu, const uint16_t *mosaic, size_t width, size_t height, int red_site,
                  uint16_t *rgb)
{
    isp_dsp dsp;
    isp_dsp_init(&dsp, cpu);
    for (size_t y = 0; y < height; y++) {
        const size_t above = y ? y - 1 : 1, below = y + 1 < height ? y + 1 : y - 1;
        const int blue_row = is_blue_row(red_site, y);
        dsp.demosaic(mosaic + above * width, mosaic + y * width, mosaic + below * width, width,
                     (red_site & 1) ^ blue_row, blue_row, rgb + 3 * y * width);
    }
}
