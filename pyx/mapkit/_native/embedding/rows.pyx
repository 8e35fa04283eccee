"""Keys to trainable rows. A row holds its weights, then its optimiser's moments, then its links.

A call takes the lock once, and one that fails undoes what it did. Keys are evicted
last, after the batch has been read, and updates go by key, so no row number outlives a call.
"""

cimport numpy as cnp
from libc.math cimport pow, sqrt
from libc.stdint cimport int64_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from mapkit._native.support.arrays cimport (
    allocate_array, coordinates, data_of, dense, new_array, view_memory,
)
from mapkit._native.embedding.row_init cimport (
    Counts, Sketch, estimate, fill_normal, put_back, raise_to, stream_of,
)
from mapkit._native.table.engine cimport (
    DONE, OUT_OF_MEMORY, ROW, Lookup, Outcome, Engine, Mark, add_keys, drop_row, find_all,
    find_block, mark_of, roll_back,
)
from mapkit._native.table.index cimport NO_ROW
from mapkit._native.table.keys cimport KeyBatch, KeyStore, compact, key_at, one_key, stored_key
from mapkit._native.table.keyset cimport KeySet, check, new_rows
from mapkit._native.table.copy_on_write cimport lend
from mapkit._native.support.lock cimport (
    begin_python_read, begin_read, end_python_read, end_read, end_write, prepare,
)
from mapkit._native.support.machine cimport multiply_fold, multiply_high, prefetch
from mapkit._native.support.memory cimport Block, allocate_zeros, release, reserve
from mapkit._native.embedding.lru cimport Links, append, links_at, relink, unlink
from mapkit._native.embedding.row_math cimport (
    ADAM, Bags, Matrix, Mode, Rule, Update, combine_rows, copy_rows, read_bags, update_rows,
)
from mapkit._native.support.threads cimport run_in_chunks

cnp.import_array()

cdef enum:
    AHEAD = 16
    SLOTS_PER_ROW = 4
    BYTES_PER_CHUNK = 1 << 17  # of new rows

cdef uint64_t SCRAMBLE = 0x9E3779B97F4A7C15ULL
cdef cnp.dtype INT64 = cnp.dtype("int64"), COUNTER = cnp.dtype("uint16"), BOOL = cnp.dtype("bool")


cdef struct Read:  # what to make of a batch's rows
    char* out
    const char* defaults
    size_t default_step
    Bags bags  # without splits, the rows are copied


cdef struct Counted:  # an occurrence of a key that is not there, and how to undo its count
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
        data = new.table.data + row * new.table.stride
        memset(data, 0, new.table.stride)
        if new.deviation != 0:
            stream = stream_of(new.seed, stored_key(new.keys, row), new.keys.holds_words)
            fill_normal(stream, new.deviation, data, new.table.dim, new.table.is_double)


