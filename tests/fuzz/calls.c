/* Calls an exported library at random, in order and out of it. Its arguments are a seed and a count of frames.
 * Each buffer has its exact size on the heap, so that AddressSanitizer sees any read past it. In an export's folder:
 *
 *     make SANITISE=1 OUT=out && cc -fsanitize=address,undefined -I. PATH/calls.c out/libisp.a && ./a.out 1 400
 */
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "isp.h"

enum { FRAME_BYTES = ISP_HEIGHT * ISP_ROW_BYTES, PICTURE_BYTES = 3 * ISP_PICTURE_WIDTH * ISP_PICTURE_HEIGHT };
static uint64_t seed;
static uint8_t photograph[FRAME_BYTES];

static uint64_t any(void)
{
    seed = seed * 6364136223846793005u + 1442695040888963407u;
    return seed ^ seed >> 29;
}

static int below(int end) { return (int)((any() >> 8) % (unsigned)end); }

/* A number of any size, and often one at the end of a range. */
static int64_t wild(void)
{
    const int64_t ends[] = {0, 1, -1, INT32_MAX, INT32_MIN, INT64_MAX, INT64_MIN};
    return below(2) ? ends[below(7)] : (int64_t)any() >> below(64);
}

static uint8_t *new_pixels(void)
{
    uint8_t *const pixels = malloc(FRAME_BYTES);
    const int kind = below(10), level = below(256), period = 1 + below(2 * ISP_ROW_BYTES);
    memcpy(pixels, photograph, FRAME_BYTES);
    for (int i = 0; i < FRAME_BYTES; i++) {
        if (kind == 0) pixels[i] = (uint8_t)any();
        if (kind == 1) pixels[i] = (uint8_t)(any() & (i % 2 ? 3 : 255));
        if (kind == 2) pixels[i] = (uint8_t)(level < 80 ? 0 : level < 160 ? 255 : level % 16);
        if (kind == 3) pixels[i] = i / period % 2 ? 255 : 0;
        if (kind == 4 && !below(50)) pixels[i] = 255;
        if (kind == 5 && i / 2 % 2 == level % 2) pixels[i] = 0;
    }
    return pixels;
}

/* Feeds the first `rows` in pieces of any size, with calls between them that must be refused. */
static void feed(isp_state *isp, const uint8_t *pixels, int rows)
{
    const int most = 1 + below(below(2) ? 5 : ISP_HEIGHT);
    isp_result result;
    isp_outcome outcome;
    for (int y = 0, count; y < rows; y += count) {
        const int32_t refused[] = {-1, INT32_MIN, INT32_MAX, ISP_HEIGHT - y + 1};
        assert(!isp_feed(isp, NULL, refused[below(4)]) && isp_feed(isp, NULL, 0));
        assert(!isp_finish(isp, &result) && !isp_finish_step(isp, &(isp_given){0}, &result, &outcome));
        count = 1 + below(most < rows - y ? most : rows - y);
        void *const piece = malloc((size_t)count * ISP_ROW_BYTES);
        assert(isp_feed(isp, memcpy(piece, pixels + y * ISP_ROW_BYTES, (size_t)count * ISP_ROW_BYTES), count));
        free(piece);
    }
}

/* Reads all that a result points to. */
static uint64_t checksum(const isp_result *result)
{
    uint64_t sum = (uint64_t)result->digital_gain;
    for (int c = 0; c < 3; c++) sum = 31 * sum + (uint64_t)result->light[c] + (uint64_t)result->gains[c];
    for (int i = 0; result->picture && i < PICTURE_BYTES; i++) sum = 31 * sum + result->picture[i];
    for (const isp_finding *found = result->categories; found < result->categories + ISP_CATEGORIES; found++) {
        sum = 31 * sum + (uint64_t)found->score;
        for (int i = 0; found->segment && i < ISP_SEGMENT_WIDTH * ISP_SEGMENT_HEIGHT; i++) sum += found->segment[i];
    }
    return sum;
}

