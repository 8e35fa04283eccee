/* One cache line of the hash index, and the loop that probes it: once with vector instructions,
 * once portably. index.pyx explains the layout. */
#ifndef MAPKIT_BUCKET_H
#define MAPKIT_BUCKET_H

#include <stddef.h>

#include "machine.h"

#define MK_SLOTS 5
#define MK_LOOKAHEAD 32
#define MK_NO_ROW UINT32_MAX

typedef struct {
    uint64_t codes[MK_SLOTS];
    uint32_t rows[MK_SLOTS];
    uint16_t occupied; /* one bit a slot */
    uint16_t passed;   /* entries that found this bucket full and live further on */
} mk_bucket;

_Static_assert(sizeof(mk_bucket) == 64, "a bucket is one cache line");

static inline unsigned mk_match_portable(const mk_bucket *bucket, uint64_t code) {
    unsigned matches = 0;
    for (int slot = 0; slot < MK_SLOTS; slot++)
        matches |= (unsigned)(bucket->codes[slot] == code) << slot;
    return matches & bucket->occupied;
}

/* Looks each code up in its home bucket alone, without a branch. Lists the misses that may lie
 * further on in `unsettled` and returns their number. `homes` has MK_LOOKAHEAD spare entries. */
#define MK_DEFINE_PROBE(name, match)                                                              \
    static inline size_t name(const mk_bucket *buckets, const uint64_t *codes,                    \
                              const uint32_t *homes, size_t count, uint32_t *rows,                \
                              uint32_t *unsettled) {                                              \
        size_t pending = 0;                                                                       \
        for (size_t i = 0; i < count; i++) {                                                      \
            const mk_bucket *bucket = buckets + homes[i];                                         \
            mk_prefetch(buckets + homes[i + MK_LOOKAHEAD]);                                       \
            unsigned matches = match(bucket, codes[i]);                                           \
            uint32_t row, missed = -(uint32_t)(matches == 0);                                     \
            /* A miss reads the four bytes after the last row, then masks them. */                \
            size_t slot = mk_lowest_bit(matches | 1u << MK_SLOTS);                                \
            memcpy(&row, (const char *)bucket + offsetof(mk_bucket, rows) + 4 * slot, 4);         \
            rows[i] = row | missed;                                                               \
            unsettled[pending] = (uint32_t)i;                                                     \
            pending += (missed & bucket->passed) != 0;                                            \
        }                                                                                         \
        return pending;                                                                           \
    }

MK_DEFINE_PROBE(mk_probe_portable, mk_match_portable)

#ifdef __x86_64__
#include <immintrin.h>

#define MK_VECTOR __attribute__((target("avx2,bmi")))
#define mk_has_vector_probe() (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi"))

MK_VECTOR static inline unsigned mk_match_vector(const mk_bucket *bucket, uint64_t code) {
    const __m256i *halves = (const __m256i *)bucket;
    __m256i wanted = _mm256_set1_epi64x((long long)code);
    __m256d low = _mm256_castsi256_pd(_mm256_cmpeq_epi64(_mm256_loadu_si256(halves), wanted));
    __m256d high = _mm256_castsi256_pd(_mm256_cmpeq_epi64(_mm256_loadu_si256(halves + 1), wanted));
    return (_mm256_movemask_pd(low) | _mm256_movemask_pd(high) << 4) & bucket->occupied;
}

MK_VECTOR MK_DEFINE_PROBE(mk_probe_vector, mk_match_vector)
#else
#define mk_has_vector_probe() 0
#define mk_probe_vector mk_probe_portable
#endif

#endif
