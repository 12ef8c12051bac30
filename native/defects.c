/* Mends a row's defects, as isp/stages/defects.py does for a viewfinder. Few pixels are suspects, so it is scalar.
 * Pixels and levels are less ISP_RING_BIAS, which no difference sees. */
#include "dsp.h"

enum { TOP, ABOVE, HERE, BELOW, BOTTOM };
enum { ECHO_PARTS = 4 };

/* One pixel's surroundings. */
typedef struct {
    int16_t *const *rows;
    int32_t x, left, right, width;
    int32_t black, least_step, dead, high;
} place;

static int32_t across(const place *at) { return (at->rows[HERE][at->left] + at->rows[HERE][at->right]) >> 1; }

static int32_t median(const place *at)
{
    const int32_t a = at->rows[HERE][at->left], b = at->rows[HERE][at->right];
    const int32_t c = at->rows[TOP][at->x], d = at->rows[BOTTOM][at->x];
    return (isp_max(isp_min(a, b), isp_min(c, d)) + isp_min(isp_max(a, b), isp_max(c, d))) >> 1;
}

static int is_echo(const place *at, int32_t pixel, int32_t a, int32_t b, int32_t sign, int32_t level)
{
    const int32_t lower = isp_min(a, b), step = sign * (pixel - lower);
    return step >= at->least_step && ECHO_PARTS * step >= isp_max(isp_max(pixel, lower), level) - at->black;
}

/* The pixels 2 columns to either side in three rows, times `sign`. */
static void six_beside(const place *at, int32_t sign, int32_t others[6])
{
    for (int i = 0; i < 3; i++) {
        others[2 * i] = sign * at->rows[2 * i][at->left];
        others[2 * i + 1] = sign * at->rows[2 * i][at->right];
    }
}

static int is_lone(const place *at, int32_t sign, const int32_t others[6])
{
    const int16_t *top = at->rows[TOP], *here = at->rows[HERE], *bottom = at->rows[BOTTOM];
    const int32_t x = at->x, pixel = sign * here[x];
    int32_t nearest = isp_max(sign * top[x], sign * bottom[x]), second = isp_min(sign * top[x], sign * bottom[x]);
    int32_t furthest = second;
    for (int i = 0; i < 6; i++) {
        second = isp_max(second, isp_min(nearest, others[i]));
        nearest = isp_max(nearest, others[i]);
        furthest = isp_min(furthest, others[i]);
    }
    const int is_stuck = here[x] >= at->high || here[x] <= at->dead;
    if (is_stuck ? 2 * (pixel - second) < at->least_step || 4 * (pixel - second) < second - furthest
                 : pixel - nearest < isp_max(at->least_step, 4 * (nearest - furthest)))
        return 0;
    const int32_t level = isp_max(here[x], sign * second);
    int doubts = 2 * (pixel - nearest) < pixel - second;
    for (int32_t away = -1; away <= 1; away += 2) {
        const int32_t column = isp_beside(x, away, at->width);
        const int16_t *row = at->rows[HERE + away];
        doubts += is_echo(at, here[column], top[column], bottom[column], sign, level);
        doubts += is_echo(at, row[x], row[at->left], row[at->right], sign, level);
    }
    return doubts <= is_stuck;
}

static int is_in_column(const place *at, int32_t sign, const int32_t others[6])
{
    const int32_t here = at->rows[HERE][at->x];
    if (here > at->dead && here < at->high && at->x > 0 && at->x < at->width - 1) return 0;
    int32_t nearest = others[0], furthest = others[0];
    for (int i = 1; i < 6; i++) {
        nearest = isp_max(nearest, others[i]);
        furthest = isp_min(furthest, others[i]);
    }
    if (sign * here - nearest < isp_max(at->least_step, 4 * (nearest - furthest))) return 0;
    for (int32_t away = -1; away <= 1; away += 2) {
        const int32_t column = isp_beside(at->x, away, at->width), far = isp_beside(at->x, 3 * away, at->width);
        for (int i = ABOVE; i <= BELOW; i++) {
            const int16_t *row = at->rows[i];
            if (is_echo(at, row[column], row[far], row[far], sign, isp_max(here, sign * nearest))) return 0;
        }
    }
    return 1;
}

/* The suspect's own value, unless it is a defect. */
static int32_t mended(const place *at)
{
    const int32_t here = at->rows[HERE][at->x], middle = median(at), sign = here > middle ? 1 : -1;
    int32_t others[6];
    six_beside(at, sign, others);
    if (is_lone(at, sign, others)) return middle;
    return is_in_column(at, sign, others) ? across(at) : here;
}

static const place *move_to(place *at, int32_t x)
{
    at->x = x;
    at->left = isp_beside(x, -2, at->width);
    at->right = isp_beside(x, 2, at->width);
    return at;
}

/* Returns whether the pixel is white. */
static int set(const place *at, int32_t value, const int16_t white[2])
{
    at->rows[HERE][at->x] = (int16_t)value;
    return value >= white[at->x & 1];
}

/* As find_suspects, for the 4 pixels from `start` at an end of the row. */
static size_t find_at_end(const isp_front_plan *plan, const int16_t *here, int32_t start, int32_t *suspects)
{
    size_t count = 0;
    for (int32_t x = start; x < start + 4; x++) {
        const int32_t level = here[x] + ISP_RING_BIAS;
        if (level > plan->defect_limits[ISP_DEAD] && level < plan->defect_limits[ISP_HIGH]) continue;
        int16_t row[9];
        for (int32_t i = 0; i < 9; i++) row[i] = here[isp_beside(x, i - 4, plan->width)];
        if (isp_is_suspect(row + 4, plan->defect_limits)) suspects[count++] = x;
    }
    return count;
}

int isp_mend_row(const isp_dsp *dsp, const isp_front_plan *plan, int32_t y, int16_t *const rows[5],
                 const int16_t white[2])
{
    const uint16_t *limits = plan->defect_limits;
    place at = {rows, 0, 0, 0, plan->width, limits[ISP_BLACK] - ISP_RING_BIAS, limits[ISP_LEAST_STEP],
                limits[ISP_DEAD] - ISP_RING_BIAS, limits[ISP_HIGH] - ISP_RING_BIAS};
    int has_white = 0;
    if (plan->listed_starts) {
        for (int32_t i = 0; i < plan->listed_column_count; i++)
            has_white |= set(&at, across(move_to(&at, plan->listed_columns[i])), white);
        for (int32_t i = plan->listed_starts[y]; i < plan->listed_starts[y + 1]; i++)
            has_white |= set(&at, median(move_to(&at, plan->listed_samples[i])), white);
    }
    int32_t *const suspects = plan->suspects;
    size_t count = find_at_end(plan, rows[HERE], 0, suspects);
    count += dsp->find_suspects(rows[HERE], 4, (size_t)plan->width - 4, limits, suspects + count);
    count += find_at_end(plan, rows[HERE], plan->width - 4, suspects + count);
    for (size_t i = 0; i < count; i++) has_white |= set(&at, mended(move_to(&at, suspects[i])), white);
    return has_white;
}
