"""A table from keys to trainable rows. row_layout.pxd says what a row holds.

Each call takes the lock once, and undoes its changes if it fails. Eviction moves rows, so it comes
last, after the batch has been read. Updates name keys, so no row number is kept between calls.
"""

cimport numpy as cnp
from libc.math cimport pow, sqrt
from libc.stdint cimport int64_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from mapkit._native.support.arrays cimport (
    allocate_array, coordinates, data_of, dense, new_array, view_memory,
)
from mapkit._native.embedding.count_sketch cimport Counts, Sketch, estimate, put_back, raise_to
from mapkit._native.embedding.row_init cimport fill_normal, stream_of
from mapkit._native.embedding.row_layout cimport Links, RowLayout, layout_of
from mapkit._native.table.engine cimport (
    DONE, OUT_OF_MEMORY, ROW, Lookup, Outcome, Engine, Savepoint, add_keys, drop_row, find_all,
    find_one, roll_back, savepoint_of,
)
from mapkit._native.table.index cimport NO_ROW
from mapkit._native.table.keys cimport KeyBatch, KeyStore, compact, key_at, one_key, stored_key
from mapkit._native.table.keyset cimport KeySet, check, is_brief, new_rows
from mapkit._native.table.copy_on_write cimport share_memory
from mapkit._native.support.gil cimport Turn
from mapkit._native.support.lock cimport (
    begin_python_read, begin_read, end_python_read, end_read, end_write,
)
from mapkit._native.support.machine cimport multiply_fold, multiply_high, prefetch
from mapkit._native.support.memory cimport Block, allocate_zeros, release, reserve
from mapkit._native.embedding.lru cimport Lru, append, links_at, relink, unlink
from mapkit._native.embedding.row_math cimport (
    ADAM, Bags, Matrix, Mode, Rule, Update, combine_rows, copy_rows, read_bags, row_at, update_rows,
)
from mapkit._native.support.threads cimport run_in_chunks

from mapkit._native.embedding.row_math import RULES

cnp.import_array()

cdef enum:
    AHEAD = 16
    SLOTS_PER_ROW = 4
    BYTES_PER_CHUNK = 1 << 17  # of new rows

cdef uint64_t SCRAMBLE = 0x9E3779B97F4A7C15ULL
cdef cnp.dtype INT64 = cnp.dtype("int64"), COUNTER = cnp.dtype("uint16"), BOOL = cnp.dtype("bool")


cdef struct Output:  # where a lookup writes its rows, and in what form
    char* data
    const char* defaults
    size_t default_step
    Bags bags  # if its splits are NULL, the rows are copied and not added up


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


cdef bint are_distinct(const uint32_t* rows, size_t count, uint32_t* slots) noexcept nogil:
    """Whether no row occurs twice, NO_ROW aside. `slots` is scratch space for a hash set."""
    cdef size_t size = SLOTS_PER_ROW * count, slot, i
    memset(slots, 0xFF, size * sizeof(uint32_t))
    for i in range(count):
        if rows[i] == NO_ROW:
            continue
        slot = multiply_high(multiply_fold(rows[i], SCRAMBLE) * SCRAMBLE, size)
        while slots[slot] != NO_ROW:
            if slots[slot] == rows[i]:
                return False
            slot = 0 if slot + 1 == size else slot + 1
        slots[slot] = rows[i]
    return True


cdef object flag_absent(cnp.ndarray row_array):
    """A bool array that marks each NO_ROW, or None if there is none.

    It reuses the memory of `row_array`: keys have been admitted, so it is too late to fail.
    """
    cdef char* flags = data_of(row_array)
    cdef const uint32_t* rows = <const uint32_t*>flags
    cdef size_t count = cnp.PyArray_SIZE(row_array), absent = 0, i
    for i in range(count):
        absent += rows[i] == NO_ROW
    if absent == 0:
        return None
    for i in range(count):
        flags[i] = rows[i] == NO_ROW
    return view_memory(flags, BOOL, count, row_array)


