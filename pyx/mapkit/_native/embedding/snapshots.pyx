"""Copies an embedding's state out, whole or as a delta. resuming.pyx puts it back.

A delta holds each row that changed or moved, its row number (in `places`), and the new number of
rows. It does not list removed keys: a key is removed if the delta leaves it without a row. So a
delta applies only to one of its ancestors, and the result has the same rows in the same order.

Snapshots take the read lock, and change the history in a critical section, which is the GIL where
there is one. Code that removes marks takes the write lock, so marks cannot vanish between a
snapshot's counting and copying them.
"""

cimport cython
cimport numpy as cnp
from libc.stdint cimport uint16_t, uint32_t
from libc.string cimport memcpy

from mapkit._native.embedding.bitset cimport (
    Bitset, clear_bits, has_bit, next_bit, next_word, words_of,
)
from mapkit._native.embedding.count_sketch cimport Sketch, next_used
from mapkit._native.embedding.counting cimport tallies_of
from mapkit._native.embedding.history cimport (
    History, Numbers, clear_all_marks, current_id, numbers_of, reserve_numbers, set_numbers,
)
from mapkit._native.embedding.lru cimport links_at
from mapkit._native.embedding.marks cimport keep_recent
from mapkit._native.embedding.row_layout cimport RowLayout
from mapkit._native.embedding.row_math cimport row_at
from mapkit._native.embedding.rows cimport EmbeddingRows
from mapkit._native.support.arrays cimport allocate_array, data_of, require_int64
from mapkit._native.support.gil cimport GilToken
from mapkit._native.support.lock cimport begin_python_read, begin_write, end_python_read, end_write
from mapkit._native.table.copy_on_write cimport share_memory
from mapkit._native.table.engine cimport Engine
from mapkit._native.table.index cimport NO_ROW

from mapkit._native.embedding.row_math import RULES

cnp.import_array()

cdef cnp.dtype INT64 = cnp.dtype("int64"), COUNTER = cnp.dtype("uint16"), BYTE = cnp.dtype("uint8")
cdef cnp.dtype UINT32 = cnp.dtype("uint32")
cdef tuple NAMES = tuple(RULES)


cdef class Snapshot:
    """One consistent state. A whole snapshot views the table's memory; a delta has `places`."""

    def __cinit__(self):
        self.order = self.ancestors = self.shards = vector(INT64, 0)
        self.changed_rows = self.changed_counters = self.changed_tallies = self.order
        self.counter_places = self.tally_streams = self.order
        self.counters = self.tallies = vector(COUNTER, 0)


cdef cnp.ndarray vector(cnp.dtype dtype, cnp.npy_intp count):
    return allocate_array(dtype, 1, &count)


cdef cnp.ndarray copy_prefix(const Numbers* numbers, size_t count):
    cdef cnp.ndarray copy = vector(INT64, count)
    if count > 0:
        memcpy(data_of(copy), numbers.block.data, count * sizeof(int64_t))
    return copy


cdef int give_state_id(History* history, int64_t save_id) except -1:
    if not reserve_numbers(&history.lineage, history.lineage.count + 1):
        raise MemoryError
    if history.lineage.count == 0:  # this is the first snapshot, so no delta needs older marks
        clear_all_marks(history)
    numbers_of(&history.lineage)[history.lineage.count] = save_id
    history.lineage.count += 1
    history.has_changed, history.shards.count = False, 0
    return 0


cdef int describe(EmbeddingRows store, Snapshot taken) except -1:
    """Fill in all but the rows and the counters. Call with the read lock."""
    cdef History* history = &store.history
    taken.size, taken.steps = store.engine.size, store.steps
    taken.tracks_changes, taken.first_step = store.tracks_changes, store.first_step
    taken.optimizer = NAMES[store.layout.rule]
    taken.min_count, taken.max_size = store.min_count, store.max_size
    taken.save_id, taken.delta_number = current_id(history), history.delta_number
    taken.ancestors = copy_prefix(&history.lineage, history.lineage.count - (taken.save_id != 0))
    taken.shards = copy_prefix(&history.shards, history.shards.count if taken.save_id else 0)
    return 0


def outline(EmbeddingRows store not None):
    """The store's size, bounds and history, without its rows."""
    cdef Snapshot taken = Snapshot()
    begin_python_read(&store.lock)
    try:
        with cython.critical_section(store):
            describe(store, taken)
    finally:
        end_python_read(&store.lock)
    return taken


cdef cnp.ndarray newest_rows(EmbeddingRows store, size_t count):
    cdef cnp.ndarray order = vector(INT64, count)
    cdef uint32_t row = NO_ROW
    while count > 0:
        row, count = links_at(&store.lru, row).older, count - 1
        (<int64_t*>data_of(order))[count] = row
    return order


