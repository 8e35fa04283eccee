"""bfloat16 is the upper half of a float32, so compiled code needs nothing from ml_dtypes."""

cimport numpy as cnp
from libc.stdint cimport uint16_t, uint32_t
from libc.string cimport memcpy


cdef struct BFloat16:
    uint16_t bits


cdef inline bint is_bfloat16(cnp.dtype dtype) noexcept:
    """Whether a tensor's dtype is bfloat16: the converter accepts no other third-party dtype."""
    return dtype.kind == b"V" and dtype.type_num != cnp.NPY_VOID


cdef inline float widen(BFloat16 number) noexcept nogil:
    cdef uint32_t bits = <uint32_t>number.bits << 16
    cdef float wide
    memcpy(&wide, &bits, 4)
    return wide


cdef inline BFloat16 narrow(float number) noexcept nogil:
    """Round to the nearest, and a tie to the even one."""
    cdef uint32_t bits
    memcpy(&bits, &number, 4)
    if number != number:  # rounding could carry a NaN's bits over into an infinity
        return BFloat16(bits >> 16 | 0x40)
    return BFloat16((bits + 0x7FFF + (bits >> 16 & 1)) >> 16)
