"""Estimates how many distinct keys a batch has, to within about 3%, with a HyperLogLog sketch."""

from libc.math cimport ldexp
from libc.stdint cimport uint8_t, uint64_t

from mapkit._native.support.machine cimport lowest_bit, multiply_fold
from mapkit._native.support.memory cimport Block, allocate_zeros, release
from mapkit._native.support.threads cimport current_lane, run_on_threads
from mapkit._native.table.index cimport BLOCK
from mapkit._native.table.keys cimport KeyBatch, KeyStore, codes_of

cdef enum:
    REGISTER_BITS = 10
    REGISTERS = 1 << REGISTER_BITS


cdef struct Estimate:
    const KeyStore* store
    const KeyBatch* batch
    uint8_t* registers  # a set for each lane


cdef inline void _sketch(void* context, size_t start, size_t stop) noexcept nogil:
    cdef Estimate estimate = (<Estimate*>context)[0]
    cdef uint8_t* registers = estimate.registers + current_lane() * REGISTERS
    cdef uint64_t[BLOCK] room
    cdef const uint64_t* codes
    cdef uint64_t seed = estimate.store.seed, hashed
    cdef size_t count, rank, i
    while start < stop:
        count = min(<size_t>BLOCK, stop - start)
        codes = codes_of(estimate.store, estimate.batch, start, count, room)
        for i in range(count):
            hashed = multiply_fold(codes[i] ^ seed, 0x9E3779B97F4A7C15ULL) * 0xD6E8FEB86659FD93ULL
            rank = lowest_bit(hashed >> 24 | 1 << 29) + 1  # a product's low bits are poorly mixed
            if registers[hashed >> (64 - REGISTER_BITS)] < rank:
                registers[hashed >> (64 - REGISTER_BITS)] = rank
        start += count


cdef inline size_t estimate_distinct(
    const KeyStore* store, const KeyBatch* batch, size_t threads
) noexcept nogil:
    """Valid only for thousands of distinct keys or more. Returns 0 if memory runs out."""
    cdef Block block = Block(NULL, 0)
    if not allocate_zeros(&block, threads * REGISTERS):
        return 0
    cdef Estimate estimate = Estimate(store, batch, <uint8_t*>block.data)
    cdef double total = 0
    cdef size_t place, lane
    cdef int rank
    run_on_threads(_sketch, &estimate, batch.count, 16 * BLOCK, threads)
    for place in range(<size_t>REGISTERS):
        rank = 0
        for lane in range(threads):
            rank = max(rank, <int>estimate.registers[lane * REGISTERS + place])
        total += ldexp(1, -rank)
    release(&block)
    return <size_t>min(0.7205 * REGISTERS * REGISTERS / total, <double>batch.count)
