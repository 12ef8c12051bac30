/* What the AVX2 twins share. */

/* Keeps <immintrin.h> from including <stdlib.h>, in GCC and in Clang. */
#define _MM_MALLOC_H_INCLUDED
#define __MM_MALLOC_H
#include <immintrin.h>

#define ZEROS _mm256_setzero_si256()

ISP_INLINE __m256i load(const void *from) { return _mm256_loadu_si256((const __m256i *)from); }
ISP_INLINE __m128i load_half(const void *from) { return _mm_loadu_si128((const __m128i *)from); }
ISP_INLINE void store(void *to, __m256i value) { _mm256_storeu_si256((__m256i *)to, value); }
ISP_INLINE void store_half(void *to, __m128i value) { _mm_storeu_si128((__m128i *)to, value); }
ISP_INLINE __m256i all_16(int64_t value) { return _mm256_set1_epi16((int16_t)value); }
ISP_INLINE __m256i all_32(int64_t value) { return _mm256_set1_epi32((int32_t)value); }
ISP_INLINE __m256i alternate(int64_t even, int64_t odd) { return all_32((uint16_t)even | (uint32_t)odd << 16); }
ISP_INLINE __m256i both_halves(__m128i half) { return _mm256_broadcastsi128_si256(half); }
ISP_INLINE __m128i low_half(__m256i value) { return _mm256_castsi256_si128(value); }
ISP_INLINE __m128i high_half(__m256i value) { return _mm256_extracti128_si256(value, 1); }
ISP_INLINE bool has_any(__m256i value) { return !_mm256_testz_si256(value, value); }
ISP_INLINE unsigned bits_of_32(__m256i flags) { return (unsigned)_mm256_movemask_ps(_mm256_castsi256_ps(flags)); }

/* For a vector with several uses, for each of which GCC would load it again. */
ISP_INLINE __m256i load_once(const void *from)
{
    __m256i value = load(from);
    __asm__("" : "+x"(value));
    return value;
}

/* Two adjacent 16-bit values in every lane, as a multiply-add takes them. */
ISP_INLINE __m256i pair_at(const int16_t *from)
{
    int32_t pair;
    __builtin_memcpy(&pair, from, sizeof pair);
    return _mm256_set1_epi32(pair);
}

/* A hint: the address may lie past the end of the array. */
ISP_INLINE void prefetch_ahead(const void *from, isp_index bytes)
{
    __builtin_prefetch((const void *)((uintptr_t)from + (uintptr_t)bytes));
}

/* Bytes that are fetched a little at a time, over the steps of a loop that does not read them. */
typedef struct {
    const uint8_t *next;
    isp_index step;
} trickle;

ISP_INLINE trickle trickle_of(uint8_1d bytes, isp_index steps) { return (trickle){bytes.data, bytes.shape[0] / steps}; }

ISP_INLINE void fetch_next(trickle *bytes)
{
    __builtin_prefetch(bytes->next, 0, 2);
    bytes->next += bytes->step;
}

ISP_INLINE int32_t sum_of_32(__m256i lanes)
{
    __m128i sum = _mm_add_epi32(low_half(lanes), high_half(lanes));
    sum = _mm_add_epi32(sum, _mm_shuffle_epi32(sum, 0x4E));
    return _mm_cvtsi128_si32(_mm_add_epi32(sum, _mm_shuffle_epi32(sum, 0xB1)));
}

ISP_INLINE int32_t sum_of_16(__m256i lanes) { return sum_of_32(_mm256_madd_epi16(lanes, all_16(1))); }

/* Of unsigned lanes. */
ISP_INLINE uint16_t least_of_16(__m256i lanes)
{
    return (uint16_t)_mm_cvtsi128_si32(_mm_minpos_epu16(_mm_min_epu16(low_half(lanes), high_half(lanes))));
}

ISP_INLINE uint16_t most_of_16(__m256i lanes) { return (uint16_t)~least_of_16(_mm256_xor_si256(lanes, all_16(-1))); }

/* All ones in the first `count` of 16 lanes. */
ISP_INLINE __m256i first_lanes(isp_index count)
{
    return _mm256_cmpgt_epi16(all_16(count), _mm256_setr_epi16(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15));
}

/* A factor of UQ16.16 in 16-bit lanes. `rounding` is 15 to round half up, and 16 to round down. */
typedef struct {
    __m256i whole, part;
    __m128i rounding;
} factor_16;

ISP_INLINE __m128i rounding_of(Rule rule) { return _mm_cvtsi32_si128(rule.bias ? 15 : 16); }

/* The product must be below 2^16. */
ISP_INLINE __m256i scaled_by(__m256i values, factor_16 factor)
{
    const __m256i carry = _mm256_srl_epi16(_mm256_mullo_epi16(values, factor.part), factor.rounding);
    const __m256i whole = _mm256_mullo_epi16(values, factor.whole);
    return _mm256_add_epi16(_mm256_add_epi16(whole, _mm256_mulhi_epu16(values, factor.part)), carry);
}

/* Holds unsigned values at `highest`, and counts in `kept` those that were no higher. */
ISP_INLINE __m256i held_at(__m256i values, __m256i highest, __m256i *kept)
{
    const __m256i held = _mm256_min_epu16(values, highest);
    *kept = _mm256_sub_epi16(*kept, _mm256_cmpeq_epi16(held, values));
    return held;
}

/* Whether planes fill whole vectors, and so few that a 16-bit lane can count three values of each. */
ISP_INLINE bool fits_counters(isp_index pixels) { return pixels % 16 == 0 && pixels <= 16 * 10000; }

/* Element 5k + j of 40 lies in lane (5k + j) % 8 of vector (5k + j) / 8, so the eight of one j share no lane. */
#define LANE_BIT(j, k, v) (((5 * (k) + (j)) / 8 == (v)) << (5 * (k) + (j)) % 8)
#define LANES_FROM(j, v)                                                                                 \
    (LANE_BIT(j, 0, v) | LANE_BIT(j, 1, v) | LANE_BIT(j, 2, v) | LANE_BIT(j, 3, v) | LANE_BIT(j, 4, v) | \
     LANE_BIT(j, 5, v) | LANE_BIT(j, 6, v) | LANE_BIT(j, 7, v))
#define BLEND_FROM(rest, vectors, j, v) _mm256_blend_epi32(rest, (vectors)[v], LANES_FROM(j, v))
#define EVERY_FIFTH(vectors, j)                                                                                   \
    _mm256_permutevar8x32_epi32(                                                                                  \
        BLEND_FROM(BLEND_FROM(BLEND_FROM(BLEND_FROM((vectors)[0], vectors, j, 1), vectors, j, 2), vectors, j, 3), \
                   vectors, j, 4),                                                                                \
        _mm256_setr_epi32(j, 5 + (j), 10 + (j), 15 + (j), 20 + (j), 25 + (j), 30 + (j), 35 + (j)))
