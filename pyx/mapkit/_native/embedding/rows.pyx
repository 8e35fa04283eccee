"""A table from keys to trainable rows. row_layout.pxd says what a row holds.

Each call takes the lock once, and undoes its changes if it fails. Eviction moves rows, so it comes
last, after the batch has been read. Updates name keys, so no row number is kept between calls.
many.pyx has the reads and the steps.
"""

from libc.math cimport pow, sqrt
from libc.string cimport memcpy, memmove, memset

from mapkit._native.embedding.bitset cimport bytes_of_bits, release_bits, reserve_bits
from mapkit._native.embedding.count_sketch cimport COUNTERS_PER_RUN, Sketch, decay, is_nearly_full
from mapkit._native.embedding.counting cimport (
    begin_round, count_at, count_of, decay_tallies, raise_next, reserve_round, undo_round,
)
from mapkit._native.embedding.history cimport bytes_of_history, release_history
from mapkit._native.embedding.lru cimport append, links_at, relink, unlink
from mapkit._native.embedding.marks cimport mark, release_marks, reserve_marks
from mapkit._native.embedding.row_init cimport fill_normal, stream_of
from mapkit._native.embedding.row_layout cimport Links, layout_of, packed, with_order
from mapkit._native.embedding.row_math cimport ADAM, AMSGRAD, copy_rows, row_at, update_rows
from mapkit._native.support.arrays cimport contiguous, data_of, new_array
from mapkit._native.support.lock cimport begin_read, end_read, end_write
from mapkit._native.support.machine cimport atomic_add, multiply_high, prefetch
from mapkit._native.support.memory cimport release, reserve, reserve_zeros
from mapkit._native.support.threads cimport run_in_chunks
from mapkit._native.table.adding cimport LARGE_BATCH, add_keys
from mapkit._native.table.engine cimport (
    DONE, OUT_OF_MEMORY, ROW, Lookup, Savepoint, drop_row, find_all, find_one, roll_back,
    savepoint_of,
)
from mapkit._native.table.index cimport NO_ROW
from mapkit._native.table.keys cimport Key, KeyStore, batch_of_one, compact, key_at, stored_key
from mapkit._native.table.keyset cimport check_outcome, flags_of, is_brief, new_rows
from mapkit._native.text.strings cimport Strings

from mapkit._native.embedding.row_math import RULES
from mapkit.errors import FailedPreconditionError

cnp.import_array()

cdef enum:
    AHEAD = 16
    BYTES_PER_CHUNK = 1 << 17  # of new rows

cdef uint64_t SCRAMBLE = 0x9E3779B97F4A7C15ULL
cdef size_t NEVER = <size_t>-1
cdef tuple NAMES = tuple(RULES)
cdef cnp.dtype COUNT = cnp.dtype("uint16"), STAMP = cnp.dtype("uint32")


cdef struct NewRows:
    const KeyStore* keys
    Matrix table
    size_t first
    uint64_t seed
    double deviation


cdef void initialise(void* context, size_t start, size_t stop) noexcept nogil:
    cdef NewRows new = (<NewRows*>context)[0]
    cdef size_t row
    cdef uint64_t stream
    cdef char* data
    for row in range(new.first + start, new.first + stop):
        data = row_at(new.table, row)
        memset(data, 0, new.table.layout.row_bytes)
        if new.deviation != 0:
            stream = stream_of(new.seed, stored_key(new.keys, row), new.keys.holds_words)
            fill_normal(stream, new.deviation, data, &new.table.layout)


