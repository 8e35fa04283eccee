"""A table from keys to trainable rows. row_layout.pxd says what a row holds.

Each call takes the lock once, and undoes its changes if it fails. Eviction moves rows, so it comes
last, after the batch has been read. Updates name keys, so no row number is kept between calls.
"""

from libc.math cimport pow, sqrt
from libc.string cimport memcpy, memmove, memset

from mapkit._native.embedding.count_sketch cimport (
    Counts, decay, estimate, is_nearly_full, put_back, raise_to,
)
from mapkit._native.embedding.lru cimport append, links_at, relink, unlink
from mapkit._native.embedding.marks cimport mark, reserve_marks
from mapkit._native.embedding.row_init cimport fill_normal, stream_of
from mapkit._native.embedding.row_layout cimport Links, layout_of, packed, with_order
from mapkit._native.embedding.row_math cimport (
    ADAM, Mode, combine_rows, copy_rows, read_bags, row_at, update_rows,
)
from mapkit._native.support.arrays cimport data_of, dense, new_array, view_memory
from mapkit._native.support.lock cimport begin_read, end_read, end_write
from mapkit._native.support.machine cimport atomic_add, multiply_high, prefetch
from mapkit._native.support.memory cimport release, reserve, reserve_zeros
from mapkit._native.support.threads cimport run_in_chunks
from mapkit._native.table.copy_on_write cimport unshare_memory
from mapkit._native.table.engine cimport (
    DONE, OUT_OF_MEMORY, ROW, Engine, Lookup, Savepoint, add_keys, drop_row, find_all, find_one,
    roll_back, savepoint_of,
)
from mapkit._native.table.index cimport NO_ROW
from mapkit._native.table.keys cimport Key, KeyStore, compact, key_at, one_key, stored_key
from mapkit._native.table.keyset cimport check, is_brief, new_rows
from mapkit._native.text.strings cimport Strings

from mapkit._native.embedding.row_math import RULES
from mapkit.errors import FailedPreconditionError

cnp.import_array()

cdef enum:
    AHEAD = 16
    BYTES_PER_CHUNK = 1 << 17  # of new rows

cdef uint64_t SCRAMBLE = 0x9E3779B97F4A7C15ULL
cdef size_t NEVER = <size_t>-1
cdef cnp.dtype BOOL = cnp.dtype("bool"), STAMP = cnp.dtype("uint32")


cdef struct CountedKey:  # one occurrence of an absent key, with what is needed to undo its count
    uint64_t stream
    size_t position
    Counts before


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

    Unless `ids` is NULL, it gets each row's number in order of first sight, and -1 for NO_ROW.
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


cdef inline size_t count_absent(const uint32_t* rows, size_t count) noexcept nogil:
    cdef size_t absent = 0, i
    for i in range(count):
        absent += rows[i] == NO_ROW
    return absent


cdef object flag_absent(cnp.ndarray row_array):
    """A bool array that marks each NO_ROW, or None if there is none.

    It reuses the memory of `row_array`: keys have been admitted, so it is too late to fail.
    """
    cdef char* flags = data_of(row_array)
    cdef const uint32_t* rows = <const uint32_t*>flags
    cdef size_t count = cnp.PyArray_SIZE(row_array), i
    if count_absent(rows, count) == 0:
        return None
    for i in range(count):
        flags[i] = rows[i] == NO_ROW
    return view_memory(flags, BOOL, count, row_array)


