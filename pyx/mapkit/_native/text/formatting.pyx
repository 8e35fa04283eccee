"""Writes floats as text, and pads text, with the results of C's printf.

Nothing here uses a format string or the locale, so no option can be mistaken for a directive.
"""

cimport numpy as cnp
from cpython.conversion cimport Py_DTSF_ALT, PyOS_double_to_string
from cpython.mem cimport PyMem_Free
from libc.math cimport fabs, signbit
from libc.stdint cimport int64_t
from libc.string cimport memcpy, memset, strlen

from mapkit._native.support.arrays cimport data_of, require_size
from mapkit._native.text.strings cimport Strings, with_room

cnp.import_array()


cdef int begin(Strings texts) except -1:
    """Append an empty string, for `extend` and `repeat` to add to."""
    if not texts.append(b"", 0):
        raise MemoryError
    return 0


cdef char* lengthen(Strings texts, size_t length) except NULL:
    """Make the last string longer, and give the start of its new bytes."""
    cdef size_t used = texts.offsets()[texts.count]
    if not texts.make_room(texts.count, used + length):
        raise MemoryError
    texts.offsets()[texts.count] = used + length
    return texts.data.data + used


cdef int extend(Strings texts, const char* start, size_t length) except -1:
    memcpy(lengthen(texts, length), start, length)
    return 0


cdef int repeat(Strings texts, char character, size_t count) except -1:
    memset(lengthen(texts, count), character, count)
    return 0


def write_floats(cnp.ndarray floats not None, bytes style, int precision, bint keeps_point):
    """Format each float in the style b"f", b"e" or b"g". `keeps_point` is printf's flag #."""
    cdef size_t count = cnp.PyArray_SIZE(floats), i
    cdef cnp.ndarray doubles = require_size(floats.astype("float64"), count)
    cdef Strings texts = with_room(count, 0)
    cdef int flags = Py_DTSF_ALT if keeps_point else 0
    cdef double number
    cdef char* digits
    if style not in (b"f", b"e", b"g") or not 0 <= precision < 1 << 30:
        raise ValueError("the style or the precision is out of range")
    for i in range(count):
        number = (<double*>data_of(doubles))[i]
        begin(texts)
        if signbit(number):  # Python would drop the sign of a NaN
            repeat(texts, b"-", 1)
        digits = PyOS_double_to_string(fabs(number), style[0], precision, flags, NULL)
        try:
            extend(texts, digits, strlen(digits))
        finally:
            PyMem_Free(digits)
    return texts


def pad(Strings texts not None, size_t width, bytes flag not None, int64_t longest=-1):
    """Cut each text to `longest` bytes unless that is negative, and pad it to `width`.

    `flag` is one of printf's flags, or empty. b"-" pads on the right. The others are for numbers:
    b"+" and b" " are written before a number that has no sign, and b"0" pads with zeros after the
    sign, if a digit follows.
    """
    cdef Strings padded = with_room(texts.count, 0)
    cdef const int64_t* offsets = texts.offsets()
    cdef char mode = flag[0] if flag else 0, sign
    cdef bint gives_sign = mode == b"+" or mode == b" ", is_left = mode == b"-", has_zeros
    cdef const char* start
    cdef size_t length, gap, i
    for i in range(texts.count):
        start, length = texts.data.data + offsets[i], offsets[i + 1] - offsets[i]
        length = min(length, <size_t>longest)
        sign = mode if gives_sign else 0
        if length and start[0] == b"-":
            sign, start, length = b"-", start + 1, length - 1
        gap = width - min(width, length + (sign != 0))
        has_zeros = mode == b"0" and length and b"0" <= start[0] <= b"9"
        begin(padded)
        repeat(padded, b" ", 0 if is_left or has_zeros else gap)
        repeat(padded, sign, sign != 0)
        repeat(padded, b"0", gap if has_zeros else 0)
        extend(padded, start, length)
        repeat(padded, b" ", gap if is_left else 0)
    return padded


def pair_up(Strings texts not None):
    """Join each consecutive pair of texts as `(first,second)`."""
    cdef Strings pairs = with_room(texts.count // 2, 0)
    cdef const int64_t* offsets = texts.offsets()
    for _ in range(texts.count // 2):
        begin(pairs)
        repeat(pairs, b"(", 1)
        extend(pairs, texts.data.data + offsets[0], offsets[1] - offsets[0])
        repeat(pairs, b",", 1)
        extend(pairs, texts.data.data + offsets[1], offsets[2] - offsets[1])
        repeat(pairs, b")", 1)
        offsets += 2
    return pairs
