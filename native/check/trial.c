/* Random inputs, guarded memory and the clock. */
#define _DEFAULT_SOURCE
#include "trial.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { MAX_BLOCKS = 64, MARGIN = 64, GUARD_BYTE = 0xA5, BATCHES = 30 };
#define BATCH_MICROSECONDS 500
#define FLOAT_TOLERANCE 1e-5f

/* ASan sees both ends of an exact heap block. Pages that cannot be read do the same for one end where
 * there is no ASan, as under an emulator. Guard bytes allow any misalignment. */
typedef enum { EXACT_HEAP, BEFORE_A_FENCE, AFTER_A_FENCE, GUARD_BYTES, PLACEMENTS } placement;
enum { SPREAD, ENDS, NEAR_LOW, NEAR_HIGH, SPREAD_AGAIN, FILLS };

typedef struct {
    const char *name;
    agreement wanted;
    uint8_t *data, *start, *end; /* start to end may be touched; around the data it holds guard bytes */
    size_t bytes, size, fence;   /* fence is the length of the page on either side, or 0 on the heap */
} allocation;

static struct {
    unsigned seed;
    int timed;
    uint64_t state;
    allocation blocks[MAX_BLOCKS];
    size_t count, scalar_count;
    size_t calls, batch, batches;
    double started, fastest;
} trial;

int64_t between(int64_t low, int64_t high)
{
    trial.state = trial.state * 6364136223846793005u + 1442695040888963407u;
    return low + (int64_t)((trial.state >> 24) % (uint64_t)(high - low + 1));
}

int64_t sample(int64_t low, int64_t high)
{
    switch (trial.seed / PLACEMENTS % FILLS) {
    case ENDS: return between(0, 1) ? high : low;
    case NEAR_LOW: return low + between(0, high > low);
    case NEAR_HIGH: return high - between(0, high > low);
    default: return between(low, high);
    }
}

size_t choose(size_t low, size_t high, size_t typical)
{
    if (trial.timed) return typical;
    if (high - low > 48 && between(0, 2)) high = low + 48;
    return (size_t)between((int64_t)low, (int64_t)high);
}

static void require(int condition, const char *name)
{
    if (condition) return;
    fprintf(stderr, "no memory for %s\n", name);
    exit(2);
}

static void place_on_heap(allocation *a, size_t before, size_t after)
{
    a->start = malloc(before + a->bytes + after);
    require(a->start != NULL, a->name);
    a->data = a->start + before;
    a->end = a->data + a->bytes + after;
}

static void place_between_fences(allocation *a, int at_end)
{
    a->fence = (size_t)sysconf(_SC_PAGESIZE);
    const size_t length = (a->bytes / a->fence + 1) * a->fence;
    uint8_t *const pages = mmap(NULL, length + 2 * a->fence, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(pages != MAP_FAILED && !mprotect(pages + a->fence, length, PROT_READ | PROT_WRITE), a->name);
    a->start = pages + a->fence;
    a->end = a->start + length;
    a->data = at_end ? a->end - a->bytes : a->start;
}

void *block(const char *name, size_t count, size_t size, agreement wanted)
{
    require(trial.count < MAX_BLOCKS, name);
    allocation *const a = &trial.blocks[trial.count++];
    *a = (allocation){.name = name, .wanted = wanted, .bytes = count * size, .size = size};
    const placement where = trial.timed ? AFTER_A_FENCE : (placement)(trial.seed % PLACEMENTS);
    if (where == EXACT_HEAP)
        place_on_heap(a, 0, 0);
    else if (where == GUARD_BYTES)
        place_on_heap(a, MARGIN + size * (size_t)between(0, 31), MARGIN);
    else
        place_between_fences(a, where == BEFORE_A_FENCE);
    memset(a->start, GUARD_BYTE, (size_t)(a->end - a->start));
    return memset(a->data, 0, a->bytes);
}

static void release(const allocation *a)
{
    if (a->fence)
        munmap(a->start - a->fence, (size_t)(a->end - a->start) + 2 * a->fence);
    else
        free(a->start);
}

void begin_variant(void)
{
    trial.state = (trial.seed + 1) * 0x9E3779B97F4A7C15u;
    trial.scalar_count = trial.count;
    trial.calls = trial.batch = trial.batches = 0;
    trial.fastest = INFINITY;
}

void begin_trial(unsigned seed, int timed)
{
    while (trial.count) release(&trial.blocks[--trial.count]);
    trial.seed = seed;
    trial.timed = timed;
    begin_variant();
}

static int report_stray_write(const allocation *a)
{
    for (const uint8_t *byte = a->start; byte < a->end; byte++) {
        if (byte == a->data) byte += a->bytes;
        if (byte < a->end && *byte != GUARD_BYTE)
            return printf("%s has %zu bytes, but byte %td was written", a->name, a->bytes, byte - a->data);
    }
    return 0;
}

static int report_mismatch(const allocation *scalar, const allocation *variant)
{
    if (scalar->wanted == SCRATCH || !memcmp(scalar->data, variant->data, scalar->bytes)) return 0;
    for (size_t i = 0; i < scalar->bytes / scalar->size; i++) {
        const void *const want = scalar->data + i * scalar->size, *const got = variant->data + i * scalar->size;
        if (scalar->wanted == CLOSE_FLOATS) {
            const float a = *(const float *)want, b = *(const float *)got;
            if (!(fabsf(a - b) <= FLOAT_TOLERANCE * fabsf(a)))
                return printf("%s[%zu] is %.9g, not %.9g", scalar->name, i, b, a);
        } else if (memcmp(want, got, scalar->size)) {
            unsigned long long a = 0, b = 0;
            memcpy(&a, want, scalar->size);
            memcpy(&b, got, scalar->size);
            return printf("%s[%zu] is 0x%llx, not 0x%llx", scalar->name, i, b, a);
        }
    }
    return 0;
}

int report_difference(void)
{
    for (size_t i = 0; i < trial.count; i++)
        if (report_stray_write(&trial.blocks[i])) return 1;
    for (size_t i = 0; i < trial.scalar_count; i++)
        if (report_mismatch(&trial.blocks[i], &trial.blocks[trial.scalar_count + i])) return 1;
    return 0;
}

static double microseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return 1e6 * (double)now.tv_sec + 1e-3 * (double)now.tv_nsec;
}

/* Batches double until one is long enough to time; the fastest of BATCHES such counts. */
int next_call(void)
{
    if (!trial.timed) return !trial.calls++;
    if (trial.calls++ < trial.batch) return 1;
    const double elapsed = microseconds() - trial.started;
    if (!trial.batch)
        trial.batch = 1;
    else if (!trial.batches && elapsed < BATCH_MICROSECONDS)
        trial.batch *= 2;
    else {
        trial.fastest = fmin(trial.fastest, elapsed / (double)trial.batch);
        trial.batches++;
    }
    trial.calls = 1;
    trial.started = microseconds();
    return trial.batches < BATCHES;
}

double fastest_microseconds(void) { return trial.fastest; }
