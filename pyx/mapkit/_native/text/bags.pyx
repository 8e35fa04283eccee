"""Counts the ids in each row, which gives the entries of a bag-of-words matrix."""

cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.stdlib cimport qsort

from mapkit._native.support.arrays cimport data_of, new_array, require_int64
from mapkit._native.support.gil cimport GilToken, release_gil, retake_gil

cnp.import_array()

cdef enum:
    MOST_RANKED = 64  # up to this length, ranking by all pairs without a branch beats qsort
    DEEPEST_RANKED = 1 << 24  # an id and its position then fit in the int32 that vectors compare

cdef cnp.dtype INT64 = cnp.dtype("int64"), FLOAT64 = cnp.dtype("float64")

cdef struct Item:
    uint64_t id
    int64_t position


cdef int compare(const void* first, const void* second) noexcept nogil:
    cdef Item a = (<const Item*>first)[0], b = (<const Item*>second)[0]
    if a.id != b.id:
        return -1 if a.id < b.id else 1
    return (a.position > b.position) - (a.position < b.position)


cdef inline void sort_row(
    const uint64_t* ids, int64_t count, uint64_t depth, Item* items
) noexcept nogil:
    """Sort a row's ids stably, so that the weights of equal ids are always summed in one order."""
    cdef int32_t[MOST_RANKED] keys, ranks
    cdef int64_t i, other, block
    if not 1 < count <= MOST_RANKED or depth > DEEPEST_RANKED:
        for i in range(count):
            items[i] = Item(ids[i], i)
        if count > 1:
            qsort(items, count, sizeof(Item), compare)
        return
    for i in range(count):
        keys[i] = min(ids[i], depth) * MOST_RANKED + i
    for i in range(count, (count + 7) & ~7):
        keys[i] = 0
    for block in range(0, count, 8):
        for i in range(8):
            ranks[block + i] = 0
        for other in range(count):
            for i in range(8):
                ranks[block + i] += keys[other] < keys[block + i]
    for i in range(count):
        items[ranks[i]] = Item(keys[i] // MOST_RANKED, i)


def count_ids(
    cnp.ndarray ids not None, cnp.ndarray splits not None, int64_t depth, cnp.ndarray weights=None
):
    """Return the distinct (row, id) pairs, sorted, and each one's count or sum of float64 weights.

    Ids outside `range(depth)` are left out.
    """
    ids, splits = require_int64(ids, 1), require_int64(splits, 1).copy()
    cdef const int64_t* cuts = <const int64_t*>data_of(splits)
    cdef int64_t rows = len(splits) - 1, size = len(ids), longest = 0, found = 0, row, i
    if rows < 0 or cuts[0] or cuts[rows] != size or depth < 0:
        raise ValueError("the splits do not span the ids")
    for row in range(rows):
        if cuts[row + 1] < cuts[row]:
            raise ValueError("the splits fall")
        longest = max(longest, cuts[row + 1] - cuts[row])
    cdef const double* amounts = NULL
    if weights is not None:
        weights = require_int64(weights, 1)
        if weights.dtype != FLOAT64 or len(weights) != size:
            raise ValueError("each id needs a float64 weight")
        amounts = <const double*>data_of(weights)
    cdef cnp.ndarray indices = new_array(INT64, (size, 2)), totals = new_array(FLOAT64, (size,))
    cdef cnp.ndarray scratch = new_array(INT64, (longest, 2))
    cdef const uint64_t* given = <const uint64_t*>data_of(ids)
    cdef int64_t* places = <int64_t*>data_of(indices)
    cdef double* sums = <double*>data_of(totals)
    cdef Item* items = <Item*>data_of(scratch)
    cdef GilToken token = release_gil(32 * size)
    for row in range(rows):
        sort_row(given + cuts[row], cuts[row + 1] - cuts[row], depth, items)
        for i in range(cuts[row + 1] - cuts[row]):
            if items[i].id >= <uint64_t>depth:
                break
            if i == 0 or items[i].id != items[i - 1].id:
                places[2 * found], places[2 * found + 1], sums[found] = row, items[i].id, 0
                found += 1
            sums[found - 1] += 1 if amounts == NULL else amounts[cuts[row] + items[i].position]
    retake_gil(token)
    return indices[:found], totals[:found]
