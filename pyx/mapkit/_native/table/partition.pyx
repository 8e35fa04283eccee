"""Assigns keys to shards, and gathers the shards' answers.

The 64-bit hashes are cut into one equal range for each shard. Checkpoints depend on the hash, which
docs/ray.md states, so it must never change.
"""

cimport numpy as cnp
from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.string cimport memcpy

from mapkit._native.support.arrays cimport contiguous, data_of, new_array, require_int64
from mapkit._native.table.stable_hash cimport key_bits, mix
from mapkit._native.table.keys cimport KeyBatch, key_at
from mapkit._native.table.keyset cimport KeySet
from mapkit._native.support.machine cimport multiply_high, prefetch
from mapkit._native.support.threads cimport run_in_chunks

cnp.import_array()

cdef enum:
    AHEAD = 8
    BYTES_PER_CHUNK = 1 << 18

cdef cnp.dtype INT64 = cnp.dtype("int64"), ADDRESS = cnp.dtype("uintp")


def deal(KeySet like not None, keys, uint32_t shards):
    """Return the keys' positions, stably sorted by shard, and the bounds of each shard's run.

    The keys must be in the form that the set `like` takes.
    """
    cdef KeyBatch batch
    keys = like.view(keys, &batch, False)
    if shards == 0:
        raise ValueError("there are no shards")
    cdef cnp.ndarray homes = new_array(INT64, (batch.count,))
    cdef cnp.ndarray order = new_array(INT64, (batch.count,))
    cdef cnp.ndarray bounds = new_array(INT64, (<size_t>shards + 2,))
    bounds.fill(0)
    cdef int64_t* home = <int64_t*>data_of(homes)
    cdef int64_t* dealt = <int64_t*>data_of(order)
    cdef int64_t* ends = <int64_t*>data_of(bounds) + 1
    cdef bint is_word = like.engine.keys.holds_words
    cdef size_t i
    with nogil:
        for i in range(batch.count):
            home[i] = multiply_high(mix(key_bits(key_at(&batch, i), is_word)), shards)
            ends[home[i] + 1] += 1
        for i in range(shards):
            ends[i + 1] += ends[i]
        for i in range(batch.count):
            dealt[ends[home[i]]] = i
            ends[home[i]] += 1
    return order, bounds[: <size_t>shards + 1]


cdef struct GatherJob:
    const char** sources  # the address of each id's row
    const int64_t* ids
    size_t width
    char* out


cdef void gather_chunk(void* context, size_t start, size_t stop) noexcept nogil:
    cdef GatherJob work = (<GatherJob*>context)[0]
    cdef size_t i
    for i in range(start, stop):
        if i + AHEAD < stop:
            prefetch(work.sources[work.ids[i + AHEAD]])
        memcpy(work.out + i * work.width, work.sources[work.ids[i]], work.width)


def gather(list parts not None, cnp.ndarray order not None, cnp.ndarray ids not None):
    """Return a matrix whose row `i` is the row of id `ids[i]`.

    Row `k` of the stacked matrices `parts` is the row of id `order[k]`. No other thread may change
    `order` or `ids`.
    """
    order, ids = require_int64(order, 1), require_int64(ids, 1)
    parts = [contiguous(<cnp.ndarray?>part) for part in parts]
    cdef cnp.ndarray part = parts[0] if parts else None
    cdef size_t distinct = cnp.PyArray_SIZE(order), count = cnp.PyArray_SIZE(ids), done = 0, i
    forms = {(each.dtype, each.shape[1:]) for each in parts}
    is_plain = len(forms) == 1 and part.ndim == 2 and not (<object>part).dtype.hasobject
    if not is_plain or sum(map(len, parts)) != distinct:
        raise ValueError("the parts do not fit each other, or the order")
    cdef cnp.ndarray out = new_array(part.descr, (count, cnp.PyArray_DIM(part, 1)))
    cdef cnp.ndarray addresses = new_array(ADDRESS, (distinct,))
    addresses.fill(0)
    cdef GatherJob work = GatherJob(
        <const char**>data_of(addresses), <int64_t*>data_of(ids),
        cnp.PyArray_DIM(part, 1) * cnp.PyArray_ITEMSIZE(part), data_of(out),
    )
    cdef const uint64_t* id_at = <uint64_t*>data_of(order)
    for part in parts:
        for i in range(<size_t>cnp.PyArray_DIM(part, 0)):
            if id_at[done + i] < distinct:
                work.sources[id_at[done + i]] = data_of(part) + i * work.width
        done += cnp.PyArray_DIM(part, 0)
    for i in range(count):
        if <size_t>work.ids[i] >= distinct or work.sources[work.ids[i]] == NULL:
            raise ValueError("an id has no row")
    with nogil:
        run_in_chunks(gather_chunk, &work, count, BYTES_PER_CHUNK // (work.width + 8) + 1)
    return out
