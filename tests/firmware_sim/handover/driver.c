/* Uses the library as firmware would. Each argument is a letter and a file: a frame to take whole (w), in rows (r),
 * or in rows with statistics of the caller's (g). It prints a line for each. A step of the loop (s) and a call of
 * isp_recognise (i) print how often they ran the SVM, and whether a recognition came in. */
#include <assert.h>
#include <stdio.h>

#include "isp.h"

static uint8_t memory[ISP_MEMORY_BYTES + 1];
static uint16_t pixels[ISP_HEIGHT][ISP_ROW_BYTES / 2];

static void count_scores(void *count, isp_stage stage, const char *kernel) { *(int *)count += stage == isp_stage_svm; }

int main(int count, char **words)
{
    isp_result result;
    assert(!isp_init(memory, ISP_MEMORY_BYTES - 1));
    isp_state *const isp = isp_init(memory + 1, ISP_MEMORY_BYTES);
    for (int i = 1; i < count; i++) {
        FILE *const file = fopen(words[i] + 1, "rb");
        if (!file || !fread(pixels, sizeof pixels, 1, file)) return 1;
        fclose(file);
        assert(!isp_feed(isp, pixels, 1) && !isp_finish(isp, &result));
        if (words[i][0] == 's' || words[i][0] == 'i') {
            int scores = 0;
            isp_outcome outcome = {0};
            isp_observe(isp, (isp_observer){NULL, count_scores, &scores});
            if (words[i][0] == 'i') assert(isp_recognise(isp) && !isp_recognise(isp));
            else isp_step(isp, NULL, pixels, &(isp_given){.index = i, .arrival = i * 33333333LL}, &result, &outcome);
            isp_observe(isp, (isp_observer){0});
            printf("%d %d\n", scores, outcome.is_recognised);
            continue;
        }
        if (words[i][0] == 'w') {
            isp_process(isp, NULL, pixels, &result);
        } else {
            const isp_statistics given = {2000, 48, 1900};
            isp_begin(isp, NULL);
            assert(isp_feed(isp, pixels[9], 5)); /* a frame that is given up */
            isp_begin(isp, &(isp_frame){.statistics = words[i][0] == 'g' ? &given : NULL});
            assert(isp_feed(isp, pixels, 3) && !isp_finish(isp, &result) && !isp_feed(isp, pixels, ISP_HEIGHT - 2));
            assert(isp_feed(isp, pixels[3], ISP_HEIGHT - 3) && isp_finish(isp, &result));
        }
        long sum = 0;
        for (int at = 0; at < 3 * ISP_PICTURE_WIDTH * ISP_PICTURE_HEIGHT; at++) sum += result.picture[at];
        printf("%u %d %d %d %ld\n", result.warnings, result.gains[0], result.gains[1], result.gains[2], sum);
    }
    return 0;
}
