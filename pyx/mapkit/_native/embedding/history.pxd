"""Where an embedding is in its chain of deltas.

Every snapshot (a file, a pickle or a delta) gives the state that it holds a random id. A delta
holds every change since the last delta that is known to have been written. So it applies to that
delta's state and to every state that got an id since: its ancestors. Nothing therefore depends on
whether an interrupted save reached the disk, or on which of two saves ends first.
"""

from libc.stdint cimport int64_t
from libc.string cimport memmove

from mapkit._native.embedding.marks cimport Marks, bytes_of_marks, clear_marks, release_marks
from mapkit._native.support.memory cimport Block, release, reserve


cdef struct Numbers:  # a vector of int64
    Block block
    size_t count


cdef struct History:
    Numbers lineage  # the ids of the next delta's ancestors; empty until the first snapshot
    bint has_changed  # since the last state of the lineage
    int64_t delta_number  # the number of the last delta that was begun or applied
    int64_t delta_id  # the id of the last delta that was begun, or 0
    Numbers shards  # if the last state was merged from shards, the size and the id of each
    Marks rows
    Marks counters
    Marks tallies


cdef inline int64_t* numbers_of(const Numbers* numbers) noexcept nogil:
    return <int64_t*>numbers.block.data


cdef inline bint reserve_numbers(Numbers* numbers, size_t count) noexcept nogil:
    return count == 0 or reserve(&numbers.block, count * sizeof(int64_t))


cdef inline void set_numbers(Numbers* numbers, const int64_t* source, size_t count) noexcept nogil:
    """Replace the contents. The vector must have room, and `source` may point into it."""
    if count > 0:
        memmove(numbers.block.data, source, count * sizeof(int64_t))
    numbers.count = count


cdef inline int64_t current_id(const History* history) noexcept nogil:
    """The id of the present state, or 0 if it has none."""
    if history.has_changed or history.lineage.count == 0:
        return 0
    return numbers_of(&history.lineage)[history.lineage.count - 1]


cdef inline void clear_all_marks(History* history) noexcept nogil:
    clear_marks(&history.rows)
    clear_marks(&history.counters)
    clear_marks(&history.tallies)


cdef inline size_t bytes_of_history(const History* history) noexcept nogil:
    return (
        history.lineage.block.capacity + history.shards.block.capacity
        + bytes_of_marks(&history.rows) + bytes_of_marks(&history.counters)
        + bytes_of_marks(&history.tallies)
    )


cdef inline void release_history(History* history) noexcept nogil:
    release(&history.lineage.block)
    release(&history.shards.block)
    release_marks(&history.rows)
    release_marks(&history.counters)
    release_marks(&history.tallies)
