/* Checks every kernel's SIMD variant against the scalar code, or times both.
 * Usage: check [--time] [kernel] */
#include "host.h"
#include "trial.h"

#include <stdio.h>
#include <string.h>

typedef struct {
    const char *name;
    unsigned cpu;
} variant;

static const variant scalar = {"scalar", 0};

static const variant simd_variants[] = {
    {"avx2", ISP_CPU_AVX2}, {"avx512", ISP_CPU_AVX2 | ISP_CPU_AVX512}, {"neon", ISP_CPU_NEON}};

static void run(const check *kernel, variant chosen)
{
    isp_dsp dsp;
    isp_dsp_init(&dsp, chosen.cpu);
    kernel->run(&dsp, chosen.cpu);
}

/* A kernel that a variant left out would pass every check, as the scalar code against itself. */
static int replaces_every_kernel(variant simd)
{
    isp_dsp plain, fast;
    const size_t entry = sizeof plain.unpack;
    isp_dsp_init(&plain, 0);
    isp_dsp_init(&fast, simd.cpu);
    for (size_t at = 0; at < sizeof plain; at += entry)
        if (!memcmp((char *)&plain + at, (char *)&fast + at, entry)) {
            printf("FAILED: entry %zu of isp_dsp has no %s variant\n", at / entry, simd.name);
            return 0;
        }
    return 1;
}

static int agrees(const check *kernel, variant simd)
{
    for (unsigned seed = 0; seed < kernel->trials; seed++) {
        begin_trial(seed, 0);
        run(kernel, scalar);
        begin_variant();
        run(kernel, simd);
        if (report_difference()) {
            printf(": FAILED in trial %u\n", seed);
            return 0;
        }
    }
    printf("ok, %u trials\n", kernel->trials);
    return 1;
}

static double time_of(const check *kernel, variant chosen)
{
    begin_trial(0, 1);
    run(kernel, chosen);
    return fastest_microseconds();
}

static void print_times(const check *kernel, variant simd)
{
    const double slow = time_of(kernel, scalar), fast = time_of(kernel, simd);
    printf("%10.2f us, scalar %10.2f us, %5.1fx\n", fast, slow, slow / fast);
}

/* Returns how many kernels ran, and clears *passed on a failure. */
static int run_all(variant simd, int timed, const char *only, int *passed)
{
    const check *const groups[] = {front_checks, recognise_checks};
    int ran = 0;
    for (size_t group = 0; group < sizeof groups / sizeof *groups; group++)
        for (const check *kernel = groups[group]; kernel->name; kernel++) {
            if (only && strcmp(only, kernel->name)) continue;
            printf("%-13s %-6s ", kernel->name, simd.name);
            fflush(stdout); /* a crash then names its kernel */
            if (timed)
                print_times(kernel, simd);
            else
                *passed &= agrees(kernel, simd);
            ran++;
        }
    return ran;
}

int main(int count, char **arguments)
{
    const int timed = count > 1 && !strcmp(arguments[1], "--time");
    const char *const only = arguments[1 + timed];
    const unsigned cpu = isp_detect_cpu();
    int ran = 0, passed = 1;

    if (!cpu) {
        puts("SKIPPED: this CPU runs no SIMD variant, so only the scalar code's memory use is checked");
        ran = run_all(scalar, timed, only, &passed);
    }
    for (size_t i = 0; i < sizeof simd_variants / sizeof *simd_variants; i++) {
        if (simd_variants[i].cpu & ~cpu) continue;
        passed &= replaces_every_kernel(simd_variants[i]);
        ran += run_all(simd_variants[i], timed, only, &passed);
    }
    if (!ran) fprintf(stderr, "no kernel is called %s. Run without a name to see them all.\n", only);
    return ran ? !passed : 2;
}
