"""A sequence of byte strings packed end to end, which kernels can read without the GIL."""

cimport cython
cimport numpy as cnp
from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.object cimport PyObject
from cpython.ref cimport Py_INCREF
from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memcpy

from mapkit._native.support.arrays cimport (
    contiguous, data_of, new_array, require_int64, view_memory,
)
from mapkit._native.support.machine cimport atomic_add
from mapkit._native.support.memory cimport release
from mapkit._native.support.threads cimport run_in_chunks

cnp.import_array()

ctypedef fused offset_t:
    int32_t
    int64_t

cdef enum:
    OFFSETS_PER_CHUNK = 1 << 18  # a huge page of them

cdef struct Rebasing:
    const char* offsets
    size_t width
    size_t first
    int64_t* out
    int64_t descents

cdef cnp.dtype OBJECT = cnp.dtype(object), BYTE = cnp.dtype("uint8"), OFFSET = cnp.dtype("int64")


@cython.final
@cython.no_gc
cdef class Strings:
    """Filled once by the code that makes it, and never changed afterwards."""

    def __cinit__(self):
        if not self.make_room(0, 0):
            raise MemoryError
        self.offsets()[0] = 0

    def __dealloc__(self):
        release(&self.data)
        release(&self.ends)

    def __len__(self):
        return self.count

    def __getitem__(self, size_t position):
        if position >= self.count:
            raise IndexError(position)
        cdef const int64_t* offset = self.offsets() + position
        return PyBytes_FromStringAndSize(self.data.data + offset[0], offset[1] - offset[0])

    def __reduce__(self):
        return borrow, self.buffers()

    def buffers(self):
        """Read-only views of the bytes and of the offsets."""
        return (
            view_memory(self.data.data, BYTE, self.offsets()[self.count], self),
            view_memory(self.ends.data, OFFSET, self.count + 1, self),
        )

    def to_array(self, tuple shape, bint as_text=False):
        """An object array of bytes, or of str."""
        cdef cnp.ndarray array = new_array(OBJECT, shape)
        cdef PyObject** items = <PyObject**>cnp.PyArray_DATA(array)
        cdef const int64_t* offsets = self.offsets()
        cdef const char* start
        cdef size_t i
        if <size_t>cnp.PyArray_SIZE(array) != self.count:
            raise ValueError("the shape does not fit the strings")
        for i in range(self.count):
            start = self.data.data + offsets[i]
            if as_text:
                item = PyUnicode_DecodeUTF8(start, offsets[i + 1] - offsets[i], NULL)
            else:
                item = PyBytes_FromStringAndSize(start, offsets[i + 1] - offsets[i])
            Py_INCREF(item)
            items[i] = <PyObject*>item
        return array

    def first_not_utf8(self):
        """The position of the first string that is not valid UTF-8, or None."""
        cdef const int64_t* offsets = self.offsets()
        cdef const char* data = self.data.data
        cdef size_t i
        if is_ascii(data, offsets[self.count]):
            return None
        for i in range(self.count):
            if not is_ascii(data + offsets[i], offsets[i + 1] - offsets[i]):
                try:
                    PyUnicode_DecodeUTF8(data + offsets[i], offsets[i + 1] - offsets[i], NULL)
                except UnicodeDecodeError:
                    return i
        return None


cdef inline bint is_ascii(const char* text, size_t length) noexcept nogil:
    cdef unsigned char seen = 0
    cdef size_t i
    for i in range(length):
        seen |= text[i]
    return seen < 0x80


cdef Strings with_room(size_t count, size_t size):
    cdef Strings strings = Strings()
    if count >> 56 or not strings.make_room(count, size):
        raise MemoryError
    return strings


cdef inline bint rebase(
    const offset_t* offsets, size_t first, size_t start, size_t stop, int64_t* out
) noexcept nogil:
    """Copy a range of offsets, subtracting `first` from each. Returns False if they decrease."""
    cdef uint64_t signs = 0
    cdef size_t i
    for i in range(start, stop):
        out[i] = <size_t>offsets[i] - first
    for i in range(start + 1, stop):  # compares by sign bits, so that the loop vectorises
        signs |= <uint64_t>out[i] | <uint64_t>out[i] - <uint64_t>out[i - 1]
    return not (signs | <uint64_t>out[start]) >> 63


