"""The loop of SparseSliceGrad: one walk over both index lists, in order.

To split that walk over threads, each chunk of the input guesses where in the output it starts, by
a binary search that is right when the indices are sorted. A chunk is walked again if its guess is
not where the previous chunk ended, so for any input the result is that of a single walk.
"""

cimport numpy as cnp
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy, memset

from mapkit._native.support.arrays cimport data_of, new_array, require_int64, require_size
from mapkit._native.support.gil cimport GilToken, release_gil, retake_gil
from mapkit._native.support.memory cimport Block, release, reserve
from mapkit._native.support.threads cimport run_in_chunks

cnp.import_array()

cdef enum:
    CHUNK = 1 << 16  # input rows


cdef struct Progress:  # output rows used before a chunk, and after it
    size_t before
    size_t after


cdef struct Walk:
    const uint64_t* inputs
    const uint64_t* outputs
    const uint64_t* start
    const char* gradients
    char* out
    size_t rank
    size_t item_size
    size_t output_count
    Progress* chunks


cdef inline size_t walk(
    const Walk* shared, size_t rank, size_t item_size, size_t entry, size_t stop, size_t used
) noexcept nogil:
    cdef Walk job = shared[0]
    cdef const uint64_t* index
    cdef uint64_t difference
    cdef size_t axis
    while entry < stop and used < job.output_count:
        difference = 0
        index = job.inputs + entry * rank
        for axis in range(rank):
            difference |= (index[axis] - job.start[axis]) ^ job.outputs[used * rank + axis]
        if difference == 0:
            memcpy(job.out + entry * item_size, job.gradients + used * item_size, item_size)
            used += 1
        else:
            memset(job.out + entry * item_size, 0, item_size)
        entry += 1
    memset(job.out + entry * item_size, 0, (stop - entry) * item_size)
    return used


cdef void walk_chunk(void* context, size_t first, size_t stop) noexcept nogil:
    cdef const Walk* job = <const Walk*>context
    cdef Progress* chunk = job.chunks + first // CHUNK
    if job.rank == 2 and job.item_size == 4:
        chunk.after = walk(job, 2, 4, first, stop, chunk.before)
    elif job.rank == 2 and job.item_size == 8:
        chunk.after = walk(job, 2, 8, first, stop, chunk.before)
    elif job.item_size == 4:
        chunk.after = walk(job, job.rank, 4, first, stop, chunk.before)
    else:
        chunk.after = walk(job, job.rank, job.item_size, first, stop, chunk.before)


cdef bint precedes(const Walk* job, size_t output, size_t entry) noexcept nogil:
    cdef int64_t shifted, own
    cdef size_t axis
    for axis in range(job.rank):
        shifted = job.outputs[output * job.rank + axis] + job.start[axis]
        own = job.inputs[entry * job.rank + axis]
        if shifted != own:
            return shifted < own
    return False


cdef bint guess_starts(const Walk* job, size_t chunk_count) noexcept nogil:
    """Fill in each chunk's `before`. False if the guesses show that the indices are not sorted."""
    cdef size_t previous = 0, chunk, low, high, middle
    for chunk in range(chunk_count):
        low, high = 0, job.output_count if chunk > 0 else 0
        while low < high:
            middle = (low + high) // 2
            if precedes(job, middle, chunk * CHUNK):
                low = middle + 1
            else:
                high = middle
        if low < previous:
            return False
        job.chunks[chunk].before = previous = low
    return True


cdef size_t walk_all(Walk* job, size_t count, size_t chunk_count) noexcept nogil:
    cdef bint has_guessed = guess_starts(job, chunk_count)
    cdef size_t used = 0, chunk
    if has_guessed:
        run_in_chunks(walk_chunk, job, count, CHUNK)
    for chunk in range(chunk_count):
        if not has_guessed or job.chunks[chunk].before != used:
            job.chunks[chunk].before = used
            walk_chunk(job, chunk * CHUNK, min((chunk + 1) * CHUNK, count))
        used = job.chunks[chunk].after
    return used


def spread_gradient(
    cnp.ndarray gradients not None, cnp.ndarray input_indices not None, cnp.ndarray start not None,
    cnp.ndarray output_indices not None,
):
    """Give each input row the gradient of its output row, or zero. Also count the rows used."""
    input_indices = require_int64(input_indices, 2)
    output_indices = require_int64(output_indices, 2)
    cdef size_t count = input_indices.shape[0], rank = input_indices.shape[1]
    cdef size_t output_count = output_indices.shape[0], used
    cdef size_t chunk_count = (count + CHUNK - 1) // CHUNK
    start = require_size(require_int64(start, 1), rank)
    output_indices = require_size(output_indices, output_count * rank)
    gradients = require_size(gradients, output_count)
    out = new_array(gradients.descr, (count,))
    cdef Block chunks = Block(NULL, 0)
    if not reserve(&chunks, chunk_count * sizeof(Progress)):
        raise MemoryError
    cdef Walk job = Walk(
        <uint64_t*>data_of(input_indices), <uint64_t*>data_of(output_indices),
        <uint64_t*>data_of(start), data_of(gradients), data_of(out),
        rank, cnp.PyArray_ITEMSIZE(gradients), output_count, <Progress*>chunks.data,
    )
    cdef GilToken token = release_gil(cnp.PyArray_NBYTES(input_indices))
    used = walk_all(&job, count, chunk_count)
    retake_gil(token)
    release(&chunks)
    return out, used
