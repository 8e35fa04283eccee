"""The engine as a Python object: owns it, locks it, and checks the sizes of what goes in."""

import os

cimport cython
cimport numpy as cnp
from cpython.object cimport PyObject
from cpython.ref cimport Py_XDECREF, Py_XINCREF
from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memcmp, memcpy, memset

from mapkit._native.arrays cimport allocate_array, data_of, dense, new_array
from mapkit._native.engine cimport (
    DONE, OUT_OF_MEMORY, TOO_MANY_ENTRIES, Engine, Outcome, add_keys, find_values, release_engine,
    remove_keys, reserve_entries,
)
from mapkit._native.index cimport BLOCK, NO_ROW
from mapkit._native.keys cimport KeyBatch, Span, key_start, span_at
from mapkit._native.lock cimport Lock, begin_read, begin_write, end_read, end_write, prepare
from mapkit._native.machine cimport load_word
from mapkit._native.memory cimport Block, release, reserve
from mapkit._native.rows cimport exchange, scatter
from mapkit._native.strings cimport Strings

cnp.import_array()

cdef cnp.dtype BYTE = cnp.dtype("uint8")
cdef cnp.dtype ROW = cnp.dtype("uint32")
cdef uint64_t MULTIPLIER = 0xD6E8FEB86659FD93ULL  # the last step of each hash
cdef uint64_t multiplier = MULTIPLIER


def keep_hash_bits(bits):
    """Test hook: maps made from now on keep only this many bits of each hash, from 0 to 64."""
    global multiplier
    multiplier = (<object>MULTIPLIER << (64 - bits)) % (1 << 64)


cdef int check(Outcome outcome) except -1:
    if outcome == TOO_MANY_ENTRIES:
        raise MemoryError(f"a table holds fewer than {NO_ROW} entries")
    if outcome == OUT_OF_MEMORY:
        raise MemoryError
    return 0


