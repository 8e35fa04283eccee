"""The random weights that a key's row starts with.

They come from a SplitMix64 stream that depends only on the seed and the key. A saved embedding
must go on giving new keys the same weights, so these draws must never change.
"""

cimport numpy as cnp
from libc.stdint cimport uint32_t

from mapkit._native.table.stable_hash cimport key_bits, mix, splitmix

import statistics

cdef enum:
    KNOT_BITS = 12
    KNOTS = (1 << KNOT_BITS) + 1

# The normal distribution's quantiles, which `normal` interpolates. They are rounded to float32
# because the last bits of a float64 logarithm differ between systems.
cdef float[KNOTS] quantiles
quantiles = [statistics.NormalDist().inv_cdf((knot + 0.5) / KNOTS) for knot in range(KNOTS)]


cdef uint64_t stream_of(uint64_t seed, Key key, bint is_word) noexcept nogil:
    return mix(splitmix(seed, 1) ^ key_bits(key, is_word))


cdef inline double normal(uint32_t bits) noexcept nogil:
    cdef uint32_t knot = bits >> (32 - KNOT_BITS)
    cdef double share = <uint32_t>(bits << KNOT_BITS) / 4294967296.0
    return quantiles[knot] + share * (<double>quantiles[knot + 1] - quantiles[knot])


cdef void fill_normal(
    uint64_t stream, double deviation, char* row, const RowLayout* layout
) noexcept nogil:
    cdef uint64_t bits = 0
    cdef double number
    cdef size_t k
    for k in range(layout.dim):
        bits = bits >> 32 if k & 1 else splitmix(stream, k // 2 + 1)
        number = deviation * normal(bits)
        if layout.weight_type == cnp.NPY_FLOAT64:
            (<double*>row)[k] = number
        else:
            (<float*>row)[k] = number
