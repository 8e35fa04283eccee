"""The engine as a Python object: owns it, locks it, and moves keys in and out."""

import os

cimport numpy as cnp
from cpython.object cimport PyObject
from cpython.ref cimport Py_XINCREF
from libc.stdint cimport uint64_t

from mapkit._native.support.arrays cimport (
    allocate_array, contiguous, data_of, new_array, require_int64, view_memory,
)
from mapkit._native.table.adding cimport LARGE_BATCH, Sink, add_into
from mapkit._native.table.engine cimport (
    NOTHING, NUMBER, OUT_OF_MEMORY, TOO_MANY_ENTRIES, VALUE, append_keys, find_all, release_engine,
    reserve_entries,
)
from mapkit._native.table.index cimport NO_ROW, Bucket, Buckets, Preamble
from mapkit._native.table.keys cimport Key, stored_key
from mapkit._native.table.sealing cimport recover_keys
from mapkit._native.table.copy_on_write cimport abandon_memory, share_memory, unshare_memory
from mapkit._native.support.lock cimport (
    begin_python_read, begin_read, begin_write, continue_in_python, end_python_read, end_read,
    end_write,
)
from mapkit._native.support.machine cimport copy_bytes, load_word
from mapkit._native.support.memory cimport Block
from mapkit._native.text.strings cimport Strings, concatenate, with_room

from mapkit._base.violations import Violation
from mapkit.errors import DataLossError, FailedPreconditionError

cnp.import_array()

INDEX_LAYOUT = 1  # the version of the buckets and hashes; a saved index of another is not used

cdef cnp.dtype BYTE = cnp.dtype("uint8"), UINT32 = cnp.dtype("uint32")
cdef cnp.dtype BOOL = cnp.dtype("bool"), INT64 = cnp.dtype("int64")
cdef uint64_t MULTIPLIER = 0xD6E8FEB86659FD93ULL  # the last step of each hash
cdef uint64_t multiplier = MULTIPLIER


def keep_hash_bits(bits):
    """Test hook: maps made from now on keep only this many bits of each hash, from 0 to 64."""
    global multiplier
    multiplier = (<object>MULTIPLIER << (64 - bits)) % (1 << 64)


cdef int check_outcome(Outcome outcome) except -1:
    if outcome == TOO_MANY_ENTRIES:
        raise MemoryError(f"a table holds fewer than {NO_ROW} entries")
    if outcome == OUT_OF_MEMORY:
        raise MemoryError
    return 0


cdef cnp.ndarray new_rows(size_t count):
    cdef cnp.npy_intp length = count
    return allocate_array(UINT32, 1, &length)


cdef char* flags_of(cnp.ndarray flags, size_t count) except? NULL:
    """The buffer in which a lookup marks the keys that it found, or NULL if `flags` is None."""
    if flags is None:
        return NULL
    if flags.descr != BOOL or not cnp.PyArray_ISCARRAY(flags) or <size_t>flags.size != count:
        raise ValueError("the flags are not one bool for each key")
    return data_of(flags)