/* Mostly the next frame of a camera at 30 frames a second. */
static isp_given next_given(int64_t index, bool is_wild)
{
    const int64_t one = (int64_t)1 << 24;
    isp_given given = {index, index * 33333333, (30 + below(60000)) * one, one + below(9 << 24), below(3), !below(6)};
    int64_t *const members[] = {
        &given.index, &given.arrival, &given.exposure_time, &given.analogue_gain, &given.periods_late};
    if (below(2)) given.exposure_time = 10000 * one, given.analogue_gain = one;
    for (int i = 0; is_wild && i < 5; i++)
        if (!below(4)) *members[i] = wild();
    return given;
}

/* Cuts into a spread recognition with steps on other frames, which may ask for another. */
static bool is_in_task;
static void interrupt(void *isp, isp_stage stage, const char *kernel)
{
    (void)stage, (void)kernel;
    if (!is_in_task || below(8)) return;
    const isp_given given = next_given(below(1000), false);
    uint8_t *const pixels = new_pixels();
    isp_result result;
    isp_outcome outcome;
    is_in_task = false;
    isp_step(isp, NULL, pixels, &given, &result, &outcome);
    is_in_task = true;
    free(pixels);
}

int main(int count, char **words)
{
    FILE *const file = fopen("input.bin", "rb");
    if (count != 3 || !file || !fread(photograph, FRAME_BYTES, 1, file)) return 2;
    fclose(file);
    seed = strtoull(words[1], NULL, 10);
    uint8_t *const memory = malloc(ISP_MEMORY_BYTES + 1), *const other_memory = malloc(ISP_MEMORY_BYTES);
    isp_state *isp = isp_init(memory + 1, ISP_MEMORY_BYTES);
    int compared = 0, steps = 0, recognitions = 0;
    bool is_wild = false;
    for (int index = 0; index < atoi(words[2]); index++) {
        const isp_statistics statistics = {(int32_t)wild(), (int32_t)wild(), (int32_t)wild()};
        const isp_frame known = {below(2) ? wild() : 0, below(2), wild(), below(3) ? NULL : &statistics};
        const isp_frame *const frame = below(4) ? &known : NULL;
        const isp_given given = next_given(index, is_wild);
        uint8_t *const pixels = new_pixels();
        isp_result result, alone;
        isp_outcome outcome;
        if (!below(20)) isp = isp_init(memory + 1, ISP_MEMORY_BYTES), is_wild = below(2);
        assert(!isp_feed(isp, pixels, 1) && !isp_finish(isp, &result));
        memset(isp_scratch(isp), below(256), ISP_SCRATCH_BYTES);
        if (!below(4)) isp_begin(isp, frame), feed(isp, pixels, below(ISP_HEIGHT)); /* and give it up */

        const bool in_rows = below(2), is_step = below(4);
        if (!below(8)) isp_drop(isp, &given, &outcome);
        if (in_rows) isp_begin(isp, frame), feed(isp, pixels, ISP_HEIGHT);
        if (!below(8)) isp_drop(isp, &given, &outcome);
        if (is_step) {
            if (in_rows) assert(isp_finish_step(isp, &given, &result, &outcome));
            else isp_step(isp, frame, pixels, &given, &result, &outcome);
            checksum(&result), steps++;
            if (outcome.sets_exposure) assert(outcome.next_time > 0 && outcome.next_gain > 0);
        } else {
            if (in_rows) assert(isp_finish(isp, &result));
            else isp_process(isp, frame, pixels, &result);
            if (!in_rows || (frame && frame->statistics)) { /* then no earlier call may matter */
                memset(other_memory, below(256), ISP_MEMORY_BYTES);
                isp_process(isp_init(other_memory, ISP_MEMORY_BYTES), frame, pixels, &alone);
                assert(checksum(&result) == checksum(&alone));
                compared++;
            }
        }
        free(pixels);
        isp_observe(isp, (isp_observer){NULL, interrupt, isp});
        is_in_task = true;
        if (below(2)) recognitions += isp_recognise(isp);
        is_in_task = false;
    }
    free(memory), free(other_memory);
    printf("%d steps, %d frames compared, %d recognitions apart\n", steps, compared, recognitions);
    return 0;
}
