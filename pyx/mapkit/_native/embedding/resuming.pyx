"""Loads a snapshot into an embedding: a delta, or all of a whole state except its rows.

Snapshots come from files, so everything in them is checked.
"""

cimport numpy as cnp
from libc.stdint cimport int64_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

from mapkit._native.embedding.bitset cimport Bitset, add_word
from mapkit._native.embedding.count_sketch cimport set_counter
from mapkit._native.embedding.counting cimport tallies_of
from mapkit._native.embedding.history cimport (
    History, clear_all_marks, current_id, reserve_numbers, set_numbers,
)
from mapkit._native.embedding.lru cimport append, links_at, relink, unlink
from mapkit._native.embedding.marks cimport reserve_marks
from mapkit._native.embedding.row_layout cimport RowLayout
from mapkit._native.embedding.row_math cimport row_at
from mapkit._native.embedding.rows cimport SLOTS_PER_ROW, EmbeddingRows, Stats, number_rows
from mapkit._native.embedding.snapshots cimport Snapshot
from mapkit._native.support.arrays cimport data_of, require_int64, require_size
from mapkit._native.support.gil cimport GilToken
from mapkit._native.support.lock cimport begin_python_read, end_python_read, end_write
from mapkit._native.table.adding cimport add_keys
from mapkit._native.table.engine cimport (
    DONE, OUT_OF_MEMORY, Engine, Outcome, Savepoint, drop_row, find_one, reserve_entries, roll_back,
    savepoint_of, swap_rows,
)
from mapkit._native.table.keys cimport KeyBatch, compact, key_at
from mapkit._native.table.keyset cimport KeySet, check_outcome, new_rows

import numpy as np

cnp.import_array()

cdef cnp.dtype COUNTER = cnp.dtype("uint16"), UINT32 = cnp.dtype("uint32")
# Of steps or deltas, so that incrementing cannot overflow.
cdef int64_t LARGEST_COUNT = <int64_t>1 << 62


cdef struct Span:  # a view of an int64 vector
    const int64_t* data
    size_t count


cdef class Extras:
    """Everything in a snapshot except its rows, checked and ready to go into a store."""

    cdef list arrays  # private copies, which the spans point into
    cdef Span order, counter_places, lineage, shards
    cdef const uint16_t* counters
    cdef size_t counter_count
    cdef Span tally_streams
    cdef const uint16_t* tallies
    cdef uint32_t* tally_rows
    cdef bint has_all_tallies
    cdef int64_t steps, first_step, delta_number

    def __cinit__(self, EmbeddingRows store not None, Snapshot taken not None, lineage):
        self.arrays, self.steps, self.delta_number = [], taken.steps, taken.delta_number
        self.order = self.positions(taken.order, taken.size)
        self.lineage, self.shards = self.span(lineage), self.span(taken.shards)
        self.first_step = taken.first_step
        if not 0 <= self.first_step <= self.steps < LARGEST_COUNT or (
            self.order.count and not store.is_ordered
        ):
            raise ValueError("the order of use or the number of steps does not fit")
        if not 0 <= self.delta_number < LARGEST_COUNT or not np.all(lineage):
            raise ValueError("its history is not possible")
        self.tally_streams = self.span(taken.tally_streams)
        cdef size_t count = self.tally_streams.count
        if count > 0 and store.counter.tallies == NULL:
            raise ValueError("it has exact counts, and a fixed number of counters too")
        tallies = store.as_rows(<cnp.ndarray?>taken.tallies, count, 1, COUNTER)
        rows = new_rows(count)
        self.tallies, self.tally_rows = <uint16_t*>data_of(tallies), <uint32_t*>data_of(rows)
        self.has_all_tallies = count == taken.total_tallies
        self.counter_count = store.counter.sketch.count
        if taken.counter_places is not None:
            self.counter_places = self.positions(taken.counter_places, store.counter.sketch.count)
            self.counter_count = self.counter_places.count
        counters = store.as_rows(<cnp.ndarray?>taken.counters, self.counter_count, 1, COUNTER)
        self.arrays += [counters, tallies, rows]
        self.counters = <uint16_t*>data_of(counters)

    cdef Span span(self, array) except *:
        cdef cnp.ndarray copy = require_int64(<cnp.ndarray?>array, 1).copy()
        self.arrays.append(copy)
        return Span(<int64_t*>data_of(copy), len(copy))

    cdef Span positions(self, array, size_t limit) except *:
        cdef Span span = self.span(array)
        cdef size_t i
        for i in range(span.count):
            if <size_t>span.data[i] >= limit:
                raise ValueError("it names a row or a counter that is not there")
        return span

    cdef bint make_room(self, EmbeddingRows store) noexcept nogil:
        cdef Engine* tallies = store.counter.tallies
        cdef size_t most = 0 if tallies == NULL else tallies.size + self.tally_streams.count
        if self.tally_streams.count > 0 and (
            reserve_entries(tallies, most, 0) != DONE
            or (store.tracks_changes and not reserve_marks(&store.history.tallies, most))
        ):
            return False
        return (
            reserve_numbers(&store.history.lineage, self.lineage.count)
            and reserve_numbers(&store.history.shards, self.shards.count)
            and (self.counter_count == 0 or store.reserve_counters())
        )

    cdef void put(self, EmbeddingRows store) noexcept nogil:
        """Call `make_room` first. The store is left with no marks."""
        cdef History* history = &store.history
        cdef size_t place, i
        for i in range(self.order.count):
            unlink(&store.lru, self.order.data[i])
            append(&store.lru, self.order.data[i])
        for i in range(self.counter_count):
            place = i if self.counter_places.data == NULL else self.counter_places.data[i]
            set_counter(store.counter.sketch, place, self.counters[i])
        if store.counter.tallies != NULL:
            self.put_tallies(store.counter.tallies)
        clear_all_marks(history)
        set_numbers(&history.lineage, self.lineage.data, self.lineage.count)
        set_numbers(&history.shards, self.shards.data, self.shards.count)
        history.has_changed, history.delta_id, history.delta_number = False, 0, self.delta_number
        store.steps, store.first_step, store.until_check = self.steps, self.first_step, 0

    cdef void put_tallies(self, Engine* tallies) noexcept nogil:
        """Load the tallies. Only a decay removes any, and the next delta holds all the rest."""
        cdef size_t count = self.tally_streams.count, i
        cdef KeyBatch batch = KeyBatch(<char*>self.tally_streams.data, NULL, sizeof(int64_t), count)
        while self.has_all_tallies and tallies.size > 0:
            drop_row(tallies, tallies.size - 1)
        for i in range(count if add_keys(tallies, &batch, self.tally_rows) == DONE else 0):
            tallies_of(tallies)[self.tally_rows[i]] = self.tallies[i]


