/* Holds the library to the folder's golden vectors: one frame whole and in rows, then a sequence through the loop.
 * It stops at the first difference. Beside the vectors, each file is a run of 64-bit numbers, in the order read here. */
#include "golden.h"
#include "platform.h"

#define LENGTH(array) (sizeof(array) / sizeof *(array))
enum { BLANK_ROW = -1, BAND = 7 };
enum { WHOLE, IN_ROWS, DROPPED };

static const isp_frame frames[] = GOLDEN_FRAMES;
static const struct {
    const char *name, *file;
    size_t value_bytes;
} vectors[] = GOLDEN_VECTORS;

static uint8_t memory[ISP_MEMORY_BYTES];
static uint16_t pixels[((size_t)HELD_ROWS * ISP_ROW_BYTES + 1) / 2];
static int64_t row_numbers[ISP_HEIGHT];

/* Where the check stands. */
static const char *run;
static int64_t step;
static size_t vectors_seen;

typedef struct {
    const char *name;
    file opened;
} source;

static source expected;

static source open_source(const char *name) { return (source){name, must_open(name)}; }

static void read_exactly(source from, void *data, size_t bytes)
{
    if (file_read(from.opened, data, bytes) != bytes) fail(from.name, " is too short.");
}

static void close_at_end(source done)
{
    uint8_t spare;
    if (file_read(done.opened, &spare, 1)) fail(done.name, " is too long.");
    file_close(done.opened);
}

static int64_t next_number(source from)
{
    int64_t number;
    read_exactly(from, &number, sizeof number);
    return number;
}

static void start_error(const char *name)
{
    print("error: "), print(name), print(", "), print(run);
    if (step >= 0) print(" "), print_number(step);
    print(": ");
}

static void expect(const char *what, int64_t got)
{
    const int64_t wanted = next_number(expected);
    if (got == wanted) return;
    start_error(expected.name), print(what), print(" differs: the file has "), print_number(wanted);
    print(", the library "), print_number(got), print(".\n");
    quit(true);
}

static const uint8_t *row_of(const isp_vector *vector, size_t row)
{
    const uint8_t *const data = vector->data;
    return data + row / vector->rows * vector->plane_stride + row % vector->rows * vector->row_stride;
}

static bool is_same_text(const char *a, const char *b)
{
    while (*a && *a == *b) a++, b++;
    return *a == *b;
}

static void compare_with_file(void *context, const isp_vector *vector)
{
    static uint8_t stored[1 << 16];
    (void)context;
    if (vectors_seen == LENGTH(vectors) || !is_same_text(vectors[vectors_seen].name, vector->name))
        fail(vector->name, " has run where the model ran another stage, or none.");
    const source golden = open_source(vectors[vectors_seen].file);
    for (size_t row = 0; row < vector->planes * vector->rows; row++) {
        for (size_t start = 0; start < vector->row_bytes; start += sizeof stored) {
            const size_t left = vector->row_bytes - start, bytes = left < sizeof stored ? left : sizeof stored;
            const uint8_t *const got = row_of(vector, row) + start;
            read_exactly(golden, stored, bytes);
            for (size_t i = 0; i < bytes; i++) {
                if (got[i] == stored[i]) continue;
                start_error(golden.name), print(vector->name), print(" differs first at element ");
                print_number((int64_t)((row * vector->row_bytes + start + i) / vectors[vectors_seen].value_bytes));
                print(".\n"), quit(true);
            }
        }
    }
    close_at_end(golden);
    vectors_seen++;
}

static void compare_checksum(void *context, const isp_vector *vector)
{
    uint32_t sum = 1;
    (void)context;
    for (size_t row = 0; row < vector->planes * vector->rows; row++)
        sum = checksum(sum, row_of(vector, row), vector->row_bytes);
    expect(vector->name, sum);
}

static void expect_image(const char *what, const uint8_t *image, size_t bytes)
{
    expect(what, image ? checksum(1, image, bytes) : 0);
}

static void expect_result(const isp_result *result)
{
    for (int c = 0; c < 3; c++) expect("light", result->light[c]);
    for (int c = 0; c < 3; c++) expect("initial_light", result->initial_light[c]);
    for (int c = 0; c < 3; c++) expect("gains", result->gains[c]);
    expect("kelvin", result->kelvin);
    expect("digital_gain", result->digital_gain);
    expect("warnings", result->warnings);
    expect("clip_level", result->statistics.clip_level);
    expect("noise", result->statistics.noise);
    expect("brightest", result->statistics.brightest);
    expect_image("picture", result->picture, 3 * ISP_PICTURE_WIDTH * ISP_PICTURE_HEIGHT);
    for (int i = 0; i < ISP_CATEGORIES; i++) {
        const isp_finding *const finding = &result->categories[i];
        expect("score", finding->score), expect("detected", finding->detected);
        expect("refined", finding->refined), expect("pixels", finding->pixels);
        expect_image("segment", finding->segment, ISP_SEGMENT_WIDTH * ISP_SEGMENT_HEIGHT);
    }
    for (int stage = 0; stage < ISP_STAGES; stage++) expect("saturations", result->saturations[stage]);
}

static void expect_outcome(const isp_outcome *outcome)
{
#define EXPECT(member) expect(#member, outcome->member);
    GOLDEN_OUTCOME(EXPECT)
    for (int c = 0; c < 3; c++) expect("written", outcome->written[c]);
    for (int c = 0; c < 3; c++) expect("estimated", outcome->estimated[c]);
}