cdef class KeySet:
    """Keys, each with a row number. A call that fails changes nothing, and threads may share a set.

    Keys arrive as `Strings` if `key_bytes` is 0, and otherwise as an array that is read as runs of
    that many bytes.
    """

    def __cinit__(self, size_t key_bytes, *_):
        self.key_bytes = key_bytes
        self.engine.keys.holds_words = key_bytes in (1, 2, 4, 8)
        cdef bytes seeds = os.urandom(16)
        self.engine.index.buckets.seed = load_word(seeds)
        self.engine.keys.seed = load_word(<char*>seeds + 8)
        self.engine.index.buckets.multiplier = multiplier
        self.engine.keys.multiplier = multiplier
        check_outcome(reserve_entries(&self.engine, 0, 0))

    def __dealloc__(self):
        abandon_memory(&self.shared, &self.engine)

    def __len__(self):
        cdef GilToken token = begin_read(&self.lock, True)
        cdef size_t size = self.engine.size
        end_read(&self.lock, token)
        return size

    @property
    def nbytes(self):
        """The bytes of memory that are allocated or mapped."""
        cdef const Engine* engine = &self.engine
        mapped = sum([each.nbytes for each in self.mapped_arrays or () if each is not None])
        return mapped + (
            engine.index.block.capacity + engine.keys.rows.capacity + engine.keys.arena.capacity
            + engine.values.capacity
        )

    @property
    def has_keys_by_row(self):
        """Whether `keys_at` works."""
        return not self.engine.lacks_keys

    def contains(self, keys):
        cdef KeyBatch batch
        keys = self.view(keys, &batch, False)
        cdef cnp.ndarray found = new_array(BOOL, (batch.count,))
        cdef Lookup lookup = Lookup(&self.engine, &batch, NOTHING, "", 0, NULL, data_of(found))
        self.look_up(&lookup)
        return found

    def find_rows(self, keys, cnp.ndarray defaults not None, cnp.ndarray present=None):
        """The keys' rows, as int64. `defaults` is one int64, or one for each key."""
        cdef KeyBatch batch
        keys = self.view(keys, &batch, False)
        defaults = require_int64(defaults.reshape(-1), 1)
        cdef size_t given = cnp.PyArray_SIZE(defaults)
        if given != 1 and given != batch.count:
            raise ValueError("the defaults are not one for each key")
        if self.engine.has_inline_values:
            raise TypeError("the index holds values, and no rows")
        cdef cnp.ndarray found = new_array(INT64, (batch.count,))
        cdef Lookup lookup = Lookup(
            &self.engine, &batch, NUMBER, data_of(defaults), 0 if given == 1 else 8, data_of(found),
            flags_of(present, batch.count),
        )
        self.look_up(&lookup)
        return found

    def add(self, keys):
        """Add the keys that are new, and give each key's row, as int64."""
        cdef KeyBatch batch
        keys = self.view_for_adding(keys, &batch)
        cdef cnp.ndarray ids = new_array(INT64, (batch.count,))
        self.add_batch(&batch, <int64_t*>data_of(ids))
        return ids

    cdef int add_batch(self, const KeyBatch* batch, int64_t* ids) except -1:
        if self.engine.row_bytes > 0:
            raise TypeError("these keys need values")
        cdef GilToken token = self.begin_change(is_brief(&self.engine, batch))
        cdef Outcome outcome = add_into(&self.engine, batch, Sink(widen_rows, ids, <size_t>-1))
        end_write(&self.lock, token)
        return check_outcome(outcome)

    def append(self, keys):
        """Give every key the next row, even a key that is present. Returns the first new row."""
        cdef KeyBatch batch
        keys = self.view(keys, &batch, True)
        if self.engine.row_bytes > 0:
            raise TypeError("these keys need values")
        cdef GilToken token = self.begin_change(is_brief(&self.engine, &batch))
        cdef size_t first = self.engine.size
        cdef Outcome outcome = append_keys(&self.engine, &batch, &self.repeats)
        end_write(&self.lock, token)
        check_outcome(outcome)
        return first

    def reserve(self, size_t entries, size_t more_key_bytes=0):
        """Make room for `entries` in all."""
        cdef GilToken token = self.begin_change(entries < BLOCK)
        cdef Outcome outcome = reserve_entries(&self.engine, entries, more_key_bytes)
        end_write(&self.lock, token)
        check_outcome(outcome)

    def keys_at(self, cnp.ndarray ids not None):
        """Copies of the keys of these int64 rows, as `Strings` or rows of bytes."""
        ids = require_int64(ids, 1)
        cdef size_t count = cnp.PyArray_SIZE(ids), size, i
        cdef cnp.ndarray rows = new_rows(count)
        cdef int64_t row = 0
        if self.engine.lacks_keys:
            raise TypeError("a sealed table finds no key by its row")
        begin_python_read(&self.lock)
        try:
            size = self.engine.size
            for i in range(count):
                row = (<const int64_t*>data_of(ids))[i]
                if <size_t>row >= size:
                    break
                (<uint32_t*>data_of(rows))[i] = row
            else:
                keys = self.copy_keys(<uint32_t*>data_of(rows), count)
        finally:
            end_python_read(&self.lock)
        if count > 0 and <size_t>row >= size:
            raise Violation("id_in_range", row, size)
        self.check_intact()
        return keys

    def export(self, bint lent=False):
        """Return the keys, the values in one flat array, and the index, all consistent.

        By default they are copies and the index is None. With `lent`, they may be read-only views.
        """
        cdef cnp.ndarray values
        index = None
        begin_python_read(&self.lock)
        try:
            owner = share_memory(&self.shared, self)
            keys = self.view_keys(owner) if lent else self.copy_keys(NULL, self.engine.size)
            values = self.view_values(owner)
            if lent:
                index = self.view_index(owner)
            elif not cnp.PyArray_ISWRITEABLE(values):
                values = cnp.PyArray_NewCopy(values, cnp.NPY_CORDER)
            del owner
        finally:
            end_python_read(&self.lock)
        self.check_intact()
        return keys, values, index

    def map_saved(
        self, source, cnp.ndarray index not None, cnp.ndarray keys not None, cnp.ndarray offsets,
        cnp.ndarray values,
    ):
        """Make this empty set read exported arrays in place. Their contents are not trusted."""
        cdef Engine* engine = &self.engine
        index, keys = contiguous(index), contiguous(keys)
        cdef size_t key_bytes = cnp.PyArray_NBYTES(keys), index_bytes = cnp.PyArray_NBYTES(index)
        cdef KeyBatch saved = KeyBatch(data_of(keys), NULL, self.key_bytes, 0)
        if self.key_bytes == 0:
            offsets = require_int64(<cnp.ndarray?>offsets, 1)
            saved.offsets, saved.count = <int64_t*>data_of(offsets), cnp.PyArray_SIZE(offsets) - 1
        else:
            saved.count = key_bytes // self.key_bytes
        values = contiguous(values if values is not None else new_array(BYTE, (0,)))
        if (
            engine.size > 0
            or saved.count >= NO_ROW
            or <size_t>cnp.PyArray_NBYTES(values) != saved.count * <object>engine.row_bytes
            or index_bytes < 2 * sizeof(Bucket)
            or index_bytes % sizeof(Bucket)
            or <size_t>data_of(index) % 8
        ):
            raise ValueError("the keys, the values and the index do not fit each other")
        cdef const Preamble* first = <const Preamble*>data_of(index)
        release_engine(engine)
        engine.index.buckets = Buckets(
            <Bucket*>first + 1, index_bytes // sizeof(Bucket) - 1, first.seed, first.multiplier
        )
        engine.keys.seed, engine.keys.multiplier = first.key_seed, first.multiplier
        engine.keys.saved, engine.keys.arena_used = saved, key_bytes
        engine.keys.arena_live = key_bytes
        engine.values, engine.size = Block(data_of(values), 0), saved.count
        self.mapped_arrays = index, keys, offsets, values
        self.freeze(source)

    def freeze(self, source):
        """Refuse every change from now on, because the entries came from mapped file `source`."""
        self.source = source

    cdef object view(self, keys, KeyBatch* batch, bint for_storing):
        """Point `batch` at the keys, and return the object that keeps their memory alive.

        Storing reads a key twice unless it is a word. So with `for_storing`, such keys are copied
        if another thread could change them.
        """
        cdef Strings strings
        cdef cnp.ndarray array
        if keys is None:
            raise TypeError("keys are missing")
        if self.key_bytes == 0:
            strings = keys
            if for_storing and strings.lender is not None:
                strings = concatenate([strings])
            batch[0] = KeyBatch(strings.data.data, strings.offsets(), 0, strings.count)
            return strings
        if for_storing and not self.engine.keys.holds_words:
            array = cnp.PyArray_NewCopy(<cnp.ndarray?>keys, cnp.NPY_CORDER)
        else:
            array = contiguous(keys)
        cdef size_t size = cnp.PyArray_NBYTES(array)
        if size % self.key_bytes:
            raise ValueError("the keys do not have this map's width")
        batch[0] = KeyBatch(data_of(array), NULL, self.key_bytes, size // self.key_bytes)
        return array

    cdef object view_for_adding(self, keys, KeyBatch* batch):
        """As `view`, for `add_into`, which makes its own copy of a large batch's new keys."""
        keys = self.view(keys, batch, False)
        is_safe = self.engine.keys.holds_words or batch.count >= LARGE_BATCH
        return keys if is_safe else self.view(keys, batch, True)

    cpdef require_writable(self):
        if self.source is not None:
            raise FailedPreconditionError(
                f"{self.source} was loaded with mmap=True, which is read-only; "
                "load it without, or change a copy"
            )
        if self.is_sealed:
            raise TypeError("the entries are sealed")

    cdef GilToken begin_change(self, bint is_brief) except? NULL:
        """Begin a write, as `begin_write` does, and stop sharing memory."""
        # Tested here, since the call would slow a one-key write.
        if self.source is not None or self.is_sealed:
            KeySet.require_writable(self)
        cdef GilToken token = begin_write(&self.lock, is_brief)
        if self.shared == NULL or unshare_memory(&self.shared, &self.engine):
            return token
        end_write(&self.lock, token)
        raise MemoryError

    cdef int look_up(self, Lookup* lookup) except -1:
        cdef GilToken token = begin_read(&self.lock, is_brief(&self.engine, lookup.batch))
        find_all(lookup)
        # References are taken before a writer can drop the objects that were found.
        if not self.holds_objects or lookup.answer != VALUE:
            end_read(&self.lock, token)
        elif token == NULL:
            self.add_references(lookup.out, lookup.batch.count)
            end_read(&self.lock, token)
        else:
            continue_in_python(&self.lock, token)
            self.add_references(lookup.out, lookup.batch.count)
            end_python_read(&self.lock)
        return self.check_intact()

    cdef void add_references(self, char* rows, size_t count) noexcept:
        cdef size_t i
        if self.holds_objects:
            for i in range(count * self.engine.row_bytes // sizeof(PyObject*)):
                Py_XINCREF((<PyObject**>rows)[i])

    cdef int check_intact(self) except -1:
        if self.engine.keys.is_damaged:
            raise DataLossError(f"{self.source} is damaged: a row or an offset is out of bounds")
        return 0

    cdef object copy_keys(self, const uint32_t* rows, size_t count):
        """The keys of these rows, or of the first `count`. Call with the read lock."""
        cdef size_t width = self.key_bytes, i
        cdef cnp.npy_intp[2] shape = [count, width]
        cdef cnp.ndarray fixed
        cdef Strings strings
        cdef Key key
        if width > 0:
            fixed = allocate_array(BYTE, 2, shape)
            if self.engine.lacks_keys:
                recover_keys(&self.engine, width, data_of(fixed))
                return fixed
            for i in range(count):
                key = stored_key(&self.engine.keys, i if rows == NULL else rows[i])
                copy_bytes(data_of(fixed) + i * width, key.start, width)
            return fixed
        strings = Strings.__new__(Strings)  # not GC-tracked, so this starts no collection
        if not strings.make_room(count, self.engine.keys.arena_live if rows == NULL else 0):
            raise MemoryError
        for i in range(count):
            key = stored_key(&self.engine.keys, i if rows == NULL else rows[i])
            if self.engine.keys.is_damaged:
                break
            if not strings.append(key.start, key.length):
                raise MemoryError
        return strings

    cdef object view_keys(self, owner):
        """All the keys: a view if they are contiguous in memory, or else a copy."""
        cdef const Engine* engine = &self.engine
        cdef const char* first = engine.keys.arena.data
        cdef size_t size = engine.size, row
        cdef Strings strings
        cdef Key key
        if self.key_bytes == 8 and size > 0 and not engine.lacks_keys:
            first = stored_key(&engine.keys, 0).start
            return view_memory(first, INT64, size, owner)
        if self.key_bytes > 0 or first == NULL:
            return self.copy_keys(NULL, size)
        strings = with_room(size, 0)
        for row in range(size):
            key = stored_key(&engine.keys, row)
            if key.start != first + strings.offsets()[row]:
                return self.copy_keys(NULL, size)
            strings.offsets()[row + 1] = strings.offsets()[row] + key.length
        strings.borrow(first, size, owner)
        return strings

    cdef cnp.ndarray view_index(self, owner):
        cdef const Engine* engine = &self.engine
        cdef const Buckets* buckets = &engine.index.buckets
        cdef Preamble* first = <Preamble*>(buckets.first - 1)
        if self.mapped_arrays is None:
            first[0] = Preamble(
                buckets.seed, engine.keys.seed, buckets.multiplier, engine.has_inline_values,
                engine.lowest_value,
            )
        return view_memory(first, BYTE, (buckets.count + 1) * sizeof(Bucket), owner)

    cdef cnp.ndarray view_values(self, owner):
        cdef const Engine* engine = &self.engine
        return view_memory(engine.values.data, BYTE, engine.size * engine.row_bytes, owner)


cdef void widen_rows(
    void* ids, size_t _lane, size_t start, size_t count, const uint32_t* rows
) noexcept nogil:
    cdef size_t i
    for i in range(count):
        (<int64_t*>ids)[start + i] = rows[i]
