"""The hash map from keys to rows of values that every lookup table is built on."""

cimport cython
cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from cpython.object cimport PyObject, PyTypeObject, traverseproc, visitproc
from cpython.ref cimport Py_XDECREF
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy, memset

from mapkit._native.support.arrays cimport (
    allocate_array, contiguous, data_of, new_array, view_memory,
)
from mapkit._native.support.bfloat16 cimport is_bfloat16
from mapkit._native.support.gil cimport GilToken
from mapkit._native.support.lock cimport (
    Lock, begin_many, begin_read, continue_in_python, end_many, end_python_read, end_write,
    has_no_writer,
)
from mapkit._native.support.memory cimport copy_memory, release, reserve
from mapkit._native.table.adding cimport add_keys
from mapkit._native.table.engine cimport (
    DONE, OUT_OF_MEMORY, VALUE, Engine, Lookup, Savepoint, find_all, remove_keys, roll_back,
    savepoint_of,
)
from mapkit._native.table.index cimport BLOCK, Preamble
from mapkit._native.table.keyset cimport check_outcome, flags_of, is_brief, new_rows
from mapkit._native.table.owners cimport Share
from mapkit._native.table.reductions cimport (
    ADD, ADD_ABOVE_LOWEST, MAXIMUM, MINIMUM, NO_SCRATCH, OVERFLOWED, REDUCED, Reduction, Verdict,
    reduce_rows,
)
from mapkit._native.table.rows cimport exchange, repeat, scatter
from mapkit._native.table.sealing cimport (
    begin_sealed, can_inline, fill_sealed, recover_values, seal,
)
from mapkit._native.table.tallying cimport is_worth_tallying, tally_keys
from mapkit._native.text.packing cimport append_strings
from mapkit._native.text.strings cimport Strings

from mapkit._base.violations import Violation

cnp.import_array()


cdef extern from "Python.h":
    bint PyObject_IS_GC(PyObject* value)


cdef enum:
    PIECE = 1 << 20  # entries that a fill adds between its checks for Ctrl-C

cdef cnp.dtype ADDRESS = cnp.dtype("uintp")
cdef dict OPERATORS = {
    b"add": ADD, b"add_above_lowest": ADD_ABOVE_LOWEST, b"min": MINIMUM, b"max": MAXIMUM
}


