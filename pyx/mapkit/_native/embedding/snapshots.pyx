"""Copies an embedding's state out, whole or as a delta, and puts it back.

A delta has the rows whose places in the table hold something new, with those places, and the new
number of rows. It lists no removed keys: they are those that it leaves without a place. So it
applies only to the very state that it follows, and the result has the same rows in the same order.
"""

cimport numpy as cnp
from libc.stdint cimport int64_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

from mapkit._native.embedding.lru cimport append, links_at, relink, unlink
from mapkit._native.embedding.marks cimport (
    Marks, clear_unsaved, is_unsaved, list_unsaved, move_to_unsaved, reserve_marks,
)
from mapkit._native.embedding.row_math cimport row_at
from mapkit._native.embedding.rows cimport SLOTS_PER_ROW, EmbeddingRows, Stats, number_rows
from mapkit._native.support.arrays cimport allocate_array, coordinates, data_of, items
from mapkit._native.support.gil cimport Turn
from mapkit._native.support.lock cimport begin_python_read, end_python_read, end_write
from mapkit._native.table.copy_on_write cimport share_memory
from mapkit._native.table.engine cimport (
    DONE, OUT_OF_MEMORY, Outcome, Savepoint, add_keys, find_one, roll_back, savepoint_of, swap_rows,
)
from mapkit._native.table.index cimport NO_ROW
from mapkit._native.table.keys cimport KeyBatch, compact, key_at
from mapkit._native.table.keyset cimport check, new_rows

cnp.import_array()

cdef cnp.dtype INT64 = cnp.dtype("int64"), COUNTER = cnp.dtype("uint16"), BYTE = cnp.dtype("uint8")
cdef cnp.dtype UINT32 = cnp.dtype("uint32")


cdef class Snapshot:
    """One consistent state. A whole one views the table's memory; a delta has `places`."""

    cdef public object keys, weights, moments, stamps, index
    cdef public object places  # of the rows
    cdef public object order  # the rows that were used last, oldest first; a whole one has them all
    cdef public object counters  # None if no key has been counted
    cdef public object counter_places
    cdef public uint64_t size, min_count, max_size
    cdef public int64_t steps
    cdef public bint tracks_changes
    cdef public int64_t save_id  # that of the last save; in a whole one, 0 if it has changed since
    cdef uint64_t changes, ticket


cdef Snapshot begin(EmbeddingRows store, Snapshot taken, bint is_save):
    """Call with the GIL and the read lock."""
    taken.size, taken.steps = store.engine.size, store.steps
    taken.tracks_changes = store.tracks_changes
    taken.min_count, taken.max_size = store.min_count, store.max_size
    taken.save_id, taken.changes = store.save_id, store.changes
    if is_save:
        store.saves_begun += 1
        taken.ticket = store.saves_begun
        move_to_unsaved(&store.row_marks)
        move_to_unsaved(&store.counter_marks)
    return taken


cdef cnp.ndarray vector(cnp.dtype dtype, cnp.npy_intp count):
    return allocate_array(dtype, 1, &count)


cdef cnp.ndarray newest(EmbeddingRows store, size_t count):
    cdef cnp.ndarray order = vector(INT64, count)
    cdef uint32_t row = NO_ROW
    while count > 0:
        row, count = links_at(&store.lru, row).older, count - 1
        (<int64_t*>data_of(order))[count] = row
    return order


cdef cnp.ndarray unsaved(const Marks* marks, size_t limit):
    cdef cnp.ndarray places = vector(INT64, list_unsaved(marks, limit, NULL))
    list_unsaved(marks, limit, <int64_t*>data_of(places))
    return places


def take_whole(EmbeddingRows store not None, bint is_save=False, bint with_extras=True):
    """The extras, which are the counters and the order of use, are copies."""
    cdef Snapshot taken = Snapshot()
    cdef size_t row_bytes
    begin_python_read(&store.lock)
    try:
        begin(store, taken, is_save)
        taken.save_id *= store.changes == store.saved_changes
        owner = share_memory(&store.shared, store)
        taken.keys, taken.index = store.view_keys(owner), store.view_index(owner)
        rows, row_bytes = store.view_values(owner), store.layout.row_bytes
        if with_extras and store.sketch.counters != NULL:
            taken.counters = vector(COUNTER, store.sketch.count)
            memcpy(data_of(taken.counters), store.sketch.counters, 2 * store.sketch.count)
        taken.order = newest(store, store.engine.size if with_extras and store.is_ordered else 0)
    finally:
        end_python_read(&store.lock)
    store.check_intact()
    taken.weights, taken.moments, taken.stamps = store.split(rows.reshape(-1, row_bytes))
    return taken


