/* What the AVX2 kernels share. Functions are compiled for AVX2 one by one, so no file needs a flag. */
#ifndef ISP_AVX2_H
#define ISP_AVX2_H

#include "dsp.h"

/* Keeps <immintrin.h> from including <stdlib.h>, in GCC and in Clang. */
#define _MM_MALLOC_H_INCLUDED
#define __MM_MALLOC_H
#include <immintrin.h>

#define AVX2 __attribute__((target("avx2")))
#define AVX2_INLINE __attribute__((target("avx2"), always_inline)) static inline

AVX2_INLINE __m256i load(const void *from) { return _mm256_loadu_si256((const __m256i *)from); }
AVX2_INLINE __m128i load_half(const void *from) { return _mm_loadu_si128((const __m128i *)from); }
AVX2_INLINE void store(void *to, __m256i value) { _mm256_storeu_si256((__m256i *)to, value); }

/* A hint: the address may lie past the end of the array. */
AVX2_INLINE void prefetch_ahead(const void *from, size_t bytes) { __builtin_prefetch((const void *)((uintptr_t)from + bytes)); }

AVX2_INLINE int32_t sum_lanes(__m256i words)
{
    __m128i sum = _mm_add_epi32(_mm256_castsi256_si128(words), _mm256_extracti128_si256(words, 1));
    sum = _mm_add_epi32(sum, _mm_shuffle_epi32(sum, 0x4E));
    return _mm_cvtsi128_si32(_mm_add_epi32(sum, _mm_shuffle_epi32(sum, 0xB1)));
}

/* The search for suspects, for any width of vector. */
enum { SEARCH_BLOCK = 32, SEARCH_STRETCH = 8 * SEARCH_BLOCK };
enum { ANY_HIGH = 1, ANY_DEAD = 2 };
typedef struct {
    int16_t dead, high;
    uint16_t least_step, high_step;
} defect_levels;
typedef int stretch_test(const int16_t *pixels, defect_levels levels);               /* gives ANY_* */
typedef uint32_t block_test(const int16_t *pixels, defect_levels levels, int kinds); /* a bit for each suspect */

/* Lists `first` plus the place of each set bit; returns their count. */
AVX2_INLINE size_t list_bits(uint32_t bits, size_t first, int32_t *places)
{
    size_t count = 0;
    for (; __builtin_expect(bits, 0); bits &= bits - 1) places[count++] = (int32_t)first + __builtin_ctz(bits);
    return count;
}

/* Lists the suspects of [start, stop) that are of some `kinds`, a constant. The block before stop may be read. */
AVX2_INLINE size_t search_stretch(block_test *suspects_in, int kinds, const int16_t *pixels, size_t start, size_t stop,
                                  defect_levels levels, int32_t *suspects)
{
    size_t x = start, count = 0;
    for (; x + SEARCH_BLOCK <= stop; x += SEARCH_BLOCK)
        count += list_bits(suspects_in(pixels + x, levels, kinds), x, suspects + count);
    if (x == stop) return count;
    const uint32_t last = suspects_in(pixels + stop - SEARCH_BLOCK, levels, kinds);
    count += list_bits(last >> (x + SEARCH_BLOCK - stop), x, suspects + count);
    return count;
}

/* As isp_find_suspects_fn. Most stretches of a row have no high or dead pixel, and few have both. */
AVX2_INLINE size_t search_row(stretch_test *extremes, block_test *suspects_in, const int16_t *pixels, size_t start,
                              size_t stop, const uint16_t limits[5], int32_t *suspects)
{
    if (stop - start < 2 * SEARCH_BLOCK) return isp_find_suspects_scalar(pixels, start, stop, limits, suspects);
    const defect_levels levels = {(int16_t)(limits[ISP_DEAD] - ISP_RING_BIAS), (int16_t)(limits[ISP_HIGH] - ISP_RING_BIAS),
                                  limits[ISP_LEAST_STEP], limits[ISP_HIGH_STEP]};
    size_t x = (start / SEARCH_BLOCK + 1) * SEARCH_BLOCK; /* from there on, loads are aligned if the row is */
    const uint32_t first = suspects_in(pixels + start, levels, ANY_HIGH | ANY_DEAD);
    size_t count = list_bits(first & (~0u >> start % SEARCH_BLOCK), start, suspects);
    for (; x < stop; x += SEARCH_STRETCH) {
        const size_t end = x + SEARCH_STRETCH < stop ? x + SEARCH_STRETCH : stop;
        const int kinds = end < SEARCH_STRETCH ? ANY_HIGH | ANY_DEAD : extremes(pixels + end - SEARCH_STRETCH, levels);
        if (kinds == ANY_HIGH)
            count += search_stretch(suspects_in, ANY_HIGH, pixels, x, end, levels, suspects + count);
        else if (kinds == ANY_DEAD)
            count += search_stretch(suspects_in, ANY_DEAD, pixels, x, end, levels, suspects + count);
        else if (kinds)
            count += search_stretch(suspects_in, ANY_HIGH | ANY_DEAD, pixels, x, end, levels, suspects + count);
    }
    return count;
}

isp_reduce_fn isp_reduce_avx2; /* AVX-512 leaves it the totals that need 64 bits */

/* Row weights for a multiply-add over a Bayer pair: 0 for one column picks the other. */
typedef struct {
    int32_t of_row[ISP_MAX_ROWS][3];
    uint32_t unbias[3]; /* what the ring's bias takes from each sum */
} isp_pair_weights;

static inline void pair_weights(const isp_rows *rows, isp_pair_weights *weights)
{
    for (int k = 0; k < 3; k++) {
        weights->unbias[k] = 0;
        for (size_t i = 0; i < rows->count; i++) {
            weights->of_row[i][k] = rows->weights[i][k] << 16 * (k ? !rows->site : rows->site);
            weights->unbias[k] += (uint32_t)rows->weights[i][k] * ISP_RING_BIAS;
        }
    }
}

#endif