@cython.final
cdef class HashMap(KeySet):
    """Each value is `row_length` items of `value_dtype`, which may be `object`."""

    def __cinit__(self, key_bytes, cnp.dtype value_dtype not None, uint32_t row_length):
        self.row_length = row_length
        self.value_dtype = value_dtype
        self.holds_objects = value_dtype.type_num == cnp.NPY_OBJECT
        self.engine.row_bytes = self.row_length * value_dtype.itemsize

    def __dealloc__(self):
        self.drop_references(self.engine.values.data, self.engine.size)

    def map_saved(self, *arguments):
        if self.holds_objects:
            raise TypeError("objects cannot be mapped")
        KeySet.map_saved(self, *arguments)
        cdef const Preamble* saved = <const Preamble*>(self.engine.index.buckets.first - 1)
        self.engine.has_inline_values = saved.has_inline_values != 0 and can_inline(&self.engine)
        self.engine.lowest_value = saved.lowest_value

    def replace_entries(self, HashMap fresh not None):
        """Swap entries with `fresh`, a map of the same types that no other thread can reach.

        This object is kept, and not replaced, since compiled calls use it without a reference.
        """
        KeySet.require_writable(self)
        KeySet.require_writable(fresh)
        if fresh is self or (fresh.key_bytes, fresh.value_dtype, fresh.row_length) != (
            self.key_bytes, self.value_dtype, self.row_length
        ):
            raise TypeError("the maps are not two of one kind")
        cdef (Lock*)[2] locks = [&self.lock, &fresh.lock]  # the GC may visit either
        cdef GilToken token = begin_many(locks, 2, True, True)
        self.engine, fresh.engine = fresh.engine, self.engine
        self.shared, fresh.shared = fresh.shared, self.shared
        end_many(locks, 2, True, token)

    def seal(self):
        """Make the map read-only, and so faster and smaller. No thread may share it yet."""
        cdef GilToken token
        if not self.is_sealed and self.source is None:
            token = self.begin_change(self.engine.size < BLOCK)
            seal(&self.engine, self.holds_objects)
            end_write(&self.lock, token)
        self.is_sealed = True

    def fill_and_seal(self, keys, cnp.ndarray values not None):
        """As `insert` and `seal` on an empty map, but faster.

        The keys must be distinct words (see keys.pyx), and the values numbers. Otherwise this
        returns False, and the map must be thrown away.
        """
        if self.holds_objects or not self.engine.keys.holds_words or self.engine.size > 0:
            return False
        cdef KeyBatch batch
        keys = self.view(keys, &batch, True)
        values = self.as_rows(values, batch.count)
        cdef const char* source = data_of(values)
        cdef GilToken token = self.begin_change(batch.count < BLOCK)
        cdef Outcome outcome = begin_sealed(&self.engine, source, batch.count)
        end_write(&self.lock, token)
        cdef bint is_sound = outcome == DONE
        try:
            while is_sound and self.engine.size < batch.count:
                PyErr_CheckSignals()
                token = self.begin_change(batch.count < BLOCK)
                is_sound = fill_sealed(
                    &self.engine, &batch, source, min(self.engine.size + PIECE, batch.count)
                )
                end_write(&self.lock, token)
        finally:
            self.is_sealed = True
        check_outcome(outcome)
        return is_sound

    def find(self, keys, cnp.ndarray defaults not None, tuple shape not None, present=None):
        """The keys' values, as an array of `shape`. `defaults` is one row, or one for each key."""
        cdef KeyBatch batch
        keys = self.view(keys, &batch, False)
        cdef size_t step = self.stride_of(defaults)
        defaults = self.as_rows(defaults, batch.count if step else 1)
        cdef cnp.ndarray found = self.as_rows(new_array(self.value_dtype, shape), batch.count)
        cdef char* flags = flags_of(present, batch.count)
        cdef Lookup lookup = Lookup(
            &self.engine, &batch, VALUE, data_of(defaults), step, data_of(found), flags
        )
        self.look_up(&lookup)
        return found

    def find_packed(self, keys, cnp.ndarray defaults not None, present):
        """As `find` for string values, but return them packed in a `Strings`, not as objects."""
        if not self.holds_objects:
            raise TypeError("the values are not strings")
        cdef KeyBatch batch
        keys = self.view(keys, &batch, False)
        cdef size_t step = self.stride_of(defaults), count = batch.count * self.row_length
        defaults = self.as_rows(defaults, batch.count if step else 1).copy()
        cdef cnp.ndarray addresses = new_array(ADDRESS, (count,))
        cdef char* flags = flags_of(present, batch.count)
        cdef Lookup lookup = Lookup(
            &self.engine, &batch, VALUE, data_of(defaults), step, data_of(addresses), flags
        )
        cdef Strings packed = Strings()
        cdef GilToken token = begin_read(&self.lock, is_brief(&self.engine, &batch))
        find_all(&lookup)
        continue_in_python(&self.lock, token)
        try:
            if append_strings(packed, <PyObject**>lookup.out, count) < count:
                raise TypeError("the values are not strings")
        finally:
            end_python_read(&self.lock)
        return packed

    def insert(self, keys, cnp.ndarray values not None):
        """Set the keys' values, in order."""
        cdef KeyBatch batch
        keys = self.view_for_adding(keys, &batch)
        self.insert_batch(&batch, values)

    cdef int insert_batch(self, const KeyBatch* batch, cnp.ndarray values) except -1:
        values = self.as_rows(values, batch.count)
        cdef cnp.ndarray row_array = new_rows(batch.count)
        cdef uint32_t* rows = <uint32_t*>data_of(row_array)
        cdef char* source = data_of(values)
        cdef Block references = self.room_for_references(batch.count)
        cdef GilToken token
        cdef Outcome outcome
        if self.holds_objects:
            source = <char*>memcpy(references.data, source, batch.count * self.engine.row_bytes)
            self.add_references(source, batch.count)
        try:
            token = self.begin_change(is_brief(&self.engine, batch))
            outcome = self.write(batch, source, rows)
            end_write(&self.lock, token)
            return check_outcome(outcome)
        finally:
            if self.holds_objects:
                self.drop_references(source, batch.count)
                release(&references)

    cdef Outcome write(self, const KeyBatch* batch, char* values, uint32_t* rows) noexcept nogil:
        cdef Engine* engine = &self.engine
        cdef size_t old_size = engine.size, width = engine.row_bytes
        cdef Outcome outcome = add_keys(engine, batch, rows)
        if outcome != DONE:
            return outcome
        cdef char* added = engine.values.data + old_size * width
        if self.holds_objects:
            memset(added, 0, (engine.size - old_size) * width)
            exchange(engine.values.data, width, rows, batch.count, values)
        elif engine.size - old_size == batch.count:
            copy_memory(added, values, batch.count * width)
        else:
            scatter(engine.values.data, width, engine.size, rows, batch.count, values)
        return DONE

    def accumulate(
        self, keys, cnp.ndarray deltas not None, cnp.ndarray initial not None, bytes op=b"add"
    ):
        """Add `deltas`, one row or one for each key, in order. A new key starts from `initial`.

        With the `op` min or max, a row keeps the lesser or the greater numbers instead. With
        add_above_lowest, a sum that is a signed integer's lowest value is an overflow too. An
        overflow raises a Violation, and changes nothing.
        """
        cdef KeyBatch batch
        keys = self.view_for_adding(keys, &batch)
        self.accumulate_batch(&batch, deltas, initial, OPERATORS[op])

    cdef int accumulate_batch(
        self, const KeyBatch* batch, cnp.ndarray deltas, cnp.ndarray initial, Operator op
    ) except -1:
        cdef char kind = self.value_dtype.kind
        cdef bint adds = op == ADD or op == ADD_ABOVE_LOWEST
        if not (kind in b"iuf" or is_bfloat16(self.value_dtype) or (kind == b"c" and adds)):
            raise TypeError("only numbers add up, and only real ones have an order")
        cdef size_t step = self.stride_of(deltas), row_bytes = self.engine.row_bytes
        cdef size_t number_bytes = self.value_dtype.itemsize // (2 if kind == b"c" else 1)
        deltas, initial = self.as_rows(deltas, batch.count if step else 1), self.as_rows(initial, 1)
        cdef const char* start = data_of(initial)
        cdef GilToken token
        cdef bint is_tallied
        if op == ADD and step == 0 and is_worth_tallying(&self.engine, batch, kind, number_bytes):
            token = self.begin_change(False)
            is_tallied = tally_keys(&self.engine, batch, data_of(deltas), start, kind == b"i")
            end_write(&self.lock, token)
            if is_tallied:  # otherwise the general path below finds the overflow or lack of memory
                return 0
        cdef cnp.ndarray row_array = new_rows(batch.count)
        cdef uint32_t* rows = <uint32_t*>data_of(row_array)
        cdef uint64_t[2] operands = [0, 0]
        cdef Reduction job = Reduction(
            op, NULL, 0, row_bytes // number_bytes, Share(rows, NULL, batch.count), data_of(deltas),
            step, &operands[0], kind, number_bytes, NULL, False,
        )
        cdef Verdict verdict = NO_SCRATCH
        token = self.begin_change(is_brief(&self.engine, batch))
        cdef Savepoint savepoint = savepoint_of(&self.engine)
        cdef Outcome outcome = add_keys(&self.engine, batch, rows)
        if outcome == DONE:
            job.size = self.engine.size
            if job.size == 0 or reserve(&self.engine.values, (job.size * row_bytes + 3) // 4 * 4):
                job.table = self.engine.values.data
                repeat(
                    job.table + savepoint.size * row_bytes, row_bytes, job.size - savepoint.size,
                    start,
                )
                verdict = reduce_rows(job)
            if verdict != REDUCED:
                roll_back(&self.engine, savepoint)
                outcome = OUT_OF_MEMORY
        end_write(&self.lock, token)
        if verdict == OVERFLOWED and kind == b"u":
            raise Violation("sum_in_range", operands[0], operands[1])
        if verdict == OVERFLOWED:
            raise Violation("sum_in_range", <int64_t>operands[0], <int64_t>operands[1])
        return check_outcome(outcome)

    def remove(self, keys):
        cdef KeyBatch batch
        keys = self.view(keys, &batch, False)
        self.remove_batch(&batch)

    cdef int remove_batch(self, const KeyBatch* batch) except -1:
        cdef Block references = self.room_for_references(batch.count)
        cdef size_t removed
        cdef GilToken token
        try:
            token = self.begin_change(is_brief(&self.engine, batch))
            removed = remove_keys(&self.engine, batch, references.data)
            end_write(&self.lock, token)
            self.drop_references(references.data, removed)
            return 0
        finally:
            release(&references)

    cdef cnp.ndarray view_values(self, owner):
        """A view of the values; or a copy if they are in the index, or are objects."""
        cdef cnp.npy_intp count = self.engine.size * self.row_length
        if not (self.holds_objects or self.engine.lacks_values):
            return view_memory(self.engine.values.data, self.value_dtype, count, owner)
        cdef cnp.ndarray values = allocate_array(self.value_dtype, 1, &count)
        if self.engine.lacks_values:
            recover_values(&self.engine, data_of(values))
        else:
            memcpy(data_of(values), self.engine.values.data, count * sizeof(PyObject*))
            self.add_references(data_of(values), self.engine.size)
        return values

    cdef size_t stride_of(self, cnp.ndarray values) noexcept:
        """The bytes from one key's row to the next: zero if a single row serves every key."""
        return 0 if <size_t>cnp.PyArray_SIZE(values) == self.row_length else self.engine.row_bytes

    cdef cnp.ndarray as_rows(self, cnp.ndarray values, size_t count):
        if values.descr is not self.value_dtype and values.descr != self.value_dtype:
            raise TypeError("the values do not have this map's dtype")
        if <size_t>cnp.PyArray_SIZE(values) != count * self.row_length:
            raise ValueError("the values do not have one row for each key")
        return contiguous(values)

    cdef Block room_for_references(self, size_t rows) except *:
        """Allocate room for the objects that a write replaces, to release after unlocking."""
        cdef Block block = Block(NULL, 0)
        if self.holds_objects and not reserve(&block, rows * self.engine.row_bytes):
            raise MemoryError
        return block

    cdef void drop_references(self, char* rows, size_t count) noexcept:
        cdef size_t i
        if self.holds_objects:
            for i in range(count * self.row_length):
                Py_XDECREF((<PyObject**>rows)[i])


cdef int visit_values(PyObject* table, visitproc visit, void* context) noexcept:
    """Report values that are maps or lists to the garbage collector: they may refer to this table.

    A write moves the values without the GIL, so they are skipped while one is in progress. That is
    safe: it only keeps them alive for longer.
    """
    cdef int status = visit_attributes(table, visit, context)
    if not (<HashMap>table).holds_objects or not has_no_writer(&(<HashMap>table).lock):
        return status
    # The garbage collector does not track strings, so for a table of strings the loop ends at once.
    cdef PyObject** values = <PyObject**>(<HashMap>table).engine.values.data
    cdef size_t count = (<HashMap>table).engine.size * (<HashMap>table).row_length, i = 0
    while status == 0 and i < count and values[i] != NULL and PyObject_IS_GC(values[i]):
        status = visit(values[i], context)
        i += 1
    return status


# Cython has no syntax for this slot.
cdef traverseproc visit_attributes = (<PyTypeObject*>HashMap).tp_traverse
(<PyTypeObject*>HashMap).tp_traverse = <traverseproc>visit_values