def take_delta(EmbeddingRows store not None):
    if not store.tracks_changes:
        raise TypeError("changes are not tracked")
    cdef Snapshot taken = Snapshot()
    cdef size_t width = store.layout.row_bytes, used = 0, count, i
    cdef cnp.ndarray rows, numbers
    cdef const int64_t* places
    cdef uint32_t row
    begin_python_read(&store.lock)
    try:
        begin(store, taken, True)
        taken.places = unsaved(&store.row_marks, store.engine.size)
        count, places = len(taken.places), <int64_t*>data_of(taken.places)
        rows, numbers = vector(BYTE, count * width), vector(UINT32, count)
        for i in range(count):
            (<uint32_t*>data_of(numbers))[i] = places[i]
            memcpy(data_of(rows) + i * width, row_at(store.table(), places[i]), width)
        taken.keys = store.copy_keys(<uint32_t*>data_of(numbers), count)
        # A use marks a row and moves it to the end, so the rows that have moved are all there.
        row = store.lru.ends.older
        while row != NO_ROW and is_unsaved(&store.row_marks, row):
            row, used = links_at(&store.lru, row).older, used + 1
        taken.order = newest(store, used)
        taken.counter_places = unsaved(&store.counter_marks, store.sketch.count)
        count, places = len(taken.counter_places), <int64_t*>data_of(taken.counter_places)
        taken.counters = vector(COUNTER, count)
        for i in range(count):
            (<uint16_t*>data_of(taken.counters))[i] = store.sketch.counters[places[i]]
    finally:
        end_python_read(&store.lock)
    taken.weights, taken.moments, taken.stamps = store.split(rows.reshape(-1, width))
    return taken


def end_save(EmbeddingRows store not None, Snapshot taken not None, int64_t save_id):
    """Note that the snapshot is saved under this id, unless a later save has begun meanwhile."""
    begin_python_read(&store.lock)
    if taken.ticket == store.saves_begun:
        clear_unsaved(&store.row_marks)
        clear_unsaved(&store.counter_marks)
        store.save_id, store.saved_changes = save_id, taken.changes
    end_python_read(&store.lock)


cdef cnp.ndarray positions(array, size_t limit):
    """A private copy of int64 positions, all of which are below `limit`."""
    cdef cnp.ndarray copy = coordinates(<cnp.ndarray?>array, 1).copy()
    cdef size_t i
    for i in range(<size_t>len(copy)):
        if (<size_t*>data_of(copy))[i] >= limit:
            raise ValueError("it names a row or a counter that is not there")
    return copy


cdef class Extras:
    """A snapshot's order of use, counters and step count, checked and ready to go into a store."""

    cdef cnp.ndarray order, places, counters
    cdef const int64_t* order_data
    cdef const int64_t* place_data  # NULL if there is a value for every counter
    cdef const uint16_t* counter_data
    cdef size_t order_count, counter_count
    cdef int64_t steps, save_id

    def __cinit__(self, EmbeddingRows store not None, Snapshot taken not None):
        self.steps, self.save_id = taken.steps, taken.save_id
        self.order = positions(taken.order, taken.size)
        self.order_data, self.order_count = <int64_t*>data_of(self.order), len(self.order)
        if not 0 <= self.steps < <int64_t>1 << 62 or (self.order_count and not store.is_ordered):
            raise ValueError("the order of use or the number of steps does not fit")
        if taken.counters is None:
            return
        self.counter_count = store.sketch.count
        if taken.counter_places is not None:
            self.places = positions(taken.counter_places, store.sketch.count)
            self.place_data, self.counter_count = <int64_t*>data_of(self.places), len(self.places)
        self.counters = store.as_rows(<cnp.ndarray?>taken.counters, self.counter_count, 1, COUNTER)
        self.counter_data = <uint16_t*>data_of(self.counters)

    cdef void put(self, EmbeddingRows store) noexcept nogil:
        """There must be room for any counters. The store is then as if it had just been saved."""
        cdef size_t place, i
        for i in range(self.order_count):
            unlink(&store.lru, self.order_data[i])
            append(&store.lru, self.order_data[i])
        for i in range(self.counter_count):
            place = i if self.place_data == NULL else self.place_data[i]
            store.sketch.counters[place] = self.counter_data[i]
        move_to_unsaved(&store.row_marks)
        clear_unsaved(&store.row_marks)
        store.steps, store.save_id, store.saved_changes = self.steps, self.save_id, store.changes
        store.saves_begun += 1
        store.until_check = 0


def resume(EmbeddingRows store not None, Snapshot taken not None):
    """Give a store that has its rows the rest of a state. No other thread may have it yet."""
    taken.size = store.engine.size
    cdef Extras extras = Extras(store, taken)
    if extras.order_count != (store.engine.size if store.is_ordered else 0):
        raise ValueError("the order of use or the number of steps does not fit")
    if extras.counter_count > 0 and not store.reserve_counters():
        raise MemoryError
    extras.put(store)
    store.stats = Stats(0, 0, 0, 0)


