/* One cache line of the hash index, and the hot loops over it. Each loop is compiled twice:
 * with vector instructions and portably. index.pyx explains the layout. */
#ifndef MAPKIT_BUCKET_H
#define MAPKIT_BUCKET_H

#include <stddef.h>

#include "machine.h"

#define MK_SLOTS 5
#define MK_FULL ((1u << MK_SLOTS) - 1)
#define MK_LOOKAHEAD 64 /* keys between a bucket's prefetch and its use; a power of two */
#define MK_NO_ROW UINT32_MAX

typedef struct {
    uint64_t codes[MK_SLOTS];
    uint32_t rows[MK_SLOTS];
    uint16_t occupied; /* one bit a slot */
    uint16_t passed;   /* entries that found this bucket full and live further on */
} mk_bucket;

_Static_assert(sizeof(mk_bucket) == 64, "a bucket is one cache line");

typedef struct {
    mk_bucket *first;
    size_t count;
    uint64_t seed;
    uint64_t multiplier; /* odd, except in tests that force collisions */
} mk_buckets;

static inline size_t mk_home(const mk_buckets *buckets, uint64_t code) {
    /* One round leaves patterns from evenly spaced keys; the second removes them. */
    uint64_t mixed = mk_multiply_fold(code ^ buckets->seed, 0x9E3779B97F4A7C15ULL);
    return mk_multiply_high(mixed * buckets->multiplier, buckets->count);
}

static inline int mk_is_crowded(const mk_bucket *bucket) {
    return (bucket->passed != 0) | (bucket->occupied == MK_FULL);
}

static inline unsigned mk_match_portable(const mk_bucket *bucket, uint64_t code) {
    unsigned matches = 0;
    for (int slot = 0; slot < MK_SLOTS; slot++)
        matches |= (unsigned)(bucket->codes[slot] == code) << slot;
    return matches & bucket->occupied;
}

/* Runs `visit` on each code's home bucket, hashing and prefetching MK_LOOKAHEAD codes ahead so
 * that the arithmetic fills the wait for memory. `visit` sees `i`, `code` and `bucket`. */
#define MK_FOR_EACH_HOME(buckets, codes, count, visit)                                            \
    mk_bucket *homes[MK_LOOKAHEAD];                                                               \
    size_t i = 0;                                                                                 \
    for (size_t k = 0; k < count && k < MK_LOOKAHEAD; k++)                                        \
        mk_prefetch(homes[k] = buckets.first + mk_home(&buckets, codes[k]));                      \
    for (; i + MK_LOOKAHEAD < count; i++) {                                                       \
        mk_bucket *bucket = homes[i % MK_LOOKAHEAD];                                              \
        uint64_t code = codes[i];                                                                 \
        homes[i % MK_LOOKAHEAD] = buckets.first + mk_home(&buckets, codes[i + MK_LOOKAHEAD]);     \
        mk_prefetch(homes[i % MK_LOOKAHEAD]);                                                     \
        visit                                                                                     \
    }                                                                                             \
    for (; i < count; i++) {                                                                      \
        mk_bucket *bucket = homes[i % MK_LOOKAHEAD];                                              \
        uint64_t code = codes[i];                                                                 \
        visit                                                                                     \
    }