@cython.final
cdef class HashMap:
    """Keys to rows of values. A call that fails changes nothing, and threads may share a map.

    Keys arrive as `Strings` if `key_bytes` is 0, and otherwise as an array that is read as runs of
    that many bytes. Each value is `row_length` items of `value_dtype`, which may be `object`.
    """

    cdef Engine engine
    cdef Lock lock
    cdef size_t key_bytes
    cdef size_t row_length
    cdef cnp.dtype value_dtype
    cdef bint holds_objects

    def __cinit__(self, size_t key_bytes, cnp.dtype value_dtype not None, uint32_t row_length):
        self.key_bytes = key_bytes
        self.row_length = row_length
        self.value_dtype = value_dtype
        self.holds_objects = value_dtype.type_num == cnp.NPY_OBJECT
        self.engine.row_bytes = self.row_length * value_dtype.itemsize
        self.engine.keys.holds_words = key_bytes in (1, 2, 4, 8)
        cdef bytes seeds = os.urandom(16)
        self.engine.index.buckets.seed = load_word(seeds)
        self.engine.keys.seed = load_word(<char*>seeds + 8)
        self.engine.index.buckets.multiplier = multiplier
        self.engine.keys.multiplier = multiplier
        check(reserve_entries(&self.engine, 0, 0))

    def __dealloc__(self):
        self.drop_references(self.engine.values.data, self.engine.size)
        release_engine(&self.engine)

    def __len__(self):
        begin_read(&self.lock)
        cdef size_t size = self.engine.size
        end_read(&self.lock)
        return size

    def find(self, keys, cnp.ndarray defaults not None, tuple shape not None):
        """The keys' values, as an array of `shape`. `defaults` is one row, or one for each key."""
        cdef KeyBatch batch
        keys = self.view(keys, &batch, False)
        cdef bint shared = <size_t>cnp.PyArray_SIZE(defaults) == self.row_length
        defaults = self.as_rows(defaults, 1 if shared else batch.count)
        cdef cnp.ndarray found = self.as_rows(new_array(self.value_dtype, shape), batch.count)
        cdef const char* fallback = data_of(defaults)
        cdef size_t step = 0 if shared else self.engine.row_bytes
        cdef char* out = data_of(found)
        begin_read(&self.lock)
        if batch.count < BLOCK:  # too quick to be worth losing the GIL to another thread
            find_values(&self.engine, &batch, fallback, step, out)
        else:
            with nogil:
                find_values(&self.engine, &batch, fallback, step, out)
        self.add_references(out, batch.count)
        end_read(&self.lock)
        return found

    def insert(self, keys, cnp.ndarray values not None, bint expect_new=False):
        """Set the keys' values, in order, and return their rows.

        With `expect_new`, room for all the keys is made at once.
        """
        cdef KeyBatch batch
        keys = self.view(keys, &batch, True)
        values = self.as_rows(values, batch.count)
        cdef cnp.npy_intp count = batch.count
        cdef cnp.ndarray row_array = allocate_array(ROW, 1, &count)
        cdef uint32_t* rows = <uint32_t*>data_of(row_array)
        cdef char* source = data_of(values)
        cdef Block references = self.room_for_references(batch.count)
        cdef Outcome outcome
        if self.holds_objects:
            source = <char*>memcpy(references.data, source, batch.count * self.engine.row_bytes)
            self.add_references(source, batch.count)
        prepare(&self.lock)
        with nogil:
            begin_write(&self.lock)
            outcome = self.write(&batch, source, rows, expect_new)
            end_write(&self.lock)
        self.drop_references(source, batch.count)
        release(&references)
        check(outcome)
        return row_array

    cdef Outcome write(
        self, const KeyBatch* batch, char* values, uint32_t* rows, bint expect_new
    ) noexcept nogil:
        cdef Engine* engine = &self.engine
        cdef size_t old_size = engine.size, width = engine.row_bytes
        cdef Outcome outcome = DONE
        if expect_new:
            outcome = reserve_entries(engine, old_size + batch.count, key_start(batch, batch.count))
        if outcome == DONE:
            outcome = add_keys(engine, batch, rows)
        if outcome != DONE:
            return outcome
        cdef char* new_rows = engine.values.data + old_size * width
        if self.holds_objects:
            memset(new_rows, 0, (engine.size - old_size) * width)
            exchange(engine.values.data, width, rows, batch.count, values)
        elif engine.size - old_size == batch.count:
            memcpy(new_rows, values, batch.count * width)
        else:
            scatter(engine.values.data, width, rows, batch.count, values)
        return DONE

    def remove(self, keys):
        cdef KeyBatch batch
        keys = self.view(keys, &batch, False)
        cdef Block references = self.room_for_references(batch.count)
        cdef size_t removed
        prepare(&self.lock)
        with nogil:
            begin_write(&self.lock)
            removed = remove_keys(&self.engine, &batch, references.data)
            end_write(&self.lock)
        self.drop_references(references.data, removed)
        release(&references)

    def export(self):
        """Copies of the keys, as `Strings` or rows of bytes, and of the values, as rows."""
        cdef Strings strings = Strings()
        cdef cnp.npy_intp[2] shape
        cdef cnp.ndarray values, fixed = None
        begin_read(&self.lock)
        try:
            shape[0] = self.engine.size
            if self.key_bytes > 0:
                shape[1] = self.key_bytes
                fixed = allocate_array(BYTE, 2, shape)
                self.copy_fixed_keys(data_of(fixed))
            else:
                self.copy_string_keys(strings)
            shape[1] = self.row_length
            values = allocate_array(self.value_dtype, 2, shape)
            memcpy(data_of(values), self.engine.values.data, shape[0] * self.engine.row_bytes)
            self.add_references(data_of(values), shape[0])
        finally:
            end_read(&self.lock)
        return (strings if fixed is None else fixed), values

    cdef void copy_fixed_keys(self, char* out) noexcept nogil:
        cdef size_t width = self.key_bytes, row
        cdef const char* key
        if width == 8:
            memcpy(out, self.engine.keys.rows.data, 8 * self.engine.size)
            return
        for row in range(self.engine.size):
            if self.engine.keys.holds_words:
                key = self.engine.keys.rows.data + 8 * row
            else:
                key = self.engine.keys.arena.data + span_at(&self.engine.keys, row).start
            memcpy(out + row * width, key, width)

    cdef int copy_string_keys(self, Strings strings) except -1:
        cdef const Span* span
        cdef size_t row
        if not strings.make_room(self.engine.size, self.engine.keys.arena_live):
            raise MemoryError
        for row in range(self.engine.size):
            span = span_at(&self.engine.keys, row)
            strings.append(self.engine.keys.arena.data + span.start, span.length)
        return 0

    def positions_of(self, key, keys):
        """Where the one `key` occurs in `keys`. The map's entries play no part."""
        cdef KeyBatch wanted, batch
        key = self.view(key, &wanted, False)
        keys = self.view(keys, &batch, False)
        cdef size_t length = key_start(&wanted, wanted.count), start, i
        if batch.offsets == NULL and length == 8 == batch.width:
            return [
                i for i in range(batch.count)
                if load_word(batch.data + 8 * i) == load_word(wanted.data)
            ]
        positions = []
        for i in range(batch.count):
            start = key_start(&batch, i)
            if key_start(&batch, i + 1) - start == length:
                if memcmp(batch.data + start, wanted.data, length) == 0:
                    positions.append(i)
        return positions

    cdef object view(self, keys, KeyBatch* batch, bint for_storing):
        """Point `batch` at the keys, and return the object that keeps their memory alive."""
        cdef Strings strings
        cdef cnp.ndarray array
        if keys is None:
            raise TypeError("keys are missing")
        if self.key_bytes == 0:
            strings = keys
            batch[0] = KeyBatch(strings.data.data, strings.offsets(), 0, strings.count)
            return strings
        if for_storing and not self.engine.keys.holds_words:
            # These are read twice, and another thread could change the caller's array in between.
            array = cnp.PyArray_NewCopy(<cnp.ndarray?>keys, cnp.NPY_CORDER)
        else:
            array = dense(keys)
        cdef size_t size = cnp.PyArray_NBYTES(array)
        if size % self.key_bytes:
            raise ValueError("the keys do not have this map's width")
        batch[0] = KeyBatch(data_of(array), NULL, self.key_bytes, size // self.key_bytes)
        return array

    cdef cnp.ndarray as_rows(self, cnp.ndarray values, size_t count):
        if not cnp.PyArray_EquivTypes(values.descr, self.value_dtype):
            raise TypeError("the values do not have this map's dtype")
        if <size_t>cnp.PyArray_SIZE(values) != count * self.row_length:
            raise ValueError("the values do not have one row for each key")
        return dense(values)

    cdef Block room_for_references(self, size_t rows) except *:
        """Holds the objects that a write displaces, to be dropped once the lock is released."""
        cdef Block block = Block(NULL, 0)
        if self.holds_objects and not reserve(&block, rows * self.engine.row_bytes):
            raise MemoryError
        return block

    cdef void add_references(self, char* rows, size_t count) noexcept:
        cdef size_t i
        if self.holds_objects:
            for i in range(count * self.row_length):
                Py_XINCREF((<PyObject**>rows)[i])

    cdef void drop_references(self, char* rows, size_t count) noexcept:
        cdef size_t i
        if self.holds_objects:
            for i in range(count * self.row_length):
                Py_XDECREF((<PyObject**>rows)[i])