cdef size_t number_rows(
    const uint32_t* rows, size_t count, uint32_t* slots, int64_t* ids, uint32_t* firsts
) noexcept nogil:
    """Count the distinct rows, NO_ROW aside, and write where each first occurs in `firsts`.

    Unless `ids` is NULL, it receives each row's number in order of first occurrence, or -1 for
    NO_ROW.
    """
    cdef size_t size = SLOTS_PER_ROW * count, distinct = 0, slot, i
    cdef uint32_t row, number
    memset(slots, 0xFF, size * sizeof(uint32_t))
    for i in range(count):
        row = rows[i]
        slot = multiply_high(row * SCRAMBLE, size)
        number = slots[slot]
        while number != NO_ROW and rows[firsts[number]] != row:
            slot = 0 if slot + 1 == size else slot + 1
            number = slots[slot]
        if row == NO_ROW:
            if ids != NULL:
                ids[i] = -1
            continue
        firsts[distinct] = i  # this and the next lines have no branch, which would be mispredicted
        slots[slot] = min(number, <uint32_t>distinct)
        if ids != NULL:
            ids[i] = slots[slot]
        distinct += number == NO_ROW
    return distinct


cdef size_t count_absent(const uint32_t* rows, size_t count) noexcept nogil:
    cdef size_t absent = 0, i
    for i in range(count):
        absent += rows[i] == NO_ROW
    return absent


cdef const Engine* held_engine(EmbeddingRows store, KeySet held) except? NULL:
    """The engine of the keys that eviction should skip, or NULL. They must not change meanwhile."""
    if held is None:
        return NULL
    if held.key_bytes != store.key_bytes:
        raise TypeError("the held keys are not of this embedding")
    return &held.engine


