/* One cache line of the hash index, and the hot loops over it. Each loop is compiled twice:
 * with vector instructions and portably. index.pyx explains the layout. */
#ifndef MAPKIT_BUCKET_H
#define MAPKIT_BUCKET_H

#include <sched.h>
#include <stddef.h>

#include "machine.h"

#define MK_SLOTS 5
#define MK_FULL ((1u << MK_SLOTS) - 1)
#define MK_LOOKAHEAD 64 /* keys between a bucket's prefetch and its use; a power of two */
#define MK_CACHED_BUCKETS (1 << 17)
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
    unsigned passed = mk_load_shared(&bucket->passed), occupied = mk_load_shared(&bucket->occupied);
    return (passed != 0) | (occupied == MK_FULL);
}

/* A bit for each slot that has the code, whether or not it is occupied. */
static inline unsigned mk_compare_portable(const mk_bucket *bucket, uint64_t code) {
    unsigned matches = 0;
    for (int slot = 0; slot < MK_SLOTS; slot++)
        matches |= (unsigned)(bucket->codes[slot] == code) << slot;
    return matches;
}

#define mk_match_portable(bucket, code) (mk_compare_portable(bucket, code) & (bucket)->occupied)

/* Locks a bucket with the high byte of `occupied`, which no slot uses. Returns `occupied`, which
 * the caller passes to `mk_unlock` with any slot that it has filled. */
static inline unsigned mk_lock(mk_bucket *bucket) {
    uint8_t *bytes = (uint8_t *)&bucket->occupied;
    for (unsigned tries = 1; __builtin_expect(__atomic_exchange_n(bytes + 1, 1, __ATOMIC_ACQUIRE), 0);
         tries++) {
        if (tries % 256 == 0) /* the holder may have been preempted */
            sched_yield();
        mk_pause();
    }
    return mk_load_shared(bytes);
}

static inline void mk_unlock(mk_bucket *bucket, unsigned occupied) {
    __atomic_store_n(&bucket->occupied, (uint16_t)occupied, __ATOMIC_RELEASE);
}

/* A bit for each filled slot. The codes of those slots may be read without the lock. */
static inline unsigned mk_occupied(const mk_bucket *bucket) {
    return __atomic_load_n(&bucket->occupied, __ATOMIC_ACQUIRE) & MK_FULL;
}

/* Locks a bucket, unless a slot was filled since `occupied` was read. This lets callers compare
 * the codes before locking, which cuts the lock's cost to a third. */
static inline int mk_lock_unchanged(mk_bucket *bucket, unsigned occupied) {
    unsigned now = mk_lock(bucket);
    if (__builtin_expect(now != occupied, 0))
        mk_unlock(bucket, now);
    return now == occupied;
}

static inline mk_bucket *mk_after(const mk_buckets *buckets, mk_bucket *bucket) {
    return bucket + 1 == buckets->first + buckets->count ? buckets->first : bucket + 1;
}

/* Increments `passed` in each bucket from an entry's home up to, but not including, its own. */
static inline void mk_count_passing(const mk_buckets *buckets, mk_bucket *home, mk_bucket *own) {
    for (; home != own; home = mk_after(buckets, home)) {
        unsigned occupied = mk_lock(home);
        home->passed += home->passed != UINT16_MAX;
        mk_unlock(home, occupied);
    }
}

/* Runs a loop body on each code's home bucket. It hashes and prefetches MK_LOOKAHEAD codes ahead,
 * so that the arithmetic overlaps the cache misses. The body sees `i`, `code` and `bucket`. */
