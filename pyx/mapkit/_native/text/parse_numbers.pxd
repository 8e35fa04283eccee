from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy

from mapkit._native.text.span cimport Text

cdef enum Parsed:
    NUMBER
    NOT_A_NUMBER
    DOES_NOT_FIT  # a float that would become infinite, or an integer that may have been rounded


cdef extern from *:
    """
    static const double EXACT_POWERS_OF_TEN[] = {
        1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
        1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22,
    };
    static const double SIGNS[] = {1, -1};
    """
    const double* EXACT_POWERS_OF_TEN
    const double* SIGNS


cdef Parsed parse_float(Text text, bint single, double* out) except *


cdef inline bint is_digit(char character) noexcept:
    return <unsigned char>(character - <char>b"0") <= 9


cdef inline const char* scan_digits(const char* at, const char* stop, uint64_t* value) noexcept:
    """Append the digits to `value`, which may wrap round, and give their end."""
    while at < stop and is_digit(at[0]):
        value[0] = value[0] * 10 + (at[0] - <char>b"0")
        at += 1
    return at


cdef inline const char* scan_short_float(
    const char* at, const char* stop, bint single, double* out
) noexcept:
    """Parse the decimal number at `at` and return its end, or NULL if it needs `parse_float`.

    For a float64, the digits and the power of ten are both exact as doubles, so the result is
    rounded only once.
    """
    cdef bint is_negative = at < stop and at[0] == b"-", is_small
    cdef const char* start = at + is_negative
    cdef uint64_t digits = 0, written = 0, bits
    cdef int64_t count, exponent = 0
    at = scan_digits(start, stop, &digits)
    count = at - start
    if at < stop and at[0] == b".":
        start = at + 1
        at = scan_digits(start, stop, &digits)
        count, exponent = count + (at - start), start - at
    if stop - at > 1 and at[0] | 32 == b"e":
        is_small = at[1] == b"-"
        start = at + 1 + (is_small or at[1] == b"+")
        at = scan_digits(start, stop, &written)
        if not 0 < at - start < 5:
            return NULL
        exponent += -<int64_t>written if is_small else <int64_t>written
    if not 0 < count < 20 or not -22 <= exponent <= 18 or digits >> (63 if single else 53):
        return NULL
    cdef double number = <double><int64_t>digits
    if exponent < 0:
        number /= EXACT_POWERS_OF_TEN[-exponent]
    else:
        number *= EXACT_POWERS_OF_TEN[exponent]
    # For a float32, the digits may be inexact, so the double may be off by two in its last place;
    # and it is rounded again. Neither matters unless the double is close to halfway between two
    # floats.
    memcpy(&bits, &number, sizeof(bits))
    if single and (bits - 0x0FFFFFFC) & 0x1FFFFFFF <= 8:
        return NULL
    out[0] = number * SIGNS[is_negative]
    return at
