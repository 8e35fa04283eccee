"""What an embedding draws for a key: its first row, and its places among the admission counters.

Both come from one SplitMix64 stream that depends on the seed and the key alone. Saved embeddings
go on from these draws, so they must never change.
"""

from libc.stdint cimport uint32_t

from mapkit._native.table.stable_hash cimport identity_of, mix
from mapkit._native.support.machine cimport multiply_high

import statistics

cdef enum:
    KNOT_BITS = 12
    KNOTS = (1 << KNOT_BITS) + 1

cdef uint64_t GOLDEN = 0x9E3779B97F4A7C15ULL

# The normal distribution's quantiles. Floats hide how systems differ in the last bits of a log.
cdef float[KNOTS] quantiles
quantiles = [statistics.NormalDist().inv_cdf((knot + 0.5) / KNOTS) for knot in range(KNOTS)]


cdef uint64_t stream_of(uint64_t seed, Key key, bint is_word) noexcept nogil:
    return mix(mix(seed + GOLDEN) ^ identity_of(key, is_word))


cdef inline double normal(uint32_t bits) noexcept nogil:
    cdef uint32_t knot = bits >> (32 - KNOT_BITS)
    cdef double share = <uint32_t>(bits << KNOT_BITS) / 4294967296.0
    return quantiles[knot] + share * (<double>quantiles[knot + 1] - quantiles[knot])


cdef void fill_normal(
    uint64_t stream, double deviation, char* row, size_t dim, bint is_double
) noexcept nogil:
    cdef uint64_t bits = 0
    cdef double number
    cdef size_t k
    for k in range(dim):
        bits = bits >> 32 if k & 1 else mix(stream + (k // 2 + 1) * GOLDEN)
        number = deviation * normal(bits)
        if is_double:
            (<double*>row)[k] = number
        else:
            (<float*>row)[k] = number


cdef inline uint16_t* counter(Sketch sketch, uint64_t stream, uint64_t place) noexcept nogil:
    return sketch.counters + multiply_high(mix(stream - place * GOLDEN), sketch.count)


cdef uint16_t estimate(Sketch sketch, uint64_t stream) noexcept nogil:
    cdef uint16_t least = 0xFFFF
    cdef int place
    for place in range(PLACES):
        least = min(least, counter(sketch, stream, place)[0])
    return least


cdef Counts raise_to(Sketch sketch, uint64_t stream, uint16_t count) noexcept nogil:
    """Raises only the key's counters that are lower, which keeps other keys' estimates low."""
    cdef Counts before
    cdef int place
    for place in range(PLACES):
        before.at[place] = counter(sketch, stream, place)[0]
    for place in range(PLACES):
        counter(sketch, stream, place)[0] = max(before.at[place], count)
    return before


cdef void put_back(Sketch sketch, uint64_t stream, Counts before) noexcept nogil:
    cdef int place
    for place in range(PLACES):
        counter(sketch, stream, place)[0] = before.at[place]
