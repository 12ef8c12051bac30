/* The twins of chi2_floats in isp/recognition/chi2.py, which is behind isp.chi2_distances and no part of a frame's
 * path. They agree with it within 1e-5. */
#include <stddef.h>
#include <stdint.h>

#define TINY 0x1p-126f /* the divisor where x + y is 0 */

typedef float distance_fn(const float *x, const float *y, size_t bins, int *negative);

/* The bins that fill no vector. */
static float rest(const float *x, const float *y, size_t bins, int *negative)
{
    float total = 0;
    for (size_t k = 0; k < bins; k++) {
        const float sum = x[k] + y[k], difference = x[k] - y[k];
        *negative |= x[k] < 0 || y[k] < 0;
        total += difference * (difference / (sum > TINY ? sum : TINY));
    }
    return total;
}

#if defined(__x86_64__)
#include <immintrin.h>

__attribute__((target("avx2"))) static float narrow_distance(const float *x, const float *y, size_t bins, int *negative)
{
    __m256 totals[2] = {_mm256_setzero_ps(), _mm256_setzero_ps()}, least = _mm256_setzero_ps();
    size_t k = 0;
    for (; k + 16 <= bins; k += 16)
        for (int v = 0; v < 2; v++) {
            __m256 a = _mm256_loadu_ps(x + k + 8 * v), b = _mm256_loadu_ps(y + k + 8 * v);
            __asm__("" : "+x"(a), "+x"(b)); /* or GCC loads each again for every use */
            const __m256 difference = _mm256_sub_ps(a, b),
                         sum = _mm256_max_ps(_mm256_add_ps(a, b), _mm256_set1_ps(TINY));
            least = _mm256_min_ps(least, _mm256_min_ps(a, b));
            totals[v] = _mm256_add_ps(totals[v], _mm256_mul_ps(difference, _mm256_div_ps(difference, sum)));
        }
    if (_mm256_movemask_ps(_mm256_cmp_ps(least, _mm256_setzero_ps(), _CMP_LT_OQ))) *negative = 1;
    const __m256 total = _mm256_add_ps(totals[0], totals[1]);
    __m128 half = _mm_add_ps(_mm256_castps256_ps128(total), _mm256_extractf128_ps(total, 1));
    half = _mm_add_ps(half, _mm_movehl_ps(half, half));
    return _mm_cvtss_f32(_mm_add_ss(half, _mm_movehdup_ps(half))) + rest(x + k, y + k, bins - k, negative);
}

__attribute__((target("avx512f"))) static float wide_distance(const float *x, const float *y, size_t bins,
                                                              int *negative)
{
    __m512 totals[2] = {_mm512_setzero_ps(), _mm512_setzero_ps()};
    __m512i signs = _mm512_setzero_si512();
    size_t k = 0;
    for (; k + 32 <= bins; k += 32)
        for (int v = 0; v < 2; v++) {
            __builtin_prefetch((const void *)((uintptr_t)(y + k + 16 * v) + 4096));
            __m512 a = _mm512_loadu_ps(x + k + 16 * v), b = _mm512_loadu_ps(y + k + 16 * v);
            __asm__("" : "+v"(a), "+v"(b));
            const __m512 difference = _mm512_sub_ps(a, b),
                         sum = _mm512_max_ps(_mm512_add_ps(a, b), _mm512_set1_ps(TINY));
            signs = _mm512_ternarylogic_epi32(signs, _mm512_castps_si512(a), _mm512_castps_si512(b), 0xFE); /* or */
            /* A 14-bit reciprocal and a Newton step are as exact as the sum needs, and faster than dividing. */
            const __m512 reciprocal = _mm512_rcp14_ps(sum), rough = _mm512_mul_ps(difference, reciprocal);
            const __m512 share = _mm512_mul_ps(rough, _mm512_fnmadd_ps(sum, reciprocal, _mm512_set1_ps(2)));
            totals[v] = _mm512_fmadd_ps(difference, share, totals[v]);
        }
    /* A sign bit may be that of -0, so the narrow form decides. */
    if (_mm512_cmplt_epi32_mask(signs, _mm512_setzero_si512())) return narrow_distance(x, y, bins, negative);
    return _mm512_reduce_add_ps(_mm512_add_ps(totals[0], totals[1])) +
           narrow_distance(x + k, y + k, bins - k, negative);
}
#elif defined(__aarch64__)
#include <arm_neon.h>

static float narrow_distance(const float *x, const float *y, size_t bins, int *negative)
{
    const float32x4_t zero = vdupq_n_f32(0), tiny = vdupq_n_f32(TINY);
    float32x4_t totals[4] = {zero, zero, zero, zero}, least = zero;
    size_t k = 0;
    for (; k + 16 <= bins; k += 16)
        for (int v = 0; v < 4; v++) {
            const float32x4_t a = vld1q_f32(x + k + 4 * v), b = vld1q_f32(y + k + 4 * v);
            const float32x4_t difference = vsubq_f32(a, b), sum = vmaxq_f32(vaddq_f32(a, b), tiny);
            least = vminnmq_f32(least, vminnmq_f32(a, b));
            totals[v] = vfmaq_f32(totals[v], difference, vdivq_f32(difference, sum));
        }
    if (vminvq_f32(least) < 0) *negative = 1;
    const float sum = vaddvq_f32(vaddq_f32(vaddq_f32(totals[0], totals[1]), vaddq_f32(totals[2], totals[3])));
    return sum + rest(x + k, y + k, bins - k, negative);
}
#define wide_distance narrow_distance
#else
#define narrow_distance rest
#define wide_distance rest
#endif

/* out[i][j] = sum (x[i] - y[j])^2 / (x[i] + y[j]), with 0 / 0 = 0; returns 1 if an input was negative. */
int isp_chi2_floats(int is_wide, const float *x, size_t n, const float *y, size_t m, size_t bins, float *out)
{
    enum { BLOCK = 8 }; /* rows of y that stay in the first-level cache while every row of x passes */
    distance_fn *const distance = is_wide ? wide_distance : narrow_distance;
    int negative = 0;
    for (size_t first = 0; first < m; first += BLOCK)
        for (size_t i = 0; i < n; i++)
            for (size_t j = first; j < m && j < first + BLOCK; j++)
                out[i * m + j] = distance(x + i * bins, y + j * bins, bins, &negative);
    return negative;
}