cdef class EmbeddingRows(KeySet):
    """`max_size` is 0 for no limit. A batch must not have more distinct keys than that."""

    cdef readonly cnp.dtype dtype
    cdef readonly size_t max_size
    cdef RowLayout layout
    cdef Rule rule
    cdef size_t moments
    cdef double deviation
    cdef uint64_t seed
    cdef uint16_t min_count
    cdef Block counters
    cdef Sketch sketch
    cdef Lru lru
    cdef readonly int64_t steps

    def __cinit__(
        self, key_bytes, cnp.dtype dtype not None, uint32_t dim, bytes optimizer, double deviation,
        uint64_t seed, uint16_t min_count, size_t max_size, uint32_t counters,
    ):
        self.rule, self.moments = RULES[optimizer]
        self.layout = layout_of(dtype, dim, self.moments * dim, max_size > 0)
        self.dtype, self.deviation, self.engine.row_bytes = dtype, deviation, self.layout.row_bytes
        self.seed, self.min_count, self.max_size = seed, min_count, max_size
        self.lru = Lru(&self.engine.values, self.layout, Links(NO_ROW, NO_ROW))
        if min_count > 1:
            if counters == 0 or not allocate_zeros(&self.counters, sizeof(uint16_t) * counters):
                raise MemoryError
            self.sketch = Sketch(<uint16_t*>self.counters.data, counters)

    def __dealloc__(self):
        release(&self.counters)

    @property
    def nbytes(self):
        return KeySet.nbytes.__get__(self) + self.counters.capacity

    @property
    def dim(self):
        return self.layout.dim

    @property
    def row_bytes(self):
        return self.engine.row_bytes

    def split(self, rows):
        """Views of the weights and of the moments in `rows`, which is the bytes of whole rows."""
        rows = rows.reshape(-1, self.layout.row_bytes)
        weights = rows[:, : self.layout.weight_bytes].view(self.dtype)
        state = rows[:, self.layout.state_offset :][:, : self.layout.state_bytes].view(self.dtype)
        return weights, state.reshape(len(rows), self.moments, self.layout.dim)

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
        cdef bint is_shared = <size_t>cnp.PyArray_SIZE(defaults) == self.layout.dim
        defaults = self.as_rows(defaults, 1 if is_shared else batch.count, 1)
        cdef cnp.ndarray found = self.as_rows(new_array(self.dtype, shape), batch.count, 1)
        cdef Output output
        output.data, output.defaults, output.bags.splits = data_of(found), data_of(defaults), NULL
        output.default_step = 0 if is_shared else self.layout.weight_bytes
        return found, self.read(&batch, &output, admit)

    def read_bags(self, keys, splits, weights, Mode mode, bint admit):
        """As `read_rows`, with the rows of each bag added up."""
        cdef KeyBatch batch
        cdef Output output
        keys = self.view(keys, &batch, admit)
        splits = read_bags(&output.bags, splits, weights, mode, batch.count, self.layout)
        cdef cnp.ndarray found = new_array(self.dtype, (output.bags.count, self.layout.dim))
        output.data = data_of(found)
        return found, self.read(&batch, &output, admit)

    cdef object read(self, const KeyBatch* batch, const Output* output, bint admit):
        cdef cnp.ndarray row_array = new_rows(batch.count)
        cdef uint32_t* rows = <uint32_t*>data_of(row_array)
        cdef Turn turn
        if not admit:
            turn = begin_read(&self.lock, is_brief(&self.engine, batch))
            self.locate(batch, rows)
            self.write(rows, batch.count, output)
            end_read(&self.lock, turn)
            self.check_intact()
            return flag_absent(row_array)
        turn = self.begin_change(is_brief(&self.engine, batch))
        cdef Outcome outcome = self.admit(batch, rows, self.min_count > 1)
        if outcome == DONE:
            self.write(rows, batch.count, output)
            self.evict()
        end_write(&self.lock, turn)
        check(outcome)
        return flag_absent(row_array)

    def insert(self, keys, cnp.ndarray weights not None, cnp.ndarray moments=None):
        """Set the keys' weights, and their moments if given. `min_count` does not apply."""
        cdef KeyBatch batch
        keys = self.view(keys, &batch, True)
        weights = self.as_rows(weights, batch.count, 1)
        if moments is not None:
            moments = self.as_rows(moments, batch.count, self.moments)
        cdef size_t width = self.layout.weight_bytes, state_bytes = self.layout.state_bytes, i
        cdef const char* source = data_of(weights)
        cdef const char* state = NULL if moments is None else data_of(moments)
        cdef cnp.ndarray row_array = new_rows(batch.count)
        cdef uint32_t* rows = <uint32_t*>data_of(row_array)
        cdef char* row
        cdef Turn turn = self.begin_change(is_brief(&self.engine, &batch))
        cdef Outcome outcome = self.admit(&batch, rows, False, False)
        if outcome == DONE:
            for i in range(batch.count):
                row = row_at(self.table(), rows[i])
                memcpy(row, source + i * width, width)
                if state != NULL:
                    memcpy(row + self.layout.state_offset, state + i * state_bytes, state_bytes)
                elif self.min_count > 1:  # so that, if evicted, the key is readmitted at once
                    raise_to(self.sketch, self.stream_at(&batch, i), self.min_count)
            self.evict()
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

    def update(
        self, keys, cnp.ndarray gradients not None, double rate, double eps=0, double beta1=0,
        double beta2=0, double decay=0,
    ):
        """One step of the optimizer. Keys that are absent are skipped.

        Returns False, and changes nothing, if a key that is present occurs twice.
        """
        cdef KeyBatch batch
        keys = self.view(keys, &batch, False)
        gradients = self.as_rows(gradients, batch.count, 1)
        cdef const char* source = data_of(gradients)
        cdef cnp.ndarray row_array = new_rows(batch.count)
        cdef uint32_t* rows = <uint32_t*>data_of(row_array)
        cdef cnp.ndarray slot_array = new_rows(SLOTS_PER_ROW * batch.count)
        cdef uint32_t* slots = <uint32_t*>data_of(slot_array)
        cdef Update update = Update(self.rule, rate, eps, beta1, beta2, 1 - rate * decay)
        cdef Turn turn = self.begin_change(is_brief(&self.engine, &batch))
        self.locate(&batch, rows)
        cdef bint is_distinct = are_distinct(rows, batch.count, slots)
        if is_distinct:
            self.steps += 1
            if self.rule == ADAM:
                update.rate *= sqrt(1 - pow(beta2, self.steps))
                update.rate /= 1 - pow(beta1, self.steps)
            update_rows(self.table(), rows, batch.count, source, update)
        end_write(&self.lock, turn)
        return is_distinct

    def snapshot(self):
        """Return the keys, rows, index, order of use, counters and step count, all consistent.

        The first three are as from `export(lent=True)`. The order starts at the oldest row.
        """
        cdef cnp.npy_intp count = self.sketch.count, i
        cdef cnp.ndarray counters = allocate_array(COUNTER, 1, &count), order
        cdef int64_t steps
        cdef uint32_t row = NO_ROW
        begin_python_read(&self.lock)
        try:
            owner = share_memory(&self.shared, self)
            keys = self.view_keys(owner)
            rows = self.view_values(owner)
            index = self.view_index(owner)
            if count > 0:
                memcpy(data_of(counters), self.sketch.counters, count * sizeof(uint16_t))
            count, steps = self.engine.size if self.max_size else 0, self.steps
            order = allocate_array(INT64, 1, &count)
            for i in range(count):
                row = links_at(&self.lru, row).newer
                (<int64_t*>data_of(order))[i] = row
        finally:
            end_python_read(&self.lock)
        return keys, rows, index, order, counters, steps

    def resume(self, cnp.ndarray order not None, cnp.ndarray counters not None, int64_t steps):
        """Restore the last three parts of a snapshot. No other thread may have this object yet."""
        order, counters = coordinates(order, 1), dense(counters)
        cdef size_t count = cnp.PyArray_SIZE(order), row, i
        if <size_t>cnp.PyArray_NBYTES(counters) != self.sketch.count * sizeof(uint16_t):
            raise ValueError("the counters do not fit the settings")
        if count != (self.engine.size if self.max_size else 0) or not 0 <= steps < <int64_t>1 << 62:
            raise ValueError("the order of use or the number of steps does not fit")
        for i in range(count):
            row = (<int64_t*>data_of(order))[i]
            if row >= self.engine.size:
                raise ValueError("the order of use names a row that is not there")
            unlink(&self.lru, row)
            append(&self.lru, row)
        if self.sketch.count > 0:
            memcpy(self.sketch.counters, data_of(counters), self.sketch.count * sizeof(uint16_t))
        self.steps = steps

    cdef inline Matrix table(self) noexcept nogil:
        return Matrix(self.engine.values.data, self.layout)

    cdef cnp.ndarray as_rows(self, cnp.ndarray array, size_t count, size_t parts):
        if not cnp.PyArray_EquivTypes(array.descr, self.dtype):
            raise TypeError("the rows do not have this embedding's dtype")
        if cnp.PyArray_SIZE(array) != <object>count * parts * self.layout.dim:
            raise ValueError("there is not one row for each key")
        return dense(array)

    cdef void locate(self, const KeyBatch* batch, uint32_t* rows) noexcept nogil:
        cdef Lookup lookup = Lookup(&self.engine, batch, ROW, "", 0, <char*>rows, NULL)
        find_all(&lookup)

    cdef void write(self, const uint32_t* rows, size_t count, const Output* output) noexcept nogil:
        if output.bags.splits != NULL:
            combine_rows(self.table(), rows, output.bags, output.data)
        else:
            copy_rows(self.table(), rows, count, output.defaults, output.default_step, output.data)

    cdef Outcome admit(
        self, const KeyBatch* batch, uint32_t* rows, bint by_count, bint randomize=True
    ) noexcept nogil:
        """Admit keys, write each one's row or NO_ROW, fill new rows, and mark all as just used."""
        cdef Engine* engine = &self.engine
        cdef size_t old_size = engine.size, row, i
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
        if self.max_size == 0:
            return DONE
        for row in range(old_size, engine.size):
            append(&self.lru, row)
        for i in range(batch.count):
            if i + AHEAD < batch.count:
                prefetch(links_at(&self.lru, rows[i + AHEAD]))
            if rows[i] != NO_ROW:
                unlink(&self.lru, rows[i])
                append(&self.lru, rows[i])
        return DONE

    cdef Outcome add_missing(self, const KeyBatch* batch, uint32_t* rows) noexcept nogil:
        cdef size_t i
        self.locate(batch, rows)
        for i in range(batch.count):
            if rows[i] == NO_ROW:
                return add_keys(&self.engine, batch, rows)
        return DONE

    cdef Outcome add_frequent(self, const KeyBatch* batch, uint32_t* rows) noexcept nogil:
        """Add the keys that reach `min_count`. Counting comes first, so repeats share one fate."""
        cdef Block log = Block(NULL, 0)
        cdef Savepoint savepoint = savepoint_of(&self.engine)
        cdef size_t logged = 0, i
        cdef Outcome outcome = DONE
        cdef uint64_t stream
        cdef KeyBatch single
        self.locate(batch, rows)
        if not reserve(&log, batch.count * sizeof(CountedKey)):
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
        if outcome != DONE:
            roll_back(&self.engine, savepoint)
        release(&log)
        return outcome

    cdef inline uint64_t stream_at(self, const KeyBatch* batch, size_t i) noexcept nogil:
        return stream_of(self.seed, key_at(batch, i), self.engine.keys.holds_words)

    cdef void evict(self) noexcept nogil:
        if 0 < self.max_size < self.engine.size:
            while self.engine.size > self.max_size:
                self.drop(self.lru.ends.newer)
            compact(&self.engine.keys, self.engine.size)

    cdef void drop(self, uint32_t row) noexcept nogil:
        if self.max_size > 0:
            unlink(&self.lru, row)
        drop_row(&self.engine, row)
        if self.max_size > 0 and row < self.engine.size:
            relink(&self.lru, row)
