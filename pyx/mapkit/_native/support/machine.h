/* What Cython cannot express: compiler built-ins and calls that only some systems have. */
#ifndef MAPKIT_MACHINE_H
#define MAPKIT_MACHINE_H

#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__ || UINTPTR_MAX != UINT64_MAX
#error "mapkit needs a 64-bit little-endian machine"
#endif

#define mk_lowest_bit(bits) __builtin_ctzll(bits)
#define mk_atomic_add(counter, amount) __atomic_fetch_add(counter, amount, __ATOMIC_RELAXED)
#define mk_load_shared(number) __atomic_load_n(number, __ATOMIC_RELAXED)
#define mk_store_shared(number, value) __atomic_store_n(number, value, __ATOMIC_RELAXED)
#define mk_add_seq_cst(counter, change) __atomic_add_fetch(counter, change, __ATOMIC_SEQ_CST)
#define mk_load_seq_cst(counter) __atomic_load_n(counter, __ATOMIC_SEQ_CST)
#define mk_set_if_zero(counter, value) __sync_bool_compare_and_swap(counter, 0, value)

static inline void mk_lower_to(int64_t *shared, int64_t number) {
    int64_t seen = mk_load_shared(shared);
    while (number < seen &&
           !__atomic_compare_exchange_n(shared, &seen, number, 1, __ATOMIC_RELAXED, __ATOMIC_RELAXED))
        ;
}

/* Call this in each iteration of a spin loop. */
static inline void mk_pause(void) {
#ifdef __x86_64__
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

static inline void mk_prefetch(const void *address) {
    __builtin_prefetch(address);
    __asm__ volatile(""); /* stops gcc from deleting a loop that only prefetches */
}

static inline uint64_t mk_multiply_high(uint64_t a, uint64_t b) {
    return (uint64_t)(((__uint128_t)a * b) >> 64);
}

static inline uint64_t mk_multiply_fold(uint64_t a, uint64_t b) {
    return a * b ^ mk_multiply_high(a, b); /* gcc would spill a single 128-bit product */
}

/* A choice without a branch, for conditions that cannot be predicted. */
static inline const char *mk_select(int condition, const char *if_true, const char *if_false) {
    __asm__("" : "+r"(if_true), "+r"(if_false)); /* stops the compiler from adding a branch */
    return condition ? if_true : if_false;
}

static inline uint64_t mk_load_word(const char *address) {
    uint64_t word;
    memcpy(&word, address, sizeof word);
    return word;
}

/* Up to seven bytes as a word, without reading past them. */
static inline uint64_t mk_load_short(const char *address, size_t length) {
    const unsigned char *bytes = (const unsigned char *)address;
    uint32_t first, last;
    if (length == 0)
        return 0;
    if (length < 4)
        return bytes[0] | bytes[length / 2] << length / 2 * 8 | bytes[length - 1] << (length - 1) * 8;
    memcpy(&first, address, 4);
    memcpy(&last, address + length - 4, 4);
    return first | (uint64_t)last << (length - 4) * 8;
}

/* memcpy for text, which is mostly short: a few overlapping moves cost less than a call. */
static inline void mk_copy_bytes(char *target, const char *source, size_t length) {
    if (length > 16) {
        memcpy(target, source, length);
    } else if (length >= 4) {
        size_t half = length >> 3 << 2; /* 0, 4 or 8 */
        size_t places[4] = {0, half, length - 4 - half, length - 4};
        uint32_t parts[4];
        for (int k = 0; k < 4; k++) /* load everything first, so that no load waits on a store */
            memcpy(parts + k, source + places[k], 4);
        for (int k = 0; k < 4; k++)
            memcpy(target + places[k], parts + k, 4);
    } else if (length > 0) {
        target[0] = source[0];
        target[length / 2] = source[length / 2];
        target[length - 1] = source[length - 1];
    }
}

static inline void mk_advise_huge_pages(void *start, size_t size) {
#ifdef MADV_HUGEPAGE
    madvise(start, size, MADV_HUGEPAGE);
#endif
}

#ifdef MREMAP_MAYMOVE
#define MK_CAN_REMAP 1
#define mk_remap(start, size, new_size) mremap(start, size, new_size, MREMAP_MAYMOVE)
#else
#define MK_CAN_REMAP 0
#define mk_remap(start, size, new_size) MAP_FAILED
#endif

/* Under AddressSanitizer, the spare room of a block is out of bounds until it is reserved. */
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>

#define mk_poison(start, size) __asan_poison_memory_region(start, size)

static inline void mk_unpoison(const char *start, size_t size) {
    size_t tail = 8; /* only a block's end is poisoned, and it often grows by a few bytes */
    while (tail < size && __asan_address_is_poisoned(start + size - tail))
        tail *= 2;
    tail = tail < size ? tail : size;
    __asan_unpoison_memory_region(start + size - tail, tail);
}
#else
#define mk_poison(start, size) ((void)0)
#define mk_unpoison(start, size) ((void)0)
#endif

#ifdef __x86_64__
#define MK_VECTOR __attribute__((target("avx2,bmi,bmi2")))
#else
#define MK_VECTOR
#endif

/* Compiles a second copy of a task, and of all that it calls, with vector instructions.
 * `<task>_form(uses_vectors)` returns one copy or the other. */
#define MK_WITH_VECTOR_FORM(task)                                                                 \
    static void task(void *, size_t, size_t);                                                     \
    MK_VECTOR __attribute__((flatten)) static void task##_vector(void *context, size_t start,     \
                                                                 size_t stop) {                   \
        task(context, start, stop);                                                               \
    }                                                                                             \
    static inline void (*task##_form(int uses_vectors))(void *, size_t, size_t) {                 \
        return uses_vectors ? task##_vector : task;                                               \
    }

#endif
