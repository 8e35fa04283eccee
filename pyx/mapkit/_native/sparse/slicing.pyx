"""The loops of SparseSlice.

Values are moved as bytes, so one loop serves every dtype. It is specialised for the common ranks
and item sizes.
"""

cimport numpy as cnp
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy

from mapkit._native.support.arrays cimport data_of, new_array, require_int64, require_size
from mapkit._native.support.gil cimport GilToken, release_gil, retake_gil
from mapkit._native.support.machine cimport lowest_bit
from mapkit._native.support.memory cimport Block, release, reserve
from mapkit._native.support.threads cimport run_in_chunks

cnp.import_array()

cdef enum:
    CHUNK = 1 << 14  # entries; a multiple of 64, so that chunks share no word of the bitmap

cdef cnp.dtype INT64 = cnp.dtype("int64")


# Coordinates are unsigned here: one comparison then tests both ends of a range.
cdef struct Slice:
    const uint64_t* indices
    const char* values
    size_t rank
    size_t item_size
    const uint64_t* shape
    const uint64_t* start
    const uint64_t* extent
    uint64_t* kept  # a bitmap of the entries that are in the window
    # For each chunk, `mark` writes how many entries it keeps, or -1 if it has a bad index.
    # Before copying, each count is replaced by the chunk's offset in the output.
    int64_t* tallies
    uint64_t* out_indices
    char* out_values


cdef inline void mark(const Slice* job, size_t rank, size_t first, size_t stop) noexcept nogil:
    cdef const uint64_t* index = job.indices + first * rank
    cdef size_t word_start = first, bit, axis
    cdef uint64_t word, inside, invalid = 0
    cdef int64_t tally = 0
    while word_start < stop:
        word = 0
        for bit in range(min(<size_t>64, stop - word_start)):
            inside = 1
            for axis in range(rank):
                invalid |= index[axis] >= job.shape[axis]
                inside &= index[axis] - job.start[axis] < job.extent[axis]
            word |= inside << bit
            tally += inside
            index += rank
        job.kept[word_start // 64] = word
        word_start += 64
    job.tallies[first // CHUNK] = -1 if invalid else tally


cdef void mark_chunk(void* context, size_t first, size_t stop) noexcept nogil:
    cdef const Slice* job = <const Slice*>context
    if job.rank == 2:
        mark(job, 2, first, stop)
    else:
        mark(job, job.rank, first, stop)


cdef inline void copy_kept(
    const Slice* shared, size_t rank, size_t item_size, size_t first, size_t stop
) noexcept nogil:
    cdef Slice job = shared[0]
    cdef size_t out = job.tallies[first // CHUNK], position, entry, axis
    cdef const uint64_t* index
    cdef uint64_t word
    for position in range(first // 64, (stop + 63) // 64):
        word = job.kept[position]
        while word:
            entry = position * 64 + lowest_bit(word)
            word &= word - 1
            index = job.indices + entry * rank
            for axis in range(rank):
                job.out_indices[out * rank + axis] = index[axis] - job.start[axis]
            memcpy(job.out_values + out * item_size, job.values + entry * item_size, item_size)
            out += 1


cdef void copy_chunk(void* context, size_t first, size_t stop) noexcept nogil:
    cdef const Slice* job = <const Slice*>context
    if job.rank == 2 and job.item_size == 4:
        copy_kept(job, 2, 4, first, stop)
    elif job.rank == 2 and job.item_size == 8:
        copy_kept(job, 2, 8, first, stop)
    elif job.item_size == 4:
        copy_kept(job, job.rank, 4, first, stop)
    else:
        copy_kept(job, job.rank, job.item_size, first, stop)


def slice_entries(
    cnp.ndarray indices not None, cnp.ndarray values not None, cnp.ndarray shape not None,
    cnp.ndarray start not None, cnp.ndarray extent not None,
):
    """The entries in the window, shifted to its corner; or None if an index is outside `shape`.

    One pass marks and counts them and a second copies them, so threads can share both.
    """
    indices = require_int64(indices, 2)
    cdef size_t count = indices.shape[0], rank = indices.shape[1]
    values = require_size(values, count)
    shape, start, extent = [
        require_size(require_int64(each, 1), rank) for each in (shape, start, extent)
    ]
    cdef size_t words = (count + 63) // 64, chunks = (count + CHUNK - 1) // CHUNK, chunk
    cdef int64_t total = 0
    cdef GilToken token
    cdef Block scratch = Block(NULL, 0)
    if not reserve(&scratch, 8 * (words + chunks)):
        raise MemoryError
    cdef Slice job = Slice(
        <uint64_t*>data_of(indices), data_of(values), rank, cnp.PyArray_ITEMSIZE(values),
        <uint64_t*>data_of(shape), <uint64_t*>data_of(start), <uint64_t*>data_of(extent),
        <uint64_t*>scratch.data, <int64_t*>scratch.data + words, NULL, NULL,
    )
    try:
        token = release_gil(cnp.PyArray_NBYTES(indices))
        run_in_chunks(mark_chunk, &job, count, CHUNK)
        retake_gil(token)
        for chunk in range(chunks):
            if job.tallies[chunk] < 0:
                return None
            job.tallies[chunk], total = total, total + job.tallies[chunk]
        out_indices = new_array(INT64, (total, rank))
        out_values = new_array(values.descr, (total,))
        job.out_indices = <uint64_t*>data_of(out_indices)
        job.out_values = data_of(out_values)
        token = release_gil(cnp.PyArray_NBYTES(indices))
        run_in_chunks(copy_chunk, &job, count, CHUNK)
        retake_gil(token)
        return out_indices, out_values
    finally:
        release(&scratch)