cdef class EmbeddingRows(KeySet):
    """`max_size` is 0 for no limit. A batch must not have more distinct keys than that."""

    def __cinit__(
        self, key_bytes, cnp.dtype dtype not None, uint32_t dim, bytes optimizer, double deviation,
        uint64_t seed, uint16_t min_count, size_t max_size, uint32_t counters,
        cnp.dtype stored_dtype not None,
    ):
        self.rule, moments, is_rowwise = RULES[optimizer]
        self.state_shape = moments, 1 if is_rowwise else dim
        self.layout = layout_of(dtype, dim, moments * self.state_shape[1])
        if stored_dtype != dtype:
            if moments or max_size:
                raise TypeError("packed rows have only weights")
            self.layout = packed(self.layout, stored_dtype)
        self.dtype, self.stored_dtype, self.deviation = dtype, stored_dtype, deviation
        self.seed, self.min_count, self.max_size = seed, min_count, max_size
        self.sketch = Sketch(NULL, counters, &self.counter_marks)
        self.engine.row_bytes = self.layout.row_bytes
        if max_size > 0 and not self.keep_order(False):
            raise MemoryError

    def __dealloc__(self):
        release(&self.counters)
        release(&self.row_marks.block)
        release(&self.counter_marks.block)

    @property
    def nbytes(self):
        marks = self.row_marks.block.capacity + self.counter_marks.block.capacity
        return KeySet.nbytes.__get__(self) + self.counters.capacity + marks

    @property
    def dim(self):
        return self.layout.dim

    @property
    def row_bytes(self):
        return self.engine.row_bytes

    @property
    def is_for_serving(self):
        return self.is_sealed

    @property
    def has_changed(self):
        """Whether anything may have changed since the last save."""
        return self.changes != self.saved_changes

    def seal(self):
        """Make the rows read-only. No other thread may have them yet."""
        self.is_sealed = True

    cpdef require_writable(self):
        if self.is_sealed:
            raise FailedPreconditionError(
                "This embedding is for serving, and read-only; use lookup(), or train the original"
            )
        KeySet.require_writable(self)

    def counts(self):
        """The number of rows, and those of lookups, misses, admissions and evictions."""
        cdef Stats stats = self.stats
        return len(self), stats.lookups, stats.misses, stats.admitted, stats.evicted

    def add_lookups(self, int64_t lookups, int64_t misses):
        """Count reads that were made on this store's behalf."""
        atomic_add(&self.stats.lookups, lookups)
        atomic_add(&self.stats.misses, misses)

    def find(self, keys, defaults, shape, present=None):
        """The keys' rows, as an array of `shape`. `defaults` is one row, or one for each key."""
        found, absent = self.read_rows(keys, defaults, shape, False)
        if present is not None:
            present[:] = True if absent is None else ~absent
        return found

    def read_rows(self, keys, cnp.ndarray defaults not None, tuple shape not None, bint admit):
        """Return what `find` does, and a mask of the keys that had no row (None if all had)."""
        cdef KeyBatch batch
        keys = self.view(keys, &batch, admit)
        cdef size_t dim = self.layout.dim
        cdef bint is_shared = <size_t>cnp.PyArray_SIZE(defaults) == dim
        defaults = self.as_rows(defaults, 1 if is_shared else batch.count, dim, self.dtype)
        found = self.as_rows(new_array(self.dtype, shape), batch.count, dim, self.dtype)
        cdef Output output
        output.data, output.step = data_of(found), self.layout.weight_bytes
        output.defaults, output.bags.splits = data_of(defaults), NULL
        output.default_step = 0 if is_shared else self.layout.weight_bytes
        return found, self.read(&batch, &output, admit)

    def read_bags(self, keys, splits, weights, Mode mode, bint admit):
        """As `read_rows`, with the rows of each bag added up."""
        cdef KeyBatch batch
        cdef Output output
        keys = self.view(keys, &batch, admit)
        splits = read_bags(&output.bags, splits, weights, mode, batch.count, self.layout)
        cdef cnp.ndarray found = new_array(self.dtype, (output.bags.count, self.layout.dim))
        output.data, output.step = data_of(found), self.layout.weight_bytes
        return found, self.read(&batch, &output, admit)

    def admit_keys(self, keys):
        """Count and admit keys as a read would, but read nothing."""
        cdef KeyBatch batch
        keys = self.view(keys, &batch, True)
        self.read(&batch, NULL, True)

    cdef object read(self, const KeyBatch* batch, const Output* output, bint admit):
        cdef cnp.ndarray row_array = new_rows(batch.count)
        cdef uint32_t* rows = <uint32_t*>data_of(row_array)
        cdef bint is_quick = is_brief(&self.engine, batch)
        cdef Turn turn = self.begin_change(is_quick) if admit else begin_read(&self.lock, is_quick)
        cdef Outcome outcome = self.read_locked(batch, rows, output, admit)
        if admit:
            end_write(&self.lock, turn)
        else:
            end_read(&self.lock, turn)
        check(outcome)
        self.check_intact()
        if output != NULL:
            self.count_lookups(rows, batch.count)
        return flag_absent(row_array)

    cdef Outcome read_locked(
        self, const KeyBatch* batch, uint32_t* rows, const Output* output, bint admit
    ) noexcept nogil:
        cdef Outcome outcome = DONE
        if admit:
            outcome = self.admit(batch, rows, self.min_count > 1, True)
        else:
            self.locate(batch, rows)
        if outcome != DONE or output == NULL:
            pass
        elif output.bags.splits != NULL:
            combine_rows(self.table(), rows, output.bags, output.data, output.step)
        else:
            copy_rows(
                self.table(), rows, batch.count, output.defaults, output.default_step, output.data,
                output.step,
            )
        if admit:
            self.evict()
        return outcome

    cdef void count_lookups(self, const uint32_t* rows, size_t count) noexcept nogil:
        atomic_add(&self.stats.lookups, count)
        atomic_add(&self.stats.misses, count_absent(rows, count))

    def insert(self, keys, cnp.ndarray weights not None, cnp.ndarray moments=None, stamps=None):
        """Set the keys' weights, as they are stored, and the other parts of a row that are given.

        `min_count` does not apply.
        """
        cdef KeyBatch batch
        keys = self.view(keys, &batch, True)
        cdef size_t width = self.layout.state_offset, state_bytes = self.layout.state_bytes, i
        cdef cnp.dtype stored = self.stored_dtype
        weights = self.as_rows(weights, batch.count, width // stored.itemsize, stored)
        if moments is not None:
            moments = self.as_rows(moments, batch.count, state_bytes // stored.itemsize, stored)
        cdef const char* uses = NULL
        if stamps is not None and self.tracks_changes:
            stamps = self.as_rows(<cnp.ndarray?>stamps, batch.count, 1, STAMP)
            uses = data_of(stamps)
        cdef const char* source = data_of(weights)
        cdef const char* state = NULL if moments is None else data_of(moments)
        cdef cnp.ndarray row_array = new_rows(batch.count)
        cdef uint32_t* rows = <uint32_t*>data_of(row_array)
        cdef char* row
        cdef Turn turn = self.begin_change(is_brief(&self.engine, &batch))
        cdef bint counts_too = state == NULL and self.min_count > 1
        cdef bint had_counters = self.sketch.counters != NULL
        cdef Outcome outcome = OUT_OF_MEMORY
        if not counts_too or self.reserve_counters():
            outcome = self.admit(&batch, rows, False, False)
        if outcome == DONE:
            for i in range(batch.count):
                row = row_at(self.table(), rows[i])
                memcpy(row, source + i * width, width)
                if state != NULL:
                    memcpy(row + width, state + i * state_bytes, state_bytes)
                if uses != NULL:
                    self.stamp_at(rows[i])[0] = (<const uint32_t*>uses)[i]
                if counts_too:  # so that, if evicted, the key is readmitted at once
                    raise_to(self.sketch, self.stream_at(&batch, i), self.min_count)
            self.evict()
        elif not had_counters:
            self.release_counters()
        end_write(&self.lock, turn)
        check(outcome)

    def remove(self, keys):
        cdef KeyBatch batch
        keys = self.view(keys, &batch, False)
        cdef uint32_t row
        cdef size_t i
        cdef Turn turn = self.begin_change(is_brief(&self.engine, &batch))
        for i in range(batch.count):
            row = find_one(&self.engine, key_at(&batch, i))
            if row != NO_ROW:
                self.drop(row)
        compact(&self.engine.keys, self.engine.size)
        end_write(&self.lock, turn)

    def update(self, keys, cnp.ndarray gradients not None, *rates):
        """One step of the optimizer. Keys that are absent are skipped.

        Returns False, and changes nothing, if a key that is present occurs twice.
        """
        cdef KeyBatch batch
        keys = self.view(keys, &batch, False)
        gradients = self.as_rows(gradients, batch.count, self.layout.dim, self.dtype)
        cdef const char* source = data_of(gradients)
        cdef cnp.ndarray scratch = new_rows((2 + SLOTS_PER_ROW) * batch.count)
        cdef uint32_t* rows = <uint32_t*>data_of(scratch)
        cdef Update update = self.update_of(rates)
        cdef Turn turn = self.begin_change(is_brief(&self.engine, &batch))
        self.locate(&batch, rows)
        cdef size_t count = batch.count
        cdef size_t distinct = number_rows(rows, count, rows + 2 * count, NULL, rows + count)
        cdef bint is_distinct = distinct + count_absent(rows, count) == count
        if is_distinct:
            self.step(rows, count, source, update)
        end_write(&self.lock, turn)
        return is_distinct

    cdef Update update_of(self, tuple rates) except *:
        """`rates` are any first part of: lr, eps, Adagrad's first sum, the two betas, the decay."""
        rate, eps, start, beta1, beta2, weight_decay = rates + (0,) * (6 - len(rates))
        return Update(self.rule, rate, eps, start, beta1, beta2, 1 - rate * weight_decay)

    cdef void step(
        self, const uint32_t* rows, size_t count, const char* gradients, Update update
    ) noexcept nogil:
        cdef size_t i
        self.steps += 1
        if self.rule == ADAM:
            update.rate *= sqrt(1 - pow(update.beta2, self.steps))
            update.rate /= 1 - pow(update.beta1, self.steps)
        update_rows(self.table(), rows, count, gradients, update)
        for i in range(count if self.tracks_changes else 0):
            if rows[i] != NO_ROW:
                mark(&self.row_marks, rows[i])

    def set_bounds(self, uint16_t min_count, size_t max_size):
        """Rows that were in no order of use are taken to have been used in the order of export."""
        cdef Turn turn = self.begin_change(False)
        cdef bint has_room = max_size == 0 or self.keep_order(False)
        if has_room:
            self.min_count, self.max_size, self.until_check = min_count, max_size, 0
            self.is_ordered = max_size > 0 or self.tracks_changes
            self.evict()
        end_write(&self.lock, turn)
        check(DONE if has_room else OUT_OF_MEMORY)

    def track_changes(self):
        """From now on, note when each row was last used, and what has changed since a save."""
        cdef Turn turn = self.begin_change(False)
        cdef size_t counters = 0 if self.sketch.counters == NULL else self.sketch.count
        cdef bint has_room = self.tracks_changes or (
            reserve_marks(&self.row_marks, self.engine.size)
            and reserve_marks(&self.counter_marks, counters) and self.keep_order(True)
        )
        self.tracks_changes = has_room
        end_write(&self.lock, turn)
        check(DONE if has_room else OUT_OF_MEMORY)

    def decay_counts(self, double factor):
        if not 0 <= factor <= 1:
            raise ValueError("the factor is not from 0 to 1")
        cdef Turn turn = self.begin_change(False)
        decay(self.sketch, factor)
        self.until_check, self.is_crowded = 0, False
        end_write(&self.lock, turn)

    def evict_unused(self, uint64_t steps):
        """Drop the rows that were not used in the last `steps` steps. Gives their keys' bytes."""
        if not self.tracks_changes:
            raise TypeError("the rows have no stamps")
        cdef Strings keys = Strings()
        cdef KeyBatch batch
        cdef Key key
        cdef size_t i
        cdef bint has_room = True
        cdef Turn turn = self.begin_change(False)
        cdef uint32_t row = self.lru.ends.newer
        while row != NO_ROW and has_room:
            if <uint32_t>(self.steps - self.stamp_at(row)[0]) > steps:
                key = stored_key(&self.engine.keys, row)
                has_room = keys.append(key.start, self.key_bytes or key.length)
            row = links_at(&self.lru, row).newer
        if has_room:
            batch = KeyBatch(keys.data.data, keys.offsets(), 0, keys.count)
            for i in range(batch.count):
                self.drop(find_one(&self.engine, key_at(&batch, i)))
            self.stats.evicted += batch.count
            compact(&self.engine.keys, self.engine.size)
        end_write(&self.lock, turn)
        check(DONE if has_room else OUT_OF_MEMORY)
        return keys

    cdef Turn begin_change(self, bint is_quick) except? NULL:
        EmbeddingRows.require_writable(self)
        cdef Turn turn = KeySet.begin_change(self, is_quick)
        self.changes += 1
        return turn

    cdef bint prepare_change(self) noexcept nogil:
        """The rest of `begin_change`, for a caller that has checked and locked several tables."""
        self.changes += 1
        return unshare_memory(&self.shared, &self.engine)

    cdef Matrix table(self) noexcept nogil:
        return Matrix(self.engine.values.data, self.layout)

    cdef cnp.ndarray as_rows(self, cnp.ndarray array, size_t count, size_t width, cnp.dtype dtype):
        if not cnp.PyArray_EquivTypes(array.descr, dtype):
            raise TypeError("the rows do not have this embedding's dtype")
        if cnp.PyArray_SIZE(array) != <object>count * width:
            raise ValueError("there is not one row for each key")
        return dense(array)

    cdef tuple split(self, cnp.ndarray rows):
        """Views of the weights, moments and stamps in a matrix that has the bytes of whole rows."""
        cdef RowLayout layout = self.layout
        state = rows[:, layout.state_offset :][:, : layout.state_bytes].view(self.dtype)
        stamps = rows[:, layout.stamp_offset :][:, : STAMP.itemsize].view(STAMP)
        weights = rows[:, : layout.state_offset].view(self.stored_dtype)
        return weights, state.reshape(len(rows), *self.state_shape), stamps.reshape(-1)

    cdef void locate(self, const KeyBatch* batch, uint32_t* rows) noexcept nogil:
        cdef Lookup lookup = Lookup(&self.engine, batch, ROW, "", 0, <char*>rows, NULL)
        find_all(&lookup)

    cdef Outcome admit(
        self, const KeyBatch* batch, uint32_t* rows, bint by_count, bint randomize
    ) noexcept nogil:
        """Admit keys, write each one's row or NO_ROW, fill new rows, and mark all as just used."""
        cdef Engine* engine = &self.engine
        cdef size_t old_size = engine.size, row
        if self.tracks_changes and not reserve_marks(&self.row_marks, old_size + batch.count):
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
                mark(&self.row_marks, rows[i])

    cdef Outcome add_missing(self, const KeyBatch* batch, uint32_t* rows) noexcept nogil:
        self.locate(batch, rows)
        return add_keys(&self.engine, batch, rows) if count_absent(rows, batch.count) else DONE

    cdef Outcome add_frequent(self, const KeyBatch* batch, uint32_t* rows) noexcept nogil:
        """Add the keys that reach `min_count`. Counting comes first, so repeats share one fate."""
        cdef Block log = Block(NULL, 0)
        cdef Savepoint savepoint = savepoint_of(&self.engine)
        cdef size_t logged = 0, i
        cdef Outcome outcome = DONE
        cdef uint64_t stream
        cdef KeyBatch single
        self.locate(batch, rows)
        cdef size_t absent = count_absent(rows, batch.count)
        if absent == 0:
            return DONE
        cdef bint had_counters = self.sketch.counters != NULL
        if not (reserve(&log, absent * sizeof(CountedKey)) and self.reserve_counters()):
            release(&log)
            return OUT_OF_MEMORY
        cdef CountedKey* counted = <CountedKey*>log.data
        for i in range(batch.count):
            if rows[i] == NO_ROW:
                stream = self.stream_at(batch, i)
                counted[logged] = CountedKey(stream, i, raise_to(
                    self.sketch, stream, min(estimate(self.sketch, stream) + 1, self.min_count)
                ))
                logged += 1
        for i in range(logged):
            if outcome == DONE and estimate(self.sketch, counted[i].stream) >= self.min_count:
                single = one_key(batch, counted[i].position)
                outcome = add_keys(&self.engine, &single, rows + counted[i].position)
        while outcome != DONE and logged > 0:
            logged -= 1
            put_back(self.sketch, counted[logged].stream, counted[logged].before)
        release(&log)
        if outcome != DONE:
            roll_back(&self.engine, savepoint)
            if not had_counters:
                self.release_counters()
        elif logged < self.until_check:
            self.until_check -= logged
        elif is_nearly_full(self.sketch, self.min_count):
            self.is_crowded, self.until_check = True, NEVER
        else:
            self.until_check = self.sketch.count // 32 + 1
        return outcome

    cdef bint reserve_counters(self) noexcept nogil:
        if self.sketch.counters != NULL:
            return True
        if self.tracks_changes and not reserve_marks(&self.counter_marks, self.sketch.count):
            return False
        cdef size_t size = sizeof(uint16_t) * self.sketch.count
        if size > 0 and reserve_zeros(&self.counters, size):
            self.sketch.counters = <uint16_t*>self.counters.data
        return self.sketch.counters != NULL

    cdef void release_counters(self) noexcept nogil:
        release(&self.counters)
        release(&self.counter_marks.block)
        self.sketch.counters, self.counter_marks.words = NULL, 0

    cdef uint64_t stream_at(self, const KeyBatch* batch, size_t i) noexcept nogil:
        return stream_of(self.seed, key_at(batch, i), self.engine.keys.holds_words)

    cdef uint32_t* stamp_at(self, size_t row) noexcept nogil:
        cdef size_t offset = row * self.layout.row_bytes + self.layout.stamp_offset
        return <uint32_t*>(self.engine.values.data + offset)

    cdef bint keep_order(self, bint has_stamp) noexcept nogil:
        """Widen the rows if they lack room for links or a stamp, and link them if need be."""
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

    cdef void evict(self) noexcept nogil:
        if 0 < self.max_size < self.engine.size:
            self.stats.evicted += self.engine.size - self.max_size
            while self.engine.size > self.max_size:
                self.drop(self.lru.ends.newer)
            compact(&self.engine.keys, self.engine.size)

    cdef void drop(self, uint32_t row) noexcept nogil:
        if self.is_ordered:
            unlink(&self.lru, row)
        drop_row(&self.engine, row)
        if self.is_ordered and row < self.engine.size:
            relink(&self.lru, row)
            mark(&self.row_marks, row)