/* No result may depend on what scratch held. */
static void spoil(void *start, size_t bytes)
{
    static uint32_t seed;
    uint8_t *const spoilt = start;
    for (size_t i = 0; i < bytes; i++) spoilt[i] = (uint8_t)((seed = 1664525 * seed + 1013904223) >> 24);
}

static isp_state *start_run(const char *name, void (*tap)(void *, const isp_vector *))
{
    run = name, step = -1;
    spoil(memory, sizeof memory);
    isp_state *const isp = isp_init(memory, sizeof memory);
    isp_observe(isp, (isp_observer){tap, NULL, NULL});
    return isp;
}

static void load_rows(source input, int32_t first, int32_t count)
{
    for (int32_t y = 0; y < count; y++) {
        uint8_t *const row = (uint8_t *)pixels + (size_t)y * ISP_ROW_BYTES;
        if (row_numbers[first + y] == BLANK_ROW) {
            for (size_t i = 0; i < ISP_ROW_BYTES; i++) row[i] = 0;
        } else {
            file_seek(input.opened, (size_t)row_numbers[first + y] * ISP_ROW_BYTES);
            read_exactly(input, row, ISP_ROW_BYTES);
        }
    }
}

static void feed(isp_state *isp, const isp_frame *frame, source input, int32_t band)
{
    isp_begin(isp, frame);
    for (int32_t y = 0; y < ISP_HEIGHT; y += band) {
        const int32_t count = ISP_HEIGHT - y < band ? ISP_HEIGHT - y : band;
        load_rows(input, y, count);
        if (!isp_feed(isp, pixels, count)) fail("isp_feed", " refused rows.");
    }
}

static void check_frame(bool in_rows)
{
    isp_state *const isp = start_run(in_rows ? "a row at a time" : "whole", compare_with_file);
    const source input = open_source("input.bin");
    isp_result result;
    vectors_seen = 0;
    for (int32_t y = 0; y < ISP_HEIGHT; y++) row_numbers[y] = y;
    if (in_rows) {
        feed(isp, &frames[0], input, 1);
        if (!isp_finish(isp, &result)) fail("isp_finish", " refused the frame.");
    } else {
        load_rows(input, 0, ISP_HEIGHT);
        isp_process(isp, &frames[0], pixels, &result);
    }
    close_at_end(input);
    if (vectors_seen < LENGTH(vectors)) fail(vectors[vectors_seen].name, " has not run.");
    expected = open_source("result.bin");
    expect_result(&result);
    close_at_end(expected);
    print(run), print(": "), print_number((int64_t)vectors_seen), print(" vectors and the result are the model's\n");
}

static void check_step(isp_state *isp, source script, source input)
{
    const int64_t way = next_number(script);
    isp_frame frame = {.baseline_exposure = next_number(script)};
    frame.kilolux = next_number(script), frame.has_lux = frame.kilolux >= 0;
    isp_given given;
#define TAKE(member) given.member = next_number(script);
    GOLDEN_GIVEN(TAKE)
    read_exactly(script, row_numbers, sizeof row_numbers);

    isp_result result;
    isp_outcome outcome;
    spoil(isp_scratch(isp), ISP_SCRATCH_BYTES);
    if (way == DROPPED) {
        isp_drop(isp, &given, &outcome);
    } else if (way == WHOLE && IS_HELD_WHOLE) {
        load_rows(input, 0, ISP_HEIGHT);
        isp_step(isp, &frame, pixels, &given, &result, &outcome);
    } else {
        feed(isp, &frame, input, BAND);
        if (!isp_finish_step(isp, &given, &result, &outcome)) fail("isp_finish_step", " refused the frame.");
    }
    if (way != DROPPED) expect_result(&result);
    expect_outcome(&outcome);
}

typedef struct {
    isp_state *isp;
    source script, input;
    bool interrupts;  /* the next step comes before isp_recognise has finished */
    int kernels_left; /* of that call, until it does */
} sequence;

static void take_step(sequence *loop)
{
    check_step(loop->isp, loop->script, loop->input);
    loop->interrupts = ++step < GOLDEN_STEPS && next_number(loop->script);
}

static void interrupt(void *context, isp_stage stage, const char *kernel)
{
    sequence *const loop = context;
    (void)stage, (void)kernel;
    if (loop->kernels_left && --loop->kernels_left == 0)
        while (loop->interrupts) take_step(loop);
}

static void check_sequence(void)
{
    sequence loop = {start_run("step", NULL), open_source("sequence_given.bin"), open_source(GOLDEN_SEQUENCE_INPUT), 0, 0};
    isp_observe(loop.isp, (isp_observer){compare_checksum, interrupt, &loop});
    expected = open_source("sequence.bin");
    loop.interrupts = next_number(loop.script);
    for (step = 0; step < GOLDEN_STEPS; loop.kernels_left = 0) {
        take_step(&loop);
        loop.kernels_left = 1 + (int)step % 6; /* no recognition has fewer */
        isp_recognise(loop.isp);
    }
    close_at_end(loop.script), close_at_end(expected), file_close(loop.input.opened);
    print("the loop: "), print_number(step), print(" steps are the model's\n");
}

int main(void)
{
    if (IS_HELD_WHOLE) check_frame(false);
    else print("whole: left out, since this machine cannot hold the frame\n");
    check_frame(true);
    check_sequence();
    return 0;
}
