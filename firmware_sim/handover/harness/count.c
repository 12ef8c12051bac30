/* Counts the instructions of each kernel on the frames of input.bin, under the emulator.
 * A line is "kernel STAGE NAME COUNT", or as a frame ends, "frame CHECKSUM" of its light and its picture. */
#include "golden.h"
#include "platform.h"

static const isp_frame frames[] = GOLDEN_FRAMES;
static uint8_t memory[ISP_MEMORY_BYTES];
static uint16_t pixels[((size_t)HELD_ROWS * ISP_ROW_BYTES + 1) / 2];

/* What the counting itself takes, measured with no kernel between. */
static uint64_t overhead;

static void after_kernel(void *context, isp_stage stage, const char *kernel)
{
    const uint64_t count = instructions() - overhead;
    if (context) {
        *(uint64_t *)context = count;
    } else {
        print("kernel "), print_number(stage), print(" "), print(kernel), print(" ");
        print_number((int64_t)count), print("\n");
    }
    restart_count();
}

static void load(file input, int32_t rows)
{
    const size_t bytes = (size_t)rows * ISP_ROW_BYTES;
    if (file_read(input, pixels, bytes) != bytes) fail("input.bin", " is too short.");
    restart_count();
}

int main(void)
{
    void (*volatile as_the_library_calls_it)(void *, isp_stage, const char *) = after_kernel;
    uint64_t empty;
    restart_count();
    as_the_library_calls_it(&empty, ISP_STAGES, "");
    as_the_library_calls_it(&empty, ISP_STAGES, "");
    overhead = empty;

    const file input = must_open("input.bin");
    isp_state *const isp = isp_init(memory, sizeof memory);
    isp_observe(isp, (isp_observer){NULL, after_kernel, NULL});
    for (size_t i = 0; i < sizeof frames / sizeof *frames; i++) {
        isp_result result;
        if (IS_HELD_WHOLE) {
            load(input, ISP_HEIGHT);
            isp_process(isp, &frames[i], pixels, &result);
        } else {
            restart_count();
            isp_begin(isp, &frames[i]);
            for (int32_t left = ISP_HEIGHT; left > 0; left -= HELD_ROWS) {
                load(input, left < HELD_ROWS ? left : HELD_ROWS);
                isp_feed(isp, pixels, left < HELD_ROWS ? left : HELD_ROWS);
            }
            isp_finish(isp, &result);
        }
        const size_t picture_bytes = result.picture ? 3 * ISP_PICTURE_WIDTH * ISP_PICTURE_HEIGHT : 0;
        const uint32_t of_light = checksum(1, (const uint8_t *)result.light, sizeof result.light);
        print("frame "), print_number(checksum(of_light, result.picture, picture_bytes)), print("\n");
    }
    return 0;
}