cdef class EmbeddingRows(KeySet):
    """`max_size` is 0 for no limit. A batch must not need more rows than that."""

    def __cinit__(
        self, key_bytes, cnp.dtype dtype not None, uint32_t dim, bytes optimizer, double deviation,
        uint64_t seed, uint16_t min_count, size_t max_size, uint32_t counters, bint counts_exactly,
        cnp.dtype stored_dtype not None,
    ):
        self.dtype, self.stored_dtype, self.deviation = dtype, stored_dtype, deviation
        self.layout.dim = dim
        self.layout = self.layout_for(optimizer)
        if stored_dtype != dtype:
            if self.layout.state_bytes or max_size:
                raise TypeError("packed rows have only weights")
            self.layout = packed(self.layout, stored_dtype)
        self.seed, self.min_count, self.max_size = seed, min_count, max_size
        self.counter.sketch = Sketch(NULL, counters, &self.used_runs, &self.history.counters)
        if counts_exactly:
            self.tallies = KeySet(sizeof(uint64_t))
            self.tallies.engine.row_bytes = sizeof(uint16_t)
            self.counter.tallies = &self.tallies.engine
        self.engine.row_bytes = self.layout.row_bytes
        if max_size > 0 and not self.enable_lru(False):
            raise MemoryError

    def __dealloc__(self):
        # If KeySet's set-up failed, `self` has only the methods of a KeySet.
        EmbeddingRows.release_counters(self)
        release_history(&self.history)

    @property
    def nbytes(self):
        sketch = self.counters.capacity + bytes_of_bits(&self.used_runs)
        tallies = 0 if self.tallies is None else self.tallies.nbytes
        return KeySet.nbytes.__get__(self) + sketch + tallies + bytes_of_history(&self.history)

    @property
    def optimizer(self):
        """The name of the optimizer whose moments the rows have."""
        return NAMES[self.layout.rule]

    @property
    def dim(self):
        return self.layout.dim

    @property
    def row_bytes(self):
        return self.engine.row_bytes

    def seal(self):
        """Make the rows read-only. Call before other threads can reach the store."""
        self.is_for_serving = True

    cpdef require_writable(self):
        if self.is_for_serving:
            raise FailedPreconditionError(
                "This embedding is for serving, and read-only; use lookup(), or train the original"
            )
        KeySet.require_writable(self)

    def counts(self):
        """The numbers of rows, lookups, misses, admissions and evictions."""
        cdef Stats stats = self.stats
        return len(self), stats.lookups, stats.misses, stats.admitted, stats.evicted

    def add_lookups(self, int64_t lookups, int64_t misses):
        """Count reads that were made on this store's behalf."""
        atomic_add(&self.stats.lookups, lookups)
        atomic_add(&self.stats.misses, misses)

    def find(self, keys, cnp.ndarray defaults not None, tuple shape not None, present=None):
        """The keys' rows, as an array of `shape`. `defaults` is one row, or one for each key."""
        cdef KeyBatch batch
        keys = self.view(keys, &batch, False)
        cdef size_t dim = self.layout.dim, width = self.layout.weight_bytes, i
        cdef bint is_shared = <size_t>cnp.PyArray_SIZE(defaults) == dim
        defaults = self.as_rows(defaults, 1 if is_shared else batch.count, dim, self.dtype)
        found = self.as_rows(new_array(self.dtype, shape), batch.count, dim, self.dtype)
        cdef char* flags = flags_of(present, batch.count)
        cdef cnp.ndarray row_array = new_rows(batch.count)
        cdef uint32_t* rows = <uint32_t*>data_of(row_array)
        cdef const char* fallback = data_of(defaults)
        cdef char* out = data_of(found)
        cdef GilToken token = begin_read(&self.lock, is_brief(&self.engine, &batch))
        self.locate(&batch, rows)
        copy_rows(self.table(), rows, batch.count, fallback, 0 if is_shared else width, out, width)
        end_read(&self.lock, token)
        self.check_intact()
        self.count_lookups(rows, batch.count)
        for i in range(batch.count if flags != NULL else 0):
            flags[i] = rows[i] != NO_ROW
        return found

    def counts_of(self, keys):
        """How often each key has been counted towards `min_count`."""
        cdef KeyBatch batch
        keys = self.view(keys, &batch, False)
        cdef cnp.ndarray counts = new_array(COUNT, (batch.count,))
        cdef uint16_t* out = <uint16_t*>data_of(counts)
        cdef size_t i
        cdef GilToken token = begin_read(&self.lock, is_brief(&self.engine, &batch))
        for i in range(batch.count):
            out[i] = count_of(&self.counter, self.stream_at(&batch, i))
        end_read(&self.lock, token)
        return counts

    cdef void count_lookups(self, const uint32_t* rows, size_t count) noexcept nogil:
        atomic_add(&self.stats.lookups, count)
        atomic_add(&self.stats.misses, count_absent(rows, count))

    def put(self, keys, cnp.ndarray weights not None, moments=None, stamps=None, KeySet held=None):
        """Set the keys' weights, as they are stored, and the other parts of a row that are given.

        `min_count` does not apply. Pass `moments` only before other threads can reach the store.
        """
        cdef KeyBatch batch
        keys = self.view(keys, &batch, True)
        cdef size_t width = self.layout.state_offset, state_bytes = self.layout.state_bytes, i
        cdef cnp.dtype stored = self.stored_dtype
        weights = self.as_rows(weights, batch.count, width // stored.itemsize, stored)
        cdef const char* source = data_of(weights)
        cdef const char* state = NULL
        cdef const char* uses = NULL
        if moments is not None:
            i = state_bytes // stored.itemsize
            moments = self.as_rows(<cnp.ndarray?>moments, batch.count, i, stored)
            state = data_of(moments)
        if stamps is not None and self.tracks_changes:
            stamps = self.as_rows(<cnp.ndarray?>stamps, batch.count, 1, STAMP)
            uses = data_of(stamps)
        cdef const Engine* kept = held_engine(self, held)
        cdef cnp.ndarray row_array = new_rows(batch.count)
        cdef uint32_t* rows = <uint32_t*>data_of(row_array)
        cdef char* row
        cdef Round round
        round.block, round.count = Block(NULL, 0), 0
        cdef GilToken token = self.begin_change(is_brief(&self.engine, &batch))
        cdef bint counts_too = state == NULL and self.min_count > 1
        cdef bint had_counters = self.counter.sketch.counters != NULL
        cdef Outcome outcome = self.begin_counting(&round, &batch, NULL) if counts_too else DONE
        if outcome == DONE:
            outcome = self.admit(&batch, rows, False, False)
            if outcome != DONE and counts_too:
                undo_round(&self.counter, &round)
        if outcome == DONE:
            for i in range(batch.count):
                row = row_at(self.table(), rows[i])
                memcpy(row, source + i * width, width)
                if state != NULL:
                    memcpy(row + width, state + i * state_bytes, state_bytes)
                if uses != NULL:
                    self.stamp_at(rows[i])[0] = (<const uint32_t*>uses)[i]
                if counts_too:  # so that, if evicted, the key is readmitted at once
                    raise_next(&self.counter, &round, self.min_count)
            self.evict(kept)
        elif not had_counters:
            self.release_counters()
        end_write(&self.lock, token)
        release(&round.block)
        check_outcome(outcome)

    def remove(self, keys):
        cdef KeyBatch batch
        keys = self.view(keys, &batch, False)
        cdef uint32_t row
        cdef size_t i
        cdef GilToken token = self.begin_change(is_brief(&self.engine, &batch))
        for i in range(batch.count):
            row = find_one(&self.engine, key_at(&batch, i))
            if row != NO_ROW:
                self.drop(row)
        compact(&self.engine.keys, self.engine.size)
        end_write(&self.lock, token)

    def set_optimizer(self, bytes optimizer):
        """Give the rows the moments of another optimizer, all zero."""
        cdef RowLayout layout = self.layout_for(optimizer)
        cdef size_t row
        cdef GilToken token = self.begin_change(False)
        cdef bint is_new = layout.rule != self.layout.rule
        cdef bint has_room = not is_new or self.change_layout(layout)
        if is_new and has_room:
            self.first_step, self.history.has_changed = self.steps, True
            for row in range(self.engine.size if self.tracks_changes else 0):
                mark(&self.history.rows, row)
        end_write(&self.lock, token)
        check_outcome(DONE if has_room else OUT_OF_MEMORY)

    cdef RowLayout layout_for(self, bytes optimizer) except *:
        """The layout of a row with this optimizer's moments, and no links or stamp."""
        rule, moments, is_rowwise = RULES[optimizer]
        cdef size_t dim = self.layout.dim
        cdef RowLayout layout = layout_of(self.dtype, dim, moments * (1 if is_rowwise else dim))
        layout.rule = rule
        return layout

    cdef bint change_layout(self, RowLayout layout) noexcept nogil:
        """Move the rows to a layout from `layout_for`, keeping their links and stamps."""
        cdef size_t tail = self.layout.row_bytes - self.layout.links_offset, row
        cdef Block values = Block(NULL, 0)
        cdef char* moved
        layout.row_bytes += tail
        if not reserve_zeros(&values, self.engine.size * layout.row_bytes):
            return False
        for row in range(self.engine.size):
            moved = values.data + row * layout.row_bytes
            memcpy(moved, row_at(self.table(), row), layout.state_offset)
            memcpy(
                moved + layout.links_offset, row_at(self.table(), row) + self.layout.links_offset,
                tail,
            )
        release(&self.engine.values)
        self.engine.values, self.engine.row_bytes = values, layout.row_bytes
        self.layout = self.lru.layout = layout
        return True

    cdef void step(
        self, const uint32_t* rows, size_t count, const char* gradients, Update update
    ) noexcept nogil:
        self.steps, self.history.has_changed = self.steps + 1, True
        cdef size_t i
        cdef double number = self.steps - self.first_step, correction
        update.rate /= 1 + (number - 1) * update.rate_decay
        if number == 1:  # as in PyTorch, momentum starts from the whole of the first gradient
            update.dampening = 0
        if self.layout.rule == ADAM or self.layout.rule == AMSGRAD:
            correction = sqrt(1 - pow(update.beta2, number))
            update.rate = update.rate * correction / (1 - pow(update.beta1, number))
            update.eps *= correction if update.corrects_eps else 1
        update_rows(self.table(), rows, count, gradients, update)
        for i in range(count if self.tracks_changes else 0):
            if rows[i] != NO_ROW:
                mark(&self.history.rows, rows[i])

    def put_bounds(self, uint16_t min_count, size_t max_size, KeySet held):
        """Set `min_count` and `max_size`. If there was no LRU order, row order is taken for it."""
        cdef const Engine* kept = held_engine(self, held)
        cdef GilToken token = self.begin_change(False)
        cdef bint has_room = max_size == 0 or self.enable_lru(False)
        if has_room:
            self.history.has_changed |= min_count != self.min_count or max_size != self.max_size
            self.min_count, self.max_size, self.until_check = min_count, max_size, 0
            self.is_ordered = max_size > 0 or self.tracks_changes
            self.evict(kept)
        end_write(&self.lock, token)
        check_outcome(DONE if has_room else OUT_OF_MEMORY)

    def track_changes(self):
        """From now on, note when each row was last used, and what has changed since a save."""
        cdef GilToken token = self.begin_change(False)
        cdef size_t counters = self.counter.sketch.count * (self.counter.sketch.counters != NULL)
        cdef size_t tallies = 0 if self.counter.tallies == NULL else self.counter.tallies.size
        cdef bint has_room = self.tracks_changes or (
            reserve_marks(&self.history.rows, self.engine.size)
            and reserve_marks(&self.history.counters, counters)
            and reserve_marks(&self.history.tallies, tallies) and self.enable_lru(True)
        )
        if has_room:
            self.tracks_changes, self.counter.tally_marks = True, &self.history.tallies
        end_write(&self.lock, token)
        check_outcome(DONE if has_room else OUT_OF_MEMORY)

    def decay_counts(self, double factor):
        if not 0 <= factor <= 1:
            raise ValueError("the factor is not from 0 to 1")
        cdef GilToken token = self.begin_change(False)
        self.history.has_changed |= decay(self.counter.sketch, factor)
        self.history.has_changed |= decay_tallies(&self.counter, factor)
        self.until_check, self.is_crowded = 0, False
        end_write(&self.lock, token)

    def evict_unused(self, uint64_t steps):
        """Drop the rows that were not used in the last `steps` steps. Gives their keys' bytes."""
        if not self.tracks_changes:
            raise TypeError("the rows have no stamps")
        cdef Strings keys = Strings()
        cdef KeyBatch batch
        cdef Key key
        cdef size_t i
        cdef bint has_room = True
        cdef GilToken token = self.begin_change(False)
        cdef uint32_t row = self.lru.ends.newer
        # Stamps ascend in LRU order, so the first row that stays ends the search.
        while row != NO_ROW and has_room and <uint32_t>(self.steps - self.stamp_at(row)[0]) > steps:
            key = stored_key(&self.engine.keys, row)
            has_room = keys.append(key.start, self.key_bytes or key.length)
            row = links_at(&self.lru, row).newer
        if has_room:
            batch = KeyBatch(keys.data.data, keys.offsets(), 0, keys.count)
            for i in range(batch.count):
                self.drop(find_one(&self.engine, key_at(&batch, i)))
            self.stats.evicted += batch.count
            compact(&self.engine.keys, self.engine.size)
        end_write(&self.lock, token)
        check_outcome(DONE if has_room else OUT_OF_MEMORY)
        return keys

    cdef GilToken begin_change(self, bint is_quick) except? NULL:
        EmbeddingRows.require_writable(self)
        return KeySet.begin_change(self, is_quick)

    cdef Matrix table(self) noexcept nogil:
        return Matrix(self.engine.values.data, self.layout)

    cdef cnp.ndarray as_rows(self, cnp.ndarray array, size_t count, size_t width, cnp.dtype dtype):
        if not cnp.PyArray_EquivTypes(array.descr, dtype):
            raise TypeError("the rows do not have this embedding's dtype")
        if cnp.PyArray_SIZE(array) != <object>count * width:
            raise ValueError("there is not one row for each key")
        return contiguous(array)

    cdef void locate(self, const KeyBatch* batch, uint32_t* rows) noexcept nogil:
        cdef Lookup lookup = Lookup(&self.engine, batch, ROW, "", 0, <char*>rows, NULL)
        find_all(&lookup)

    cdef Outcome admit(
        self, const KeyBatch* batch, uint32_t* rows, bint by_count, bint randomize
    ) noexcept nogil:
        """Admit keys, write each one's row or NO_ROW, fill new rows, and mark all as just used."""
        cdef Engine* engine = &self.engine
        cdef size_t old_size = engine.size, row
        if self.tracks_changes and not reserve_marks(&self.history.rows, old_size + batch.count):
            return OUT_OF_MEMORY
        cdef Outcome outcome
        outcome = self.add_frequent(batch, rows) if by_count else self.add_missing(batch, rows)
        if outcome != DONE:
            return outcome
        cdef NewRows new = NewRows(
            &engine.keys, self.table(), old_size, self.seed, self.deviation * randomize
        )
        run_in_chunks(
            initialise, &new, engine.size - old_size, BYTES_PER_CHUNK // (engine.row_bytes + 1) + 1
        )
        self.stats.admitted += engine.size - old_size
        self.history.has_changed |= batch.count > 0
        if self.is_ordered:
            for row in range(old_size, engine.size):
                append(&self.lru, row)
            self.touch(rows, batch.count)
        return DONE

    cdef void touch(self, const uint32_t* rows, size_t count) noexcept nogil:
        cdef size_t i
        for i in range(count):
            if i + AHEAD < count:
                prefetch(links_at(&self.lru, rows[i + AHEAD]))
            if rows[i] == NO_ROW:
                continue
            unlink(&self.lru, rows[i])
            append(&self.lru, rows[i])
            if self.tracks_changes:
                self.stamp_at(rows[i])[0] = <uint32_t>self.steps
                mark(&self.history.rows, rows[i])

    cdef Outcome add_missing(self, const KeyBatch* batch, uint32_t* rows) noexcept nogil:
        if batch.count < LARGE_BATCH:  # `add_keys` searches a larger batch first itself
            self.locate(batch, rows)
            if count_absent(rows, batch.count) == 0:
                return DONE
        return add_keys(&self.engine, batch, rows)

    cdef Outcome add_frequent(self, const KeyBatch* batch, uint32_t* rows) noexcept nogil:
        """Add the keys that reach `min_count`.

        The whole batch is counted first, so a key's occurrences are all admitted or all refused.
        """
        cdef Counter* counter = &self.counter
        cdef Savepoint savepoint = savepoint_of(&self.engine)
        cdef size_t i
        cdef Round round
        cdef KeyBatch single
        self.locate(batch, rows)
        if count_absent(rows, batch.count) == 0:
            return DONE
        cdef bint had_counters = counter.sketch.counters != NULL
        cdef Outcome outcome = self.begin_counting(&round, batch, rows)
        if outcome == DONE:
            for i in range(round.count):
                raise_next(counter, &round, min(count_at(counter, &round, i) + 1, self.min_count))
            for i in range(round.count):
                if outcome == DONE and count_at(counter, &round, i) >= self.min_count:
                    single = batch_of_one(batch, round.positions[i])
                    outcome = add_keys(&self.engine, &single, rows + round.positions[i])
            if outcome != DONE:
                undo_round(counter, &round)
                roll_back(&self.engine, savepoint)
        release(&round.block)
        if outcome != DONE and not had_counters:
            self.release_counters()
        if outcome != DONE or counter.tallies != NULL:
            return outcome
        if round.count < self.until_check:
            self.until_check -= round.count
        elif is_nearly_full(counter.sketch, self.min_count):
            self.is_crowded, self.until_check = True, NEVER
        else:
            self.until_check = counter.sketch.count // 32 + 1
        return DONE

    cdef Outcome begin_counting(
        self, Round* round, const KeyBatch* batch, const uint32_t* rows
    ) noexcept nogil:
        """Begin counting the keys whose `rows` are NO_ROW, or all the keys if `rows` is NULL."""
        cdef size_t count = 0, i
        cdef size_t absent = batch.count if rows == NULL else count_absent(rows, batch.count)
        if not reserve_round(round, absent):
            return OUT_OF_MEMORY
        if self.counter.tallies == NULL and not self.reserve_counters():
            return OUT_OF_MEMORY
        for i in range(batch.count):
            if rows == NULL or rows[i] == NO_ROW:
                round.streams[count], round.positions[count] = self.stream_at(batch, i), i
                count += 1
        return begin_round(&self.counter, round)

    cdef bint reserve_counters(self) noexcept nogil:
        cdef Sketch* sketch = &self.counter.sketch
        if sketch.counters != NULL:
            return True
        if (
            sketch.count > 0 and reserve_zeros(&self.counters, sizeof(uint16_t) * sketch.count)
            and reserve_bits(&self.used_runs, sketch.count // COUNTERS_PER_RUN)
            and (not self.tracks_changes or reserve_marks(&self.history.counters, sketch.count))
        ):
            sketch.counters = <uint16_t*>self.counters.data
        else:
            self.release_counters()
        return sketch.counters != NULL

    cdef void release_counters(self) noexcept nogil:
        release(&self.counters)
        release_bits(&self.used_runs)
        release_marks(&self.history.counters)
        self.counter.sketch.counters = NULL

    cdef uint64_t stream_at(self, const KeyBatch* batch, size_t i) noexcept nogil:
        return stream_of(self.seed, key_at(batch, i), self.engine.keys.holds_words)

    cdef uint32_t* stamp_at(self, size_t row) noexcept nogil:
        cdef size_t offset = row * self.layout.row_bytes + self.layout.stamp_offset
        return <uint32_t*>(self.engine.values.data + offset)

    cdef bint enable_lru(self, bint has_stamp) noexcept nogil:
        """Start keeping the LRU order. Rows are widened if they lack room for links or a stamp."""
        cdef RowLayout wider = with_order(self.layout, has_stamp)
        cdef size_t old = self.layout.row_bytes, size = self.engine.size, row
        cdef char* moved
        if wider.row_bytes > old:
            if not reserve(&self.engine.values, size * wider.row_bytes):
                return False
            self.layout.row_bytes = self.engine.row_bytes = wider.row_bytes
            for row in range(size, 0, -1):
                moved = row_at(self.table(), row - 1)
                memmove(moved, self.engine.values.data + (row - 1) * old, old)
                memset(moved + old, 0, wider.row_bytes - old)
                if has_stamp:
                    self.stamp_at(row - 1)[0] = <uint32_t>self.steps
        self.lru.rows, self.lru.layout = &self.engine.values, self.layout
        if not self.is_ordered:
            self.lru.ends, self.is_ordered = Links(NO_ROW, NO_ROW), True
            for row in range(size):
                append(&self.lru, row)
        return True

    cdef void evict(self, const Engine* held) noexcept nogil:
        """Drop the least recently used rows beyond `max_size`. The `held` keys go last."""
        if not 0 < self.max_size < self.engine.size:
            return
        cdef uint32_t row = self.lru.ends.newer, following
        self.stats.evicted += self.engine.size - self.max_size
        while self.engine.size > self.max_size:
            if row == NO_ROW:
                row, held = self.lru.ends.newer, NULL
            following = links_at(&self.lru, row).newer
            if held == NULL or find_one(held, stored_key(&self.engine.keys, row)) == NO_ROW:
                self.drop(row)
                if following == self.engine.size:  # the last row has moved into the gap
                    following = row
            row = following
        compact(&self.engine.keys, self.engine.size)

    cdef void drop(self, uint32_t row) noexcept nogil:
        self.history.has_changed = True
        if self.is_ordered:
            unlink(&self.lru, row)
        drop_row(&self.engine, row)
        if self.is_ordered and row < self.engine.size:
            relink(&self.lru, row)
            mark(&self.history.rows, row)