#define MK_FOR_EACH_HOME(buckets, codes, count, ...)                                              \
    mk_bucket *homes[MK_LOOKAHEAD];                                                               \
    size_t i = 0;                                                                                 \
    for (size_t k = 0; k < count && k < MK_LOOKAHEAD; k++)                                        \
        mk_prefetch(homes[k] = buckets.first + mk_home(&buckets, codes[k]));                      \
    for (; i + MK_LOOKAHEAD < count; i++) {                                                       \
        mk_bucket *bucket = homes[i % MK_LOOKAHEAD];                                              \
        uint64_t code = codes[i];                                                                 \
        homes[i % MK_LOOKAHEAD] = buckets.first + mk_home(&buckets, codes[i + MK_LOOKAHEAD]);     \
        mk_prefetch(homes[i % MK_LOOKAHEAD]);                                                     \
        __VA_ARGS__                                                                               \
    }                                                                                             \
    for (; i < count; i++) {                                                                      \
        mk_bucket *bucket = homes[i % MK_LOOKAHEAD];                                              \
        uint64_t code = codes[i];                                                                 \
        __VA_ARGS__                                                                               \
    }

/* For that loop body: if an upcoming home bucket is crowded, prefetches the bucket after it. */
#define MK_LOOK_BEYOND(count)                                                                     \
    if (i + MK_LOOKAHEAD / 2 < count) {                                                           \
        const mk_bucket *soon = homes[(i + MK_LOOKAHEAD / 2) % MK_LOOKAHEAD];                     \
        mk_prefetch(soon + mk_is_crowded(soon));                                                  \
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
     * in `words`. `crowded` handles the few whose home is full or has overflowed. */             \
    attributes static inline size_t mk_claim_##variant(                                           \
        mk_buckets buckets, const uint64_t *codes, size_t count, uint32_t *rows, uint64_t *words, \
        size_t size, uint32_t (*crowded)(const mk_buckets *, uint64_t, uint32_t)) {               \
        const mk_buckets shared = buckets; /* so that `buckets` can stay in registers */          \
        MK_FOR_EACH_HOME(buckets, codes, count, {                                                 \
            unsigned matches = mk_match_##variant(bucket, code);                                  \
            uint32_t row = size;                                                                  \
            MK_LOOK_BEYOND(count)                                                                 \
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
     * whether a code was already there. With `is_shared`, other threads may do the same. */      \
    attributes __attribute__((always_inline)) static inline int mk_fill_as_##variant(             \
        mk_buckets buckets, const uint64_t *codes, size_t count, const uint32_t *rows,            \
        int is_shared, int is_large) {                                                            \
        MK_FOR_EACH_HOME(buckets, codes, count, {                                                 \
            if (is_large)                                                                         \
                MK_LOOK_BEYOND(count)                                                             \
            unsigned occupied;                                                                    \
            for (;;) {                                                                            \
                occupied = mk_occupied(bucket);                                                   \
                if (mk_compare_##variant(bucket, code) & occupied)                                \
                    return 1;                                                                     \
                if (is_shared && !mk_lock_unchanged(bucket, occupied))                            \
                    continue;                                                                     \
                if (__builtin_expect(occupied != MK_FULL, 1))                                     \
                    break;                                                                        \
                bucket->passed += bucket->passed != UINT16_MAX;                                   \
                mk_unlock(bucket, occupied);                                                      \
                bucket = mk_after(&buckets, bucket);                                              \
            }                                                                                     \
            size_t slot = mk_lowest_bit(~(uint64_t)occupied);                                     \
            bucket->codes[slot] = code;                                                           \
            bucket->rows[slot] = rows[i];                                                         \
            mk_unlock(bucket, occupied | 1u << slot);                                             \
        })                                                                                        \
        return 0;                                                                                 \
    }                                                                                             \
                                                                                                  \
    attributes static inline int mk_fill_##variant(mk_buckets buckets, const uint64_t *codes,     \
                                                   size_t count, const uint32_t *rows,            \
                                                   int is_shared) {                               \
        if (is_shared)                                                                            \
            return mk_fill_as_##variant(buckets, codes, count, rows, 1, 1);                       \
        if (buckets.count > MK_CACHED_BUCKETS)                                                    \
            return mk_fill_as_##variant(buckets, codes, count, rows, 0, 1);                       \
        return mk_fill_as_##variant(buckets, codes, count, rows, 0, 0);                           \
    }                                                                                             \
                                                                                                  \
    /* The first phase of claiming.pxd, for the keys from `start` on. */                          \
    attributes static inline void mk_contend_##variant(mk_buckets buckets, const uint64_t *codes, \
                                                       size_t count, size_t size, size_t start,   \
                                                       uint32_t *rows, uint32_t **slots) {        \
        const mk_buckets shared = buckets;                                                        \
        MK_FOR_EACH_HOME(buckets, codes, count, {                                                 \
            mk_bucket *home = bucket;                                                             \
            uint32_t own = size + start + i, found = MK_NO_ROW;                                   \
            MK_LOOK_BEYOND(count)                                                                 \
            /* Older entries never change, so the search for one needs no lock. */                \
            unsigned occupied = mk_occupied(bucket);                                              \
            unsigned matches = mk_compare_##variant(bucket, code) & occupied, later = matches;    \
            while (!later && mk_load_shared(&bucket->passed) &&                                   \
                   (bucket = mk_after(&shared, bucket)) != home) {                                \
                later = mk_occupied(bucket);                                                      \
                later &= mk_compare_##variant(bucket, code);                                      \
            }                                                                                     \
            if (later && (found = mk_load_shared(bucket->rows + mk_lowest_bit(later))) < own) {   \
                rows[start + i] = found;                                                          \
                continue;                                                                         \
            }                                                                                     \
            for (bucket = home;;) {                                                               \
                if (occupied == MK_FULL && !matches)                                              \
                    bucket = mk_after(&shared, bucket);                                           \
                else if (__builtin_expect(mk_lock_unchanged(bucket, occupied), 1))                \
                    break;                                                                        \
                occupied = mk_occupied(bucket);                                                   \
                matches = mk_compare_##variant(bucket, code) & occupied;                          \
            }                                                                                     \
            size_t slot = mk_lowest_bit(matches ? matches : ~occupied);                           \
            found = matches ? bucket->rows[slot] : own;                                           \
            if (found >= own) {                                                                   \
                rows[found - size] = own;                                                         \
                bucket->codes[slot] = code;                                                       \
                mk_store_shared(bucket->rows + slot, found = own);                                \
                slots[start + i] = bucket->rows + slot;                                           \
            }                                                                                     \
            rows[start + i] = found;                                                              \
            mk_unlock(bucket, occupied | 1u << slot);                                             \
            if (__builtin_expect(bucket != home && !matches, 0))                                  \
                mk_count_passing(&shared, home, bucket);                                          \
        })                                                                                        \
    }

MK_DEFINE_LOOPS(portable, )

#ifdef __x86_64__
#include <immintrin.h>

#define mk_has_vector_loops() (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2"))

MK_VECTOR static inline unsigned mk_compare_vector(const mk_bucket *bucket, uint64_t code) {
    const __m256i *halves = (const __m256i *)bucket;
    __m256i wanted = _mm256_set1_epi64x((long long)code);
    __m256d low = _mm256_castsi256_pd(_mm256_cmpeq_epi64(_mm256_loadu_si256(halves), wanted));
    __m256d high = _mm256_castsi256_pd(_mm256_cmpeq_epi64(_mm256_loadu_si256(halves + 1), wanted));
    return _mm256_movemask_pd(low) | _mm256_movemask_pd(high) << 4;
}

#define mk_match_vector(bucket, code) (mk_compare_vector(bucket, code) & (bucket)->occupied)

MK_DEFINE_LOOPS(vector, MK_VECTOR)
#else
#define mk_has_vector_loops() 0
#define mk_probe_vector mk_probe_portable
#define mk_claim_vector mk_claim_portable
#define mk_contend_vector mk_contend_portable
#define mk_fill_vector mk_fill_portable
#endif

#endif