cdef int load_marks(Bitset* bits, Span pairs) except -1:
    cdef size_t i
    for i in range(pairs.count // 2):
        if <size_t>pairs.data[2 * i] >= bits.words or pairs.data[2 * i + 1] == 0:
            raise ValueError("it marks a row or a counter that is not there")
        add_word(bits, pairs.data[2 * i], <uint64_t>pairs.data[2 * i + 1])
    return 0


def resume(EmbeddingRows store not None, Snapshot taken not None):
    """Load the rest of a state into a store that has its rows, and that no thread shares yet."""
    taken.size = store.engine.size
    lineage = np.append(taken.ancestors, taken.save_id) if taken.save_id else taken.ancestors[:0]
    cdef Extras extras = Extras(store, taken, lineage)
    if extras.order.count != (store.engine.size if store.is_ordered else 0):
        raise ValueError("the order of use or the number of steps does not fit")
    cdef Span rows = extras.span(taken.changed_rows), counters = extras.span(taken.changed_counters)
    if not extras.make_room(store) or (counters.count > 0 and not store.reserve_counters()):
        raise MemoryError
    extras.put(store)
    load_marks(&store.history.rows.changed, rows)
    load_marks(&store.history.counters.changed, counters)
    load_marks(&store.history.tallies.changed, extras.span(taken.changed_tallies))
    store.stats = Stats(0, 0, 0, 0)


def apply_delta(EmbeddingRows store not None, Snapshot delta not None, then):
    """Apply all of a delta under one lock, or none of it.

    Returns False if the store's state is not one of the delta's ancestors. Otherwise it also calls
    `then`, unless another thread has applied a later delta meanwhile. Signal handlers run only in
    Python code, so Ctrl-C cannot skip a `then` that is compiled.
    """
    if not (store.tracks_changes or store.is_for_serving):
        raise TypeError("changes are not tracked")
    cdef KeyBatch batch
    keys = store.view(delta.keys, &batch, True)
    cdef size_t count = batch.count, size = delta.size, i
    cdef cnp.dtype stored = store.stored_dtype
    cdef size_t width = store.layout.state_offset // stored.itemsize
    weights = store.as_rows(<cnp.ndarray?>delta.weights, count, width, stored)
    cdef Extras extras = Extras(store, delta, np.array([delta.save_id]))
    cdef Span places = extras.positions(require_size(<cnp.ndarray?>delta.places, count), size)
    cdef Span ancestors = extras.span(delta.ancestors)
    for i in range(1, count):
        if places.data[i] <= places.data[i - 1]:
            raise ValueError("the places of its rows are out of order")
    cdef cnp.ndarray scratch = new_rows((2 + SLOTS_PER_ROW) * count)
    cdef Rows rows = Rows(
        &batch, places.data, data_of(weights), NULL, NULL, <uint32_t*>data_of(scratch), size,
        store.layout,
    )
    cdef size_t min_count = store.min_count, max_size = store.max_size
    if store.tracks_changes:
        rows.layout = store.layout_for(delta.optimizer)
        width = rows.layout.state_bytes // stored.itemsize
        moments = store.as_rows(<cnp.ndarray?>delta.moments, count, width, stored)
        stamps = store.as_rows(<cnp.ndarray?>delta.stamps, count, 1, UINT32)
        rows.moments, rows.stamps = data_of(moments), <uint32_t*>data_of(stamps)
        min_count, max_size = delta.min_count, delta.max_size
    if not 1 <= min_count <= 0xFFFF or 0 < max_size < size:
        raise ValueError("its bounds do not fit")
    cdef Outcome outcome = DONE
    cdef bint is_next = False, fits = False
    # Unlike the override, allows a serving store.
    cdef GilToken token = KeySet.begin_change(store, False)
    cdef int64_t present = current_id(&store.history)
    for i in range(ancestors.count):
        is_next |= present != 0 and ancestors.data[i] == present
    if is_next:
        outcome = OUT_OF_MEMORY
        if extras.make_room(store) and (
            not store.tracks_changes
            or reserve_marks(&store.history.rows, store.engine.size + count)
        ):
            fits = put_rows(store, &rows, &outcome)
    if fits:
        store.min_count, store.max_size = min_count, max_size
        extras.put(store)
    end_write(&store.lock, token)
    del keys
    check_outcome(outcome)
    if is_next and not fits:
        raise ValueError("its rows do not fit those of its base")
    begin_python_read(&store.lock)
    cdef bint is_latest = store.history.delta_number == delta.delta_number
    end_python_read(&store.lock)
    if is_next and is_latest:  # otherwise another thread has already applied the next delta
        then()
    return is_next


cdef struct Rows:
    const KeyBatch* keys
    const int64_t* places
    const char* weights  # as they are stored
    const char* moments  # this and the stamps are NULL for a store that is for serving
    const uint32_t* stamps
    uint32_t* scratch
    size_t size
    RowLayout layout


cdef bint put_rows(EmbeddingRows store, const Rows* delta, Outcome* outcome) noexcept nogil:
    cdef size_t count = delta.keys.count, old_size = store.engine.size, row, i
    cdef size_t width = store.layout.state_offset, state_bytes = delta.layout.state_bytes
    cdef uint32_t* rows = delta.scratch
    cdef Savepoint savepoint = savepoint_of(&store.engine)
    outcome[0] = add_keys(&store.engine, delta.keys, rows)
    if outcome[0] != DONE:
        return False
    if store.engine.size < delta.size or not is_consistent(delta, old_size):
        roll_back(&store.engine, savepoint)
        return False
    if delta.layout.rule != store.layout.rule and not store.change_layout(delta.layout):
        outcome[0] = OUT_OF_MEMORY
        roll_back(&store.engine, savepoint)
        return False
    if store.is_ordered:
        for row in range(old_size, store.engine.size):
            append(&store.lru, row)
    for i in range(count):
        row = delta.places[i]
        exchange_rows(store, find_one(&store.engine, key_at(delta.keys, i)), row)
        memcpy(row_at(store.table(), row), delta.weights + i * width, width)
        if delta.stamps != NULL:
            memcpy(row_at(store.table(), row) + width, delta.moments + i * state_bytes, state_bytes)
            store.stamp_at(row)[0] = delta.stamps[i]
    store.stats.admitted += store.engine.size - old_size
    store.stats.evicted += store.engine.size - delta.size
    while store.engine.size > delta.size:
        store.drop(store.engine.size - 1)
    compact(&store.engine.keys, store.engine.size)
    return True


cdef bint is_consistent(const Rows* delta, size_t old_size) noexcept nogil:
    """Whether the delta's keys are distinct, and it writes every row that it moves or adds."""
    cdef size_t count = delta.keys.count, beyond = 0, i
    cdef uint32_t* rows = delta.scratch
    for i in range(count):
        beyond += <size_t>delta.places[i] >= old_size
        if rows[i] < delta.size and not has_row(rows[i], delta.places, count):
            return False
    return (
        beyond == delta.size - min(old_size, delta.size)
        and number_rows(rows, count, rows + 2 * count, NULL, rows + count) == count
    )


cdef bint has_row(int64_t row, const int64_t* places, size_t count) noexcept nogil:
    cdef size_t half
    while count > 1:
        half = count // 2
        places, count = places + half * (places[half] <= row), count - half
    return places[0] == row


cdef void exchange_rows(EmbeddingRows store, uint32_t first, uint32_t second) noexcept nogil:
    """Swap two rows, and leave each key where it is in the order of use."""
    cdef uint32_t[2] both = [first, second]
    cdef uint32_t row
    if first == second:
        return
    swap_rows(&store.engine, first, second)
    if not store.is_ordered:
        return
    for row in both:  # they may be each other's neighbours
        links_at(&store.lru, row).older = swapped(links_at(&store.lru, row).older, first, second)
        links_at(&store.lru, row).newer = swapped(links_at(&store.lru, row).newer, first, second)
    for row in both:
        relink(&store.lru, row)


cdef inline uint32_t swapped(uint32_t row, uint32_t first, uint32_t second) noexcept nogil:
    return second if row == first else first if row == second else row