def apply_delta(EmbeddingRows store not None, Snapshot delta not None, int64_t follows):
    """Apply all of a delta under one lock, or none of it.

    Returns False if the store is not in the state that `follows` names.
    """
    if not store.tracks_changes:
        raise TypeError("changes are not tracked")
    cdef KeyBatch batch
    keys = store.view(delta.keys, &batch, True)
    cdef size_t count = batch.count, size = delta.size, i
    cdef cnp.dtype dtype = store.dtype
    cdef size_t dim = store.layout.dim, state_width = store.layout.state_bytes // dtype.itemsize
    weights = store.as_rows(<cnp.ndarray?>delta.weights, count, dim, dtype)
    moments = store.as_rows(<cnp.ndarray?>delta.moments, count, state_width, dtype)
    cdef cnp.ndarray stamps = store.as_rows(<cnp.ndarray?>delta.stamps, count, 1, UINT32)
    cdef cnp.ndarray place_array = items(positions(delta.places, size), count)
    cdef const int64_t* places = <int64_t*>data_of(place_array)
    for i in range(1, count):
        if places[i] <= places[i - 1]:
            raise ValueError("the places of its rows are out of order")
    if not 1 <= delta.min_count <= 0xFFFF or 0 < delta.max_size < size:
        raise ValueError("its bounds do not fit")
    cdef Extras extras = Extras(store, delta)
    cdef cnp.ndarray scratch = new_rows((2 + SLOTS_PER_ROW) * count)
    cdef Rows rows = Rows(
        &batch, places, data_of(weights), data_of(moments), <uint32_t*>data_of(stamps),
        <uint32_t*>data_of(scratch), size,
    )
    cdef size_t min_count = delta.min_count, max_size = delta.max_size
    cdef Outcome outcome = DONE
    cdef bint fits = False
    cdef Turn turn = store.begin_change(False)
    store.changes -= 1  # a delta that is refused is no change
    cdef bint is_next = store.save_id == follows and store.changes == store.saved_changes
    if is_next:
        outcome = OUT_OF_MEMORY
        if reserve_marks(&store.row_marks, store.engine.size + count) and (
            extras.counter_count == 0 or store.reserve_counters()
        ):
            fits = put_rows(store, &rows, &outcome)
    if fits:
        store.min_count, store.max_size = min_count, max_size
        extras.put(store)
    end_write(&store.lock, turn)
    del keys
    check(outcome)
    if is_next and not fits:
        raise ValueError("its rows do not fit those of its base")
    return is_next


cdef struct Rows:
    const KeyBatch* keys
    const int64_t* places
    const char* weights
    const char* moments
    const uint32_t* stamps
    uint32_t* scratch
    size_t size


cdef bint put_rows(EmbeddingRows store, const Rows* delta, Outcome* outcome) noexcept nogil:
    cdef size_t count = delta.keys.count, old_size = store.engine.size, row, i
    cdef size_t width = store.layout.weight_bytes, state_bytes = store.layout.state_bytes
    cdef uint32_t* rows = delta.scratch
    cdef Savepoint savepoint = savepoint_of(&store.engine)
    outcome[0] = add_keys(&store.engine, delta.keys, rows)
    if outcome[0] != DONE:
        return False
    if store.engine.size < delta.size or not is_sound(delta, old_size):
        roll_back(&store.engine, savepoint)
        return False
    for row in range(old_size, store.engine.size):
        append(&store.lru, row)
    for i in range(count):
        row = delta.places[i]
        exchange(store, find_one(&store.engine, key_at(delta.keys, i)), row)
        memcpy(row_at(store.table(), row), delta.weights + i * width, width)
        memcpy(row_at(store.table(), row) + width, delta.moments + i * state_bytes, state_bytes)
        store.stamp_at(row)[0] = delta.stamps[i]
    store.stats.admitted += store.engine.size - old_size
    store.stats.evicted += store.engine.size - delta.size
    while store.engine.size > delta.size:
        store.drop(store.engine.size - 1)
    compact(&store.engine.keys, store.engine.size)
    return True


cdef bint is_sound(const Rows* delta, size_t old_size) noexcept nogil:
    """Whether the keys are distinct, and no row that they move or add would be left unwritten."""
    cdef size_t count = delta.keys.count, beyond = 0, i
    cdef uint32_t* rows = delta.scratch
    for i in range(count):
        beyond += <size_t>delta.places[i] >= old_size
        if rows[i] < delta.size and not is_among(rows[i], delta.places, count):
            return False
    return (
        beyond == delta.size - min(old_size, delta.size)
        and number_rows(rows, count, rows + 2 * count, NULL, rows + count) == count
    )


cdef bint is_among(int64_t row, const int64_t* places, size_t count) noexcept nogil:
    cdef size_t half
    while count > 1:
        half = count // 2
        places, count = places + half * (places[half] <= row), count - half
    return places[0] == row


cdef void exchange(EmbeddingRows store, uint32_t first, uint32_t second) noexcept nogil:
    """Swap two rows, and leave each key where it is in the order of use."""
    cdef uint32_t[2] both = [first, second]
    cdef uint32_t row
    if first == second:
        return
    swap_rows(&store.engine, first, second)
    for row in both:  # they may be each other's neighbours
        links_at(&store.lru, row).older = swapped(links_at(&store.lru, row).older, first, second)
        links_at(&store.lru, row).newer = swapped(links_at(&store.lru, row).newer, first, second)
    for row in both:
        relink(&store.lru, row)


cdef inline uint32_t swapped(uint32_t row, uint32_t first, uint32_t second) noexcept nogil:
    return second if row == first else first if row == second else row