cdef size_t list_members(const Bitset* bits, size_t limit, int64_t* out) noexcept:
    """Count the members below `limit`, and write them in order unless `out` is NULL."""
    cdef size_t count = 0, position = next_bit(bits, 0)
    while position < min(limit, 64 * bits.words):
        if out != NULL:
            out[count] = position
        count, position = count + 1, next_bit(bits, position + 1)
    return count


cdef cnp.ndarray members(const Bitset* bits, size_t limit):
    cdef cnp.ndarray places = vector(INT64, list_members(bits, limit, NULL))
    list_members(bits, limit, <int64_t*>data_of(places))
    return places


cdef size_t list_words(const Bitset* bits, size_t limit, uint64_t* out) noexcept:
    """As `list_members`, but write the index and the bits of each nonzero word."""
    cdef size_t count = 0, word = next_word(bits, 0)
    while word < min(limit // 64 + 1, bits.words):
        if out != NULL:
            out[count], out[count + 1] = word, words_of(bits, 0)[word]
        count, word = count + 2, next_word(bits, word + 1)
    return count


cdef cnp.ndarray packed_members(const Bitset* bits, size_t limit):
    cdef cnp.ndarray pairs = vector(INT64, list_words(bits, limit, NULL))
    list_words(bits, limit, <uint64_t*>data_of(pairs))
    return pairs


cdef cnp.ndarray counters_at(Sketch sketch, cnp.ndarray places):
    cdef size_t count = len(places), i
    cdef cnp.ndarray counters = vector(COUNTER, count)
    for i in range(count):
        (<uint16_t*>data_of(counters))[i] = sketch.counters[(<int64_t*>data_of(places))[i]]
    return counters


cdef int copy_counters(Sketch sketch, Snapshot taken) except -1:
    """Copy only the nonzero counters and their indices, unless over a third are nonzero."""
    cdef size_t used = 0, place = next_used(sketch, 0), i
    while place < sketch.count and 3 * used <= sketch.count:
        used, place = used + 1, next_used(sketch, place + 1)
    if 3 * used > sketch.count:
        taken.counters, taken.counter_places = vector(COUNTER, sketch.count), None
        memcpy(data_of(taken.counters), sketch.counters, sizeof(uint16_t) * sketch.count)
        return 0
    taken.counter_places, place = vector(INT64, used), 0
    for i in range(used):
        place = next_used(sketch, place)
        (<int64_t*>data_of(taken.counter_places))[i] = place
        place += 1
    taken.counters = counters_at(sketch, taken.counter_places)
    return 0


cdef int copy_tallies(const Engine* tallies, Snapshot taken, cnp.ndarray places) except -1:
    """Copy the tallies at `places`, or all of them if `places` is None."""
    if tallies == NULL:
        return 0
    cdef size_t count = tallies.size if places is None else len(places), row, i
    cdef cnp.ndarray streams = vector(INT64, count), counts = vector(COUNTER, count)
    for i in range(count):
        row = i if places is None else (<int64_t*>data_of(places))[i]
        (<uint64_t*>data_of(streams))[i] = (<const uint64_t*>tallies.keys.rows.data)[row]
        (<uint16_t*>data_of(counts))[i] = tallies_of(tallies)[row]
    taken.tally_streams, taken.tallies, taken.total_tallies = streams, counts, tallies.size
    return 0


cdef size_t count_tallies(EmbeddingRows store) noexcept:
    return 0 if store.counter.tallies == NULL else store.counter.tallies.size


cdef int split_rows(
    EmbeddingRows store, RowLayout layout, cnp.ndarray rows, Snapshot taken
) except -1:
    """Fill in views of the weights, moments and stamps, from the bytes of whole rows."""
    _, moments, is_rowwise = RULES[NAMES[layout.rule]]
    rows = rows.reshape(-1, layout.row_bytes)
    state = rows[:, layout.state_offset :][:, : layout.state_bytes].view(store.dtype)
    taken.weights = rows[:, : layout.state_offset].view(store.stored_dtype)
    taken.moments = state.reshape(len(rows), moments, 1 if is_rowwise else layout.dim)
    taken.stamps = rows[:, layout.stamp_offset :][:, : UINT32.itemsize].view(UINT32).reshape(-1)
    return 0


def name_if_in_chain(EmbeddingRows store not None, int64_t save_id):
    """Give the current state this id, if it has none and an earlier state was saved."""
    begin_python_read(&store.lock)
    try:
        with cython.critical_section(store):
            if store.history.lineage.count > 0 and current_id(&store.history) == 0:
                give_state_id(&store.history, save_id)
    finally:
        end_python_read(&store.lock)


def take_whole(EmbeddingRows store not None, int64_t save_id, bint for_training):
    """Take a snapshot of the whole state.

    A state without an id gets `save_id`, if that is not 0 and changes are tracked. With
    `for_training`, the snapshot also has copies of the counters, the LRU order and the marks.
    """
    cdef Snapshot taken = Snapshot()
    cdef RowLayout layout
    begin_python_read(&store.lock)
    try:
        with cython.critical_section(store):
            if save_id != 0 and store.tracks_changes and current_id(&store.history) == 0:
                give_state_id(&store.history, save_id)
            describe(store, taken)
            owner = share_memory(&store.shared, store)
            taken.keys, taken.index = store.view_keys(owner), store.view_index(owner)
            rows, layout = store.view_values(owner), store.layout
            if for_training:
                copy_counters(store.counter.sketch, taken)
                copy_tallies(store.counter.tallies, taken, None)
                taken.order = newest_rows(store, store.engine.size if store.is_ordered else 0)
            if for_training and taken.save_id != 0:
                taken.changed_rows = packed_members(&store.history.rows.changed, store.engine.size)
                taken.changed_counters = packed_members(
                    &store.history.counters.changed, store.counter.sketch.count
                )
                taken.changed_tallies = packed_members(
                    &store.history.tallies.changed, count_tallies(store)
                )
    finally:
        end_python_read(&store.lock)
    store.check_intact()
    split_rows(store, layout, rows, taken)
    return taken


cdef cnp.ndarray copy_places(EmbeddingRows store, Snapshot taken):
    """Fill in the keys at `taken.places`, and give their rows. Call with the read lock."""
    cdef size_t width = store.layout.row_bytes, count = len(taken.places), i
    cdef const int64_t* places = <int64_t*>data_of(taken.places)
    cdef cnp.ndarray rows = vector(BYTE, count * width), numbers = vector(UINT32, count)
    for i in range(count):
        if <size_t>places[i] >= store.engine.size:
            raise ValueError("it names a row that is not there")
        (<uint32_t*>data_of(numbers))[i] = places[i]
        memcpy(data_of(rows) + i * width, row_at(store.table(), places[i]), width)
    taken.keys = store.copy_keys(<uint32_t*>data_of(numbers), count)
    return rows


def take_rows(EmbeddingRows store not None, cnp.ndarray places not None, int64_t save_id):
    """The keys and stored weights at these places, or None if the state is not `save_id`."""
    cdef Snapshot taken = Snapshot()
    cdef RowLayout layout
    taken.places = require_int64(places, 1).copy()
    begin_python_read(&store.lock)
    try:
        with cython.critical_section(store):
            if current_id(&store.history) != save_id:
                return None
            rows, layout = copy_places(store, taken), store.layout
    finally:
        end_python_read(&store.lock)
    split_rows(store, layout, rows, taken)
    return taken


def take_delta(EmbeddingRows store not None, int64_t save_id, int64_t number):
    """Begin the next delta, numbered `number` or higher. None if no state was saved before."""
    if not store.tracks_changes:
        raise TypeError("changes are not tracked")
    cdef History* history = &store.history
    cdef Snapshot taken = Snapshot()
    cdef RowLayout layout
    cdef size_t used = 0
    cdef uint32_t row
    begin_python_read(&store.lock)
    try:
        with cython.critical_section(store):
            if history.lineage.count == 0:
                return None
            give_state_id(history, save_id)
            history.delta_id, history.delta_number = save_id, max(history.delta_number + 1, number)
            clear_bits(&history.rows.recent)
            clear_bits(&history.counters.recent)
            clear_bits(&history.tallies.recent)
            describe(store, taken)
            taken.places = members(&history.rows.changed, store.engine.size)
            rows, layout = copy_places(store, taken), store.layout
            # Using a row marks it and moves it to the end of the LRU list. So the marked rows at
            # that end include every row whose position in the list changed.
            row = store.lru.ends.older
            while row != NO_ROW and has_bit(&history.rows.changed, row):
                row, used = links_at(&store.lru, row).older, used + 1
            taken.order = newest_rows(store, used)
            taken.counter_places = members(&history.counters.changed, store.counter.sketch.count)
            taken.counters = counters_at(store.counter.sketch, taken.counter_places)
            tally_places = members(&history.tallies.changed, count_tallies(store))
            copy_tallies(store.counter.tallies, taken, tally_places)
    finally:
        end_python_read(&store.lock)
    split_rows(store, layout, rows, taken)
    return taken


def end_delta(EmbeddingRows store not None, int64_t save_id):
    """Record that this delta has been written, so that later deltas need not repeat its changes.

    If a later delta has begun, the marks are left for that one to drop.
    """
    cdef History* history = &store.history
    cdef size_t first = 0
    cdef GilToken token = begin_write(&store.lock, True)
    if save_id != 0 and history.delta_id == save_id:
        keep_recent(&history.rows)
        keep_recent(&history.counters)
        keep_recent(&history.tallies)
        while numbers_of(&history.lineage)[first] != save_id:
            first += 1
        set_numbers(
            &history.lineage, numbers_of(&history.lineage) + first, history.lineage.count - first
        )
    end_write(&store.lock, token)