cdef bint are_distinct(const uint32_t* rows, size_t count, uint32_t* slots) noexcept nogil:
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
    """Where the rows are NO_ROW, or None if nowhere.

    The flags overwrite the rows: keys were admitted by now, so no allocation may fail.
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
    cdef readonly size_t dim, max_size
    cdef readonly int rule
    cdef bint is_double
    cdef double deviation
    cdef uint64_t seed
    cdef uint16_t min_count
    cdef Block counters
    cdef Sketch sketch
    cdef Links ends
    cdef readonly int64_t steps

    def __cinit__(
        self, key_bytes, cnp.dtype dtype not None, uint32_t dim, Rule rule, double deviation,
        uint64_t seed, uint16_t min_count, size_t max_size, uint32_t counters,
    ):
        if dtype not in (cnp.dtype("float32"), cnp.dtype("float64")) or not 0 <= <int>rule <= ADAM:
            raise ValueError("there is no such embedding")
        self.dtype, self.dim, self.rule, self.deviation = dtype, dim, rule, deviation
        self.seed, self.min_count, self.max_size = seed, min_count, max_size
        self.is_double, self.ends = dtype.itemsize == 8, Links(NO_ROW, NO_ROW)
        self.engine.row_bytes = self.dim * dtype.itemsize * (1 + <int>rule)
        self.engine.row_bytes += sizeof(Links) if max_size > 0 else 0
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
    def row_bytes(self):
        return self.engine.row_bytes

    def find(self, keys, defaults, shape):
        """The keys' rows, as an array of `shape`. `defaults` is one row, or one for each key."""
        return self.read_rows(keys, defaults, shape, False)[0]

    def read_rows(self, keys, cnp.ndarray defaults not None, tuple shape not None, bint admit):
        """As `find`, with a flag for each key that had no row, or None if all had one."""
        cdef KeyBatch batch
        keys = self.view(keys, &batch, admit)
        cdef bint is_shared = <size_t>cnp.PyArray_SIZE(defaults) == self.dim
        defaults = self.as_rows(defaults, 1 if is_shared else batch.count, 1)
        cdef cnp.ndarray found = self.as_rows(new_array(self.dtype, shape), batch.count, 1)
        cdef Read read
        read.out, read.defaults, read.bags.splits = data_of(found), data_of(defaults), NULL
        read.default_step = 0 if is_shared else self.dim * self.dtype.itemsize
        return found, self.read(&batch, &read, admit)

    def read_bags(self, keys, splits, weights, Mode mode, bint admit):
        """As `read_rows`, with the rows of each bag added up."""
        cdef KeyBatch batch
        cdef Read read
        keys = self.view(keys, &batch, admit)
        splits = read_bags(&read.bags, splits, weights, mode, batch.count, self.is_double)
        cdef cnp.ndarray found = new_array(self.dtype, (read.bags.count, self.dim))
        read.out = data_of(found)
        return found, self.read(&batch, &read, admit)

    cdef object read(self, const KeyBatch* batch, const Read* read, bint admit):
        cdef cnp.ndarray row_array = new_rows(batch.count)
        cdef uint32_t* rows = <uint32_t*>data_of(row_array)
        cdef Outcome outcome = DONE
        if not admit:
            prepare(&self.lock)
            with nogil:
                begin_read(&self.lock)
                self.locate(batch, rows)
                self.deliver(rows, batch.count, read)
                end_read(&self.lock)
            self.check_intact()
            return flag_absent(row_array)
        self.prepare_write()
        with nogil:
            outcome = self.begin_change()
            if outcome == DONE:
                outcome = self.admit(batch, rows, self.min_count > 1)
            if outcome == DONE:
                self.deliver(rows, batch.count, read)
                self.evict()
            end_write(&self.lock)
        check(outcome)
        return flag_absent(row_array)

    def insert(self, keys, cnp.ndarray weights not None, cnp.ndarray moments=None):
        """Set the keys' weights, and admit them whatever their counts."""
        cdef KeyBatch batch
        keys = self.view(keys, &batch, True)
        weights = self.as_rows(weights, batch.count, 1)
        if moments is not None:
            moments = self.as_rows(moments, batch.count, self.rule)
        cdef size_t width = self.dim * self.dtype.itemsize, more = width * self.rule, i
        cdef const char* source = data_of(weights)
        cdef const char* extra = NULL if moments is None else data_of(moments)
        cdef cnp.ndarray row_array = new_rows(batch.count)
        cdef uint32_t* rows = <uint32_t*>data_of(row_array)
        cdef char* row
        cdef Outcome outcome
        self.prepare_write()
        with nogil:
            outcome = self.begin_change()
            if outcome == DONE:
                outcome = self.admit(&batch, rows, False, False)
            if outcome == DONE:
                for i in range(batch.count):
                    row = self.engine.values.data + rows[i] * self.engine.row_bytes
                    memcpy(row, source + i * width, width)
                    if extra != NULL:
                        memcpy(row + width, extra + i * more, more)
                    elif self.min_count > 1:  # so that it is not late if it is evicted and returns
                        raise_to(self.sketch, self.stream_at(&batch, i), self.min_count)
                self.evict()
            end_write(&self.lock)
        check(outcome)

    def remove(self, keys):
        cdef KeyBatch batch
        keys = self.view(keys, &batch, False)
        cdef Outcome outcome
        cdef uint32_t row
        cdef size_t i
        self.prepare_write()
        with nogil:
            outcome = self.begin_change()
            if outcome == DONE:
                for i in range(batch.count):
                    find_block(&self.engine, &batch, i, 1, &row)
                    if row != NO_ROW:
                        self.drop(row)
                compact(&self.engine.keys, self.engine.size)
            end_write(&self.lock)
        check(outcome)

    def update(
        self, keys, cnp.ndarray gradients not None, double rate, double eps=0, double beta1=0,
        double beta2=0, double decay=0,
    ):
        """One step of the optimiser. Keys that are absent are skipped.

        Gives False, and does nothing, if a key that is there repeats.
        """
        cdef KeyBatch batch
        keys = self.view(keys, &batch, False)
        gradients = self.as_rows(gradients, batch.count, 1)
        cdef const char* source = data_of(gradients)
        cdef cnp.ndarray row_array = new_rows(batch.count)
        cdef uint32_t* rows = <uint32_t*>data_of(row_array)
        cdef cnp.ndarray slot_array = new_rows(SLOTS_PER_ROW * batch.count)
        cdef uint32_t* slots = <uint32_t*>data_of(slot_array)
        cdef bint is_sound = False
        cdef Update update = Update(<Rule>self.rule, rate, eps, beta1, beta2, 1 - rate * decay)
        cdef Outcome outcome
        self.prepare_write()
        with nogil:
            outcome = self.begin_change()
            if outcome == DONE:
                self.locate(&batch, rows)
                is_sound = are_distinct(rows, batch.count, slots)
            if is_sound:
                self.steps += 1
                if self.rule == ADAM:
                    update.rate *= sqrt(1 - pow(beta2, self.steps))
                    update.rate /= 1 - pow(beta1, self.steps)
                update_rows(self.table(), rows, batch.count, source, update)
            end_write(&self.lock)
        check(outcome)
        return is_sound

    def snapshot(self):
        """From one moment: the keys, the whole rows and the index as `export` lends them; the rows
        from the least recently used on; the counters; and the number of steps."""
        cdef cnp.npy_intp count = self.sketch.count, i
        cdef cnp.ndarray counters = allocate_array(COUNTER, 1, &count), order
        cdef int64_t steps
        cdef uint32_t row = NO_ROW
        begin_python_read(&self.lock)
        try:
            loan = lend(&self.shared, self)
            keys = self.view_keys(loan)
            rows = self.view_values(loan)
            index = self.view_index(loan)
            if count > 0:
                memcpy(data_of(counters), self.sketch.counters, count * sizeof(uint16_t))
            count, steps = self.engine.size if self.max_size else 0, self.steps
            order = allocate_array(INT64, 1, &count)
            for i in range(count):
                row = links_at(&self.engine, &self.ends, row).newer
                (<int64_t*>data_of(order))[i] = row
        finally:
            end_python_read(&self.lock)
        return keys, rows, index, order, counters, steps

    def resume(self, cnp.ndarray order not None, cnp.ndarray counters not None, int64_t steps):
        """Take the rest of a snapshot. Nobody else may have this object yet."""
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
            unlink(&self.engine, &self.ends, row)
            append(&self.engine, &self.ends, row)
        if self.sketch.count > 0:
            memcpy(self.sketch.counters, data_of(counters), self.sketch.count * sizeof(uint16_t))
        self.steps = steps

    cdef inline Matrix table(self) noexcept nogil:
        return Matrix(self.engine.values.data, self.engine.row_bytes, self.dim, self.is_double)

    cdef cnp.ndarray as_rows(self, cnp.ndarray array, size_t count, size_t parts):
        if not cnp.PyArray_EquivTypes(array.descr, self.dtype):
            raise TypeError("the rows do not have this embedding's dtype")
        if cnp.PyArray_SIZE(array) != <object>count * parts * self.dim:
            raise ValueError("there is not one row for each key")
        return dense(array)

    cdef void locate(self, const KeyBatch* batch, uint32_t* rows) noexcept nogil:
        cdef Lookup lookup = Lookup(&self.engine, batch, ROW, "", 0, <char*>rows)
        find_all(&lookup)

    cdef void deliver(self, const uint32_t* rows, size_t count, const Read* read) noexcept nogil:
        if read.bags.splits != NULL:
            combine_rows(self.table(), rows, read.bags, read.out)
        else:
            copy_rows(self.table(), rows, count, read.defaults, read.default_step, read.out)

    cdef Outcome admit(
        self, const KeyBatch* batch, uint32_t* rows, bint by_count, bint draws=True
    ) noexcept nogil:
        """Give each key's row or NO_ROW, fill the new rows, and note that all were used."""
        cdef Engine* engine = &self.engine
        cdef size_t old_size = engine.size, row, i
        cdef Outcome outcome
        outcome = self.add_frequent(batch, rows) if by_count else self.add_missing(batch, rows)
        if outcome != DONE:
            return outcome
        cdef NewRows new = NewRows(
            &engine.keys, self.table(), old_size, self.seed, self.deviation * draws
        )
        run_in_chunks(
            initialise, &new, engine.size - old_size, BYTES_PER_CHUNK // (engine.row_bytes + 1) + 1
        )
        if self.max_size == 0:
            return DONE
        for row in range(old_size, engine.size):
            append(engine, &self.ends, row)
        for i in range(batch.count):
            if i + AHEAD < batch.count:
                prefetch(links_at(engine, &self.ends, rows[i + AHEAD]))
            if rows[i] != NO_ROW:
                unlink(engine, &self.ends, rows[i])
                append(engine, &self.ends, rows[i])
        return DONE

    cdef Outcome add_missing(self, const KeyBatch* batch, uint32_t* rows) noexcept nogil:
        cdef size_t i
        self.locate(batch, rows)
        for i in range(batch.count):
            if rows[i] == NO_ROW:
                return add_keys(&self.engine, batch, rows)
        return DONE

    cdef Outcome add_frequent(self, const KeyBatch* batch, uint32_t* rows) noexcept nogil:
        """The whole batch is counted first, so all occurrences of a key fare alike."""
        cdef Block log = Block(NULL, 0)
        cdef Mark mark = mark_of(&self.engine)
        cdef size_t logged = 0, i
        cdef Outcome outcome = DONE
        cdef uint64_t stream
        cdef KeyBatch single
        self.locate(batch, rows)
        if not reserve(&log, batch.count * sizeof(Counted)):
            return OUT_OF_MEMORY
        cdef Counted* counted = <Counted*>log.data
        for i in range(batch.count):
            if rows[i] == NO_ROW:
                stream = self.stream_at(batch, i)
                counted[logged] = Counted(stream, i, raise_to(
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
            roll_back(&self.engine, mark)
        release(&log)
        return outcome

    cdef inline uint64_t stream_at(self, const KeyBatch* batch, size_t i) noexcept nogil:
        return stream_of(self.seed, key_at(batch, i), self.engine.keys.holds_words)

    cdef void evict(self) noexcept nogil:
        if 0 < self.max_size < self.engine.size:
            while self.engine.size > self.max_size:
                self.drop(self.ends.newer)
            compact(&self.engine.keys, self.engine.size)

    cdef void drop(self, uint32_t row) noexcept nogil:
        if self.max_size > 0:
            unlink(&self.engine, &self.ends, row)
        drop_row(&self.engine, row)
        if self.max_size > 0 and row < self.engine.size:
            relink(&self.engine, &self.ends, row)