cdef void rebase_chunk(void* context, size_t start, size_t stop) noexcept nogil:
    cdef Rebasing* job = <Rebasing*>context
    if not (
        rebase(<const int32_t*>job.offsets, job.first, start, stop, job.out) if job.width == 4
        else rebase(<const int64_t*>job.offsets, job.first, start, stop, job.out)
    ):
        atomic_add(&job.descents, 1)


cdef size_t offset_width(cnp.ndarray offsets) except 0:
    cdef size_t width = cnp.PyArray_ITEMSIZE(offsets)
    if cnp.PyArray_SIZE(offsets) == 0 or width not in (4, 8) or not cnp.PyArray_ISSIGNED(offsets):
        raise ValueError("strings need at least one offset, of int32 or int64")
    return width


def borrow(cnp.ndarray data not None, cnp.ndarray offsets not None):
    """The strings that int32 or int64 `offsets` mark in `data`, which starts at the first of them.

    The bytes are not copied.
    """
    cdef size_t count = cnp.PyArray_SIZE(offsets), width = offset_width(offsets), seam
    cdef Strings strings = with_room(count - 1, 0)
    data, offsets = contiguous(data), contiguous(offsets)
    cdef const char* given = data_of(offsets)
    cdef int64_t first = (<const int32_t*>given)[0] if width == 4 else (<const int64_t*>given)[0]
    cdef Rebasing job = Rebasing(given, width, first, strings.offsets(), 0)
    run_in_chunks(rebase_chunk, &job, count, OFFSETS_PER_CHUNK)
    for seam in range(OFFSETS_PER_CHUNK, count, OFFSETS_PER_CHUNK):
        job.descents += job.out[seam] < job.out[seam - 1]
    if job.descents or job.out[0] != 0 or job.out[count - 1] > cnp.PyArray_NBYTES(data):
        raise ValueError("the offsets of the strings are out of order or out of bounds")
    strings.borrow(data_of(data), count - 1, data)
    return strings


def take(cnp.ndarray data not None, cnp.ndarray offsets not None, cnp.ndarray positions not None):
    """Copy the strings at these positions. Each offset is checked as it is used."""
    data, offsets, positions = contiguous(data), contiguous(offsets), require_int64(positions, 1)
    cdef size_t count = cnp.PyArray_SIZE(positions), size = cnp.PyArray_NBYTES(data)
    cdef size_t available = cnp.PyArray_SIZE(offsets) - 1, position, start, stop, i
    cdef const int64_t* wide = <const int64_t*>data_of(offsets)
    cdef const int32_t* narrow = <const int32_t*>data_of(offsets)
    cdef bint is_wide = offset_width(offsets) == 8
    cdef Strings taken = with_room(count, 0)
    for i in range(count):
        position = (<const int64_t*>data_of(positions))[i]
        if position >= available:
            raise ValueError(f"there is no string {<int64_t>position} among {available}")
        start = wide[position] if is_wide else narrow[position]
        stop = wide[position + 1] if is_wide else narrow[position + 1]
        if not start <= stop <= size:
            raise ValueError("the offsets of the strings are out of order or out of bounds")
        if not taken.append(data_of(data) + start, stop - start):
            raise MemoryError
    return taken


cpdef Strings concatenate(list parts):
    """A copy of these Strings, one after another."""
    cdef Strings part, whole
    cdef size_t count = 0, size = 0, i
    for part in parts:
        count += (<Strings?>part).count
        size += part.offsets()[part.count]
    whole, size = with_room(count, size), 0
    for part in parts:
        memcpy(whole.data.data + size, part.data.data, part.offsets()[part.count])
        for i in range(1, part.count + 1):
            whole.offsets()[whole.count + i] = size + part.offsets()[i]
        whole.count += part.count
        size += part.offsets()[part.count]
    return whole
