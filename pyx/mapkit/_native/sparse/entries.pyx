"""The loops over a sparse tensor's indices: checking them, flattening them and sorting them.

Coordinates are unsigned here, so that one comparison tests both ends of a range. No coordinate is
used as an address, so memory stays safe even if another thread changes them.
"""

cimport numpy as cnp
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memset

from mapkit._native.support.arrays cimport data_of, new_array, require_int64, require_size
from mapkit._native.support.gil cimport GilToken, release_gil, retake_gil
from mapkit._native.support.memory cimport Block, release, reserve

cnp.import_array()

cdef enum:
    DIGIT_BITS = 11  # a radix pass's counts and output positions then stay in the cache

cdef cnp.dtype INT64 = cnp.dtype("int64")


cdef struct Entries:
    const uint64_t* indices
    const uint64_t* shape
    size_t count
    size_t rank


cdef struct Record:
    uint64_t key
    int64_t entry


cdef tuple read_entries(Entries* entries, cnp.ndarray indices, cnp.ndarray shape):
    """Point `entries` at the arrays, and return what keeps them alive."""
    indices = require_int64(indices, 2)
    entries.count, entries.rank = indices.shape[0], indices.shape[1]
    shape = require_size(require_int64(shape, 1), entries.rank)
    entries.indices, entries.shape = <uint64_t*>data_of(indices), <uint64_t*>data_of(shape)
    return indices, shape


cdef inline bint is_outside(const uint64_t* index, Entries entries) noexcept nogil:
    cdef bint outside = False
    cdef size_t axis
    for axis in range(entries.rank):
        outside |= index[axis] >= entries.shape[axis]
    return outside


cdef inline bint follows(const uint64_t* index, size_t rank) noexcept nogil:
    """Whether an index comes after the one before it, in row-major order."""
    cdef const uint64_t* before = index - rank
    cdef size_t axis
    for axis in range(rank):
        if index[axis] != before[axis]:
            return index[axis] > before[axis]
    return False


def first_fault(cnp.ndarray indices not None, cnp.ndarray shape not None, bint needs_order):
    """The first entry that is outside `shape` or, if asked, not after the one before; or -1."""
    cdef Entries entries
    _arrays = read_entries(&entries, indices, shape)
    cdef const uint64_t* index = entries.indices
    cdef size_t entry = 0
    cdef GilToken token = release_gil(8 * entries.count * entries.rank)
    while entry < entries.count and not is_outside(index, entries):
        if needs_order and entry > 0 and not follows(index, entries.rank):
            break
        entry += 1
        index += entries.rank
    retake_gil(token)
    return <int64_t>entry if entry < entries.count else -1


def ravel(cnp.ndarray indices not None, cnp.ndarray shape not None):
    """Each entry's position in the flattened dense tensor."""
    cdef Entries entries
    _arrays = read_entries(&entries, indices, shape)
    cdef cnp.ndarray positions = new_array(INT64, (entries.count,))
    cdef uint64_t* out = <uint64_t*>data_of(positions)
    cdef uint64_t position
    cdef size_t entry, axis
    cdef GilToken token = release_gil(8 * entries.count * entries.rank)
    for entry in range(entries.count):
        position = 0
        for axis in range(entries.rank):
            position = position * entries.shape[axis] + entries.indices[entry * entries.rank + axis]
        out[entry] = position
    retake_gil(token)
    return positions


def unravel(cnp.ndarray positions not None, cnp.ndarray shape not None):
    """The reverse of `ravel`."""
    positions = require_int64(positions, 1)
    cdef cnp.ndarray indices = new_array(INT64, (len(positions), len(shape)))
    cdef Entries entries
    _arrays = read_entries(&entries, indices, shape)
    cdef const uint64_t* flat = <uint64_t*>data_of(positions)
    cdef uint64_t* index = <uint64_t*>data_of(indices)
    cdef uint64_t rest, size
    cdef size_t entry, axis
    cdef GilToken token = release_gil(8 * entries.count * entries.rank)
    for entry in range(entries.count if entries.rank else 0):
        rest = flat[entry]
        for axis in range(entries.rank - 1, 0, -1):
            size = max(entries.shape[axis], <uint64_t>1)
            index[axis], rest = rest % size, rest // size
        index[0] = rest
        index += entries.rank
    retake_gil(token)
    return indices


cdef inline size_t bits_for(uint64_t size) noexcept nogil:
    cdef size_t bits = 0
    while bits < 63 and <uint64_t>1 << bits < size:
        bits += 1
    return bits


cdef bint set_keys(
    Record* records, Entries entries, size_t first_axis, size_t stop_axis
) noexcept nogil:
    """Pack these axes of each record's entry into its key. Returns whether the keys ascend."""
    cdef size_t i, axis, bits
    cdef bint ascends = True
    for i in range(entries.count):
        records[i].key = 0
    for axis in range(first_axis, stop_axis):
        bits = bits_for(entries.shape[axis])
        for i in range(entries.count):
            records[i].key <<= bits
            records[i].key |= entries.indices[records[i].entry * entries.rank + axis]
    for i in range(1, entries.count):
        ascends &= records[i - 1].key <= records[i].key
    return ascends


cdef void sort_by_digit(
    const Record* source, Record* target, size_t count, size_t shift, size_t bits, size_t* starts
) noexcept nogil:
    cdef size_t mask = (<size_t>1 << bits) - 1, total = 0, digit, i
    memset(starts, 0, (mask + 1) * sizeof(size_t))
    for i in range(count):
        starts[source[i].key >> shift & mask] += 1
    for digit in range(mask + 1):
        starts[digit], total = total, total + starts[digit]
    for i in range(count):
        digit = source[i].key >> shift & mask
        target[starts[digit]] = source[i]
        starts[digit] += 1


cdef Record* sort_records(
    Record* records, Record* spare, size_t* starts, Entries entries
) noexcept nogil:
    """A radix sort from the last axis to the first, with as many axes in a key as fit 64 bits."""
    cdef size_t stop_axis = entries.rank, first_axis, bits, passes, width, number
    while stop_axis > 0:
        first_axis, bits = stop_axis, 0
        while first_axis > 0 and bits + bits_for(entries.shape[first_axis - 1]) <= 64:
            first_axis -= 1
            bits += bits_for(entries.shape[first_axis])
        if not set_keys(records, entries, first_axis, stop_axis):
            passes = (bits + DIGIT_BITS - 1) // DIGIT_BITS
            for number in range(passes):
                width = (bits + passes - 1) // passes
                sort_by_digit(records, spare, entries.count, number * width, width, starts)
                records, spare = spare, records
        stop_axis = first_axis
    return records


def sort_order(cnp.ndarray indices not None, cnp.ndarray shape not None):
    """The permutation that sorts the entries in row-major order. The sort is stable."""
    cdef Entries entries
    _arrays = read_entries(&entries, indices, shape)
    cdef size_t count = entries.count, i
    cdef cnp.ndarray order = new_array(INT64, (count,))
    cdef int64_t* out = <int64_t*>data_of(order)
    cdef Block scratch = Block(NULL, 0)
    if not reserve(&scratch, 2 * count * sizeof(Record) + (sizeof(size_t) << DIGIT_BITS)):
        raise MemoryError
    cdef Record* records = <Record*>scratch.data
    cdef GilToken token = release_gil(4 * count * sizeof(Record))
    for i in range(count):
        records[i].entry = i
    records = sort_records(records, records + count, <size_t*>(records + 2 * count), entries)
    for i in range(count):
        out[i] = records[i].entry
    retake_gil(token)
    release(&scratch)
    return order
