/* Holds chi2_floats.c to a plain sum in doubles, and to its report of a negative bin. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

int isp_chi2_floats(int is_wide, const float *x, size_t n, const float *y, size_t m, size_t bins, float *out);

/* A third of the bins are empty. */
static float *histograms(size_t count, float scale)
{
    float *const bins = malloc(count * sizeof(float));
    for (size_t i = 0; i < count; i++) bins[i] = rand() % 3 ? scale * (float)(rand() % 4096) : 0;
    return bins;
}

static double plain_distance(const float *x, const float *y, size_t bins)
{
    double total = 0;
    for (size_t k = 0; k < bins; k++) {
        const double a = x[k], b = y[k];
        if (a + b > 0) total += (a - b) * (a - b) / (a + b);
    }
    return total;
}

static int passes(int is_wide, size_t bins)
{
    const size_t n = 1 + (size_t)rand() % 3, m = 1 + (size_t)rand() % 19;
    const float scale = ldexpf(1, rand() % 160 - 80);
    float *const x = histograms(n * bins, scale), *const y = histograms(m * bins, scale);
    float *const out = malloc(n * m * sizeof(float));
    x[0] = -0.0f;
    int is_right = !isp_chi2_floats(is_wide, x, n, y, m, bins, out);
    for (size_t i = 0; i < n * m; i++) {
        const double expected = plain_distance(x + i / m * bins, y + i % m * bins, bins);
        is_right &= fabs(out[i] - expected) <= 1e-5 * expected;
    }
    *(rand() % 2 ? x + (size_t)rand() % (n * bins) : y + (size_t)rand() % (m * bins)) = -scale;
    is_right &= isp_chi2_floats(is_wide, x, n, y, m, bins, out);
    free(x), free(y), free(out);
    return is_right;
}

int main(void)
{
    int forms = 1, trials = 0, failures = 0;
#if defined(__x86_64__)
    forms = __builtin_cpu_supports("avx512f") ? 2 : !!__builtin_cpu_supports("avx2");
#endif
    for (int is_wide = 0; is_wide < forms; is_wide++)
        for (size_t bins = 1; bins < 1100; bins += bins < 100 ? 1 : 50, trials++)
            if (!passes(is_wide, bins)) failures++, fprintf(stderr, "form %d is wrong for %zu bins\n", is_wide, bins);
    printf("%d trials, %d failures\n", trials, failures);
    return failures > 0;
}