#define MK_DEFINE_LOOPS(variant, attributes)                                                      \
    /* Looks each code up in its home bucket alone, without a branch, and flags the misses that   \
     * may lie further on. */                                                                     \
    attributes static inline void mk_probe_##variant(mk_buckets buckets, const uint64_t *codes,   \
                                                     size_t count, uint32_t *restrict rows,       \
                                                     uint8_t *restrict unsettled) {               \
        MK_FOR_EACH_HOME(buckets, codes, count, {                                                 \
            unsigned matches = mk_match_##variant(bucket, code);                                  \
            /* A miss reads the four bytes after the last row: `occupied`, then `passed`. */      \
            size_t slot = mk_lowest_bit(matches | 1u << MK_SLOTS);                                \
            memcpy(rows + i, (const char *)bucket + offsetof(mk_bucket, rows) + 4 * slot, 4);     \
            unsettled[i] = matches;                                                               \
        })                                                                                        \
        for (i = 0; i < count; i++) { /* separate, so that it vectorises */                       \
            uint32_t missed = -(uint32_t)(unsettled[i] == 0);                                     \
            unsettled[i] = (missed & rows[i]) > UINT16_MAX;                                       \
            rows[i] |= missed;                                                                    \
        }                                                                                         \
    }                                                                                             \
                                                                                                  \
    /* For codes that are whole keys: finds each one's row, or gives it the next and records it   \
     * in `words`. `crowded` settles the few whose home is full or was passed by. */              \
    attributes static inline size_t mk_claim_##variant(                                           \
        mk_buckets buckets, const uint64_t *codes, size_t count, uint32_t *rows, uint64_t *words, \
        size_t size, uint32_t (*crowded)(const mk_buckets *, uint64_t, uint32_t)) {               \
        const mk_buckets shared = buckets; /* so that `buckets` can stay in registers */          \
        MK_FOR_EACH_HOME(buckets, codes, count, {                                                 \
            unsigned matches = mk_match_##variant(bucket, code);                                  \
            uint32_t row = size;                                                                  \
            /* A bucket already in cache shows whether to prefetch the one after it too. */       \
            const mk_bucket *soon = homes[(i + MK_LOOKAHEAD / 2) % MK_LOOKAHEAD];                 \
            if (i + MK_LOOKAHEAD / 2 < count)                                                     \
                mk_prefetch(soon + mk_is_crowded(soon));                                          \
            if (matches) {                                                                        \
                row = bucket->rows[mk_lowest_bit(matches)];                                       \
            } else if (mk_is_crowded(bucket)) {                                                   \
                row = crowded(&shared, code, row);                                                \
            } else {                                                                              \
                size_t slot = mk_lowest_bit(~(uint64_t)bucket->occupied);                         \
                bucket->codes[slot] = code;                                                       \
                bucket->rows[slot] = row;                                                         \
                bucket->occupied |= 1u << slot;                                                   \
            }                                                                                     \
            words[size] = code;                                                                   \
            size += row == size;                                                                  \
            rows[i] = row;                                                                        \
        })                                                                                        \
        return size;                                                                              \
    }                                                                                             \
                                                                                                  \
    /* Adds each code with the row given for it, to an index that has had no removals. Returns    \
     * whether a code was already there. */                                                       \
    attributes static inline int mk_fill_##variant(mk_buckets buckets, const uint64_t *codes,     \
                                                   size_t count, const uint32_t *rows) {          \
        unsigned repeats = 0;                                                                     \
        MK_FOR_EACH_HOME(buckets, codes, count, {                                                 \
            repeats |= mk_match_##variant(bucket, code);                                          \
            while (__builtin_expect(bucket->occupied == MK_FULL && !repeats, 0)) {                \
                bucket->passed += bucket->passed != UINT16_MAX;                                   \
                bucket = bucket + 1 == buckets.first + buckets.count ? buckets.first : bucket + 1;\
                repeats |= mk_match_##variant(bucket, code);                                      \
            }                                                                                     \
            if (repeats)                                                                          \
                return 1;                                                                         \
            size_t slot = mk_lowest_bit(~(uint64_t)bucket->occupied);                             \
            bucket->codes[slot] = code;                                                           \
            bucket->rows[slot] = rows[i];                                                         \
            bucket->occupied |= 1u << slot;                                                       \
        })                                                                                        \
        return 0;                                                                                 \
    }

MK_DEFINE_LOOPS(portable, )

#ifdef __x86_64__
#include <immintrin.h>

#define mk_has_vector_loops() (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2"))

MK_VECTOR static inline unsigned mk_match_vector(const mk_bucket *bucket, uint64_t code) {
    const __m256i *halves = (const __m256i *)bucket;
    __m256i wanted = _mm256_set1_epi64x((long long)code);
    __m256d low = _mm256_castsi256_pd(_mm256_cmpeq_epi64(_mm256_loadu_si256(halves), wanted));
    __m256d high = _mm256_castsi256_pd(_mm256_cmpeq_epi64(_mm256_loadu_si256(halves + 1), wanted));
    return (_mm256_movemask_pd(low) | _mm256_movemask_pd(high) << 4) & bucket->occupied;
}

MK_DEFINE_LOOPS(vector, MK_VECTOR)
#else
#define mk_has_vector_loops() 0
#define mk_probe_vector mk_probe_portable
#define mk_claim_vector mk_claim_portable
#define mk_fill_vector mk_fill_portable
#endif

#endif
