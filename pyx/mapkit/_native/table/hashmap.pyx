"""The hash map from keys to rows of values that every lookup table is built on."""

cimport cython
cimport numpy as cnp
from cpython.object cimport PyObject, PyTypeObject, traverseproc, visitproc
from cpython.ref cimport Py_XDECREF
from libc.stdint cimport uint32_t
from libc.string cimport memcpy, memset

from mapkit._native.support.arrays cimport allocate_array, data_of, dense, new_array, view_memory
from mapkit._native.table.engine cimport DONE, VALUE, Engine, Lookup, Outcome, add_keys, remove_keys
from mapkit._native.table.index cimport Preamble
from mapkit._native.table.inlining cimport can_inline, inline_values
from mapkit._native.table.keys cimport KeyBatch
from mapkit._native.table.keyset cimport KeySet, check, new_rows
from mapkit._native.support.lock cimport end_write
from mapkit._native.support.memory cimport Block, release, reserve
from mapkit._native.table.rows cimport exchange, scatter
from mapkit._native.table.sums cimport Sums, add_rows

cnp.import_array()


cdef extern from "Python.h":
    bint PyObject_IS_GC(PyObject* value)


@cython.final
cdef class HashMap(KeySet):
    """Each value is `row_length` items of `value_dtype`, which may be `object`."""

    cdef size_t row_length
    cdef cnp.dtype value_dtype
    cdef size_t changes_under_way  # writes in progress, counted under the GIL for `visit_values`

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

    def replaced_by(self, fresh):
        return fresh

    def seal(self):
        """Make the map read-only, which speeds lookups up. No other thread may have it yet."""
        if not (self.is_sealed or self.holds_objects or self.mapped_arrays is not None):
            with nogil:
                inline_values(&self.engine)
        self.is_sealed = True

    def find(self, keys, cnp.ndarray defaults not None, tuple shape not None):
        """The keys' values, as an array of `shape`. `defaults` is one row, or one for each key."""
        cdef KeyBatch batch
        keys = self.view(keys, &batch, False)
        cdef size_t step = self.step_of(defaults)
        defaults = self.as_rows(defaults, batch.count if step else 1)
        cdef cnp.ndarray found = self.as_rows(new_array(self.value_dtype, shape), batch.count)
        cdef char* out = data_of(found)
        cdef Lookup lookup = Lookup(&self.engine, &batch, VALUE, data_of(defaults), step, out)
        self.look_up(&lookup)
        return found

    def insert(self, keys, cnp.ndarray values not None):
        """Set the keys' values, in order."""
        cdef KeyBatch batch
        keys = self.view(keys, &batch, True)
        values = self.as_rows(values, batch.count)
        cdef cnp.ndarray row_array = new_rows(batch.count)
        cdef uint32_t* rows = <uint32_t*>data_of(row_array)
        cdef char* source = data_of(values)
        self.prepare_write()
        cdef Block references = self.room_for_references(batch.count)
        cdef Outcome outcome
        if self.holds_objects:
            source = <char*>memcpy(references.data, source, batch.count * self.engine.row_bytes)
            self.add_references(source, batch.count)
        self.changes_under_way += 1
        with nogil:
            outcome = self.begin_change()
            if outcome == DONE:
                outcome = self.write(&batch, source, rows)
            end_write(&self.lock)
        self.changes_under_way -= 1
        self.drop_references(source, batch.count)
        release(&references)
        check(outcome)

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
            memcpy(added, values, batch.count * width)
        else:
            scatter(engine.values.data, width, rows, batch.count, values)
        return DONE

    def reserve(self, *arguments):
        self.changes_under_way += 1
        try:
            KeySet.reserve(self, *arguments)
        finally:
            self.changes_under_way -= 1

    def accumulate(self, keys, cnp.ndarray deltas not None, cnp.ndarray initial not None):
        """Add `deltas`, one row or one for each key, in order. A new key starts from `initial`."""
        cdef KeyBatch batch
        keys = self.view(keys, &batch, True)
        kind = self.value_dtype.kind
        if kind not in "iufc":
            raise TypeError("only numbers add up")
        cdef size_t step = self.step_of(deltas), width = self.engine.row_bytes, old_size, row
        cdef size_t number_bytes = self.value_dtype.itemsize // (2 if kind == "c" else 1)
        cdef bint is_float = kind in "fc"
        deltas, initial = self.as_rows(deltas, batch.count if step else 1), self.as_rows(initial, 1)
        cdef cnp.ndarray row_array = new_rows(batch.count)
        cdef uint32_t* rows = <uint32_t*>data_of(row_array)
        cdef Sums sums = Sums(NULL, width, rows, batch.count, data_of(deltas), step)
        cdef const char* start = data_of(initial)
        cdef Outcome outcome
        self.prepare_write()
        with nogil:
            outcome = self.begin_change()
            old_size = self.engine.size
            if outcome == DONE:
                outcome = add_keys(&self.engine, &batch, rows)
            if outcome == DONE:
                sums.table = self.engine.values.data
                for row in range(old_size, self.engine.size):
                    memcpy(sums.table + row * width, start, width)
                add_rows(sums, is_float, number_bytes)
            end_write(&self.lock)
        check(outcome)

    def remove(self, keys):
        cdef KeyBatch batch
        keys = self.view(keys, &batch, False)
        self.prepare_write()
        cdef Block references = self.room_for_references(batch.count)
        cdef size_t removed = 0
        cdef Outcome outcome
        self.changes_under_way += 1
        with nogil:
            outcome = self.begin_change()
            if outcome == DONE:
                removed = remove_keys(&self.engine, &batch, references.data)
            end_write(&self.lock)
        self.changes_under_way -= 1
        self.drop_references(references.data, removed)
        release(&references)
        check(outcome)

    cdef cnp.ndarray view_values(self, owner):
        """A view of the values, or a copy if they are objects, since each needs a reference."""
        cdef cnp.npy_intp count = self.engine.size * self.row_length
        if not self.holds_objects:
            return view_memory(self.engine.values.data, self.value_dtype, count, owner)
        cdef cnp.ndarray values = allocate_array(self.value_dtype, 1, &count)
        memcpy(data_of(values), self.engine.values.data, count * sizeof(PyObject*))
        self.add_references(data_of(values), self.engine.size)
        return values

    cdef size_t step_of(self, cnp.ndarray values) noexcept:
        """The bytes from one key's row to the next: zero if a single row serves every key."""
        return 0 if <size_t>cnp.PyArray_SIZE(values) == self.row_length else self.engine.row_bytes

    cdef cnp.ndarray as_rows(self, cnp.ndarray values, size_t count):
        if not cnp.PyArray_EquivTypes(values.descr, self.value_dtype):
            raise TypeError("the values do not have this map's dtype")
        if <size_t>cnp.PyArray_SIZE(values) != count * self.row_length:
            raise ValueError("the values do not have one row for each key")
        return dense(values)

    cdef Block room_for_references(self, size_t rows) except *:
        """Allocate room for the objects that a write replaces, to drop them after unlocking."""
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
    """Show the garbage collector the maps and lists that are values: they may hold this table.

    A write moves the values without the GIL, so they are skipped while one is in progress. That is
    safe: it only keeps them alive for longer.
    """
    cdef int status = visit_attributes(table, visit, context)
    if not (<HashMap>table).holds_objects or (<HashMap>table).changes_under_way > 0:
        return status
    # Strings take no part in collection, so for a table of them the loop ends at once.
    cdef PyObject** values = <PyObject**>(<HashMap>table).engine.values.data
    cdef size_t count = (<HashMap>table).engine.size * (<HashMap>table).row_length, i = 0
    while status == 0 and i < count and values[i] != NULL and PyObject_IS_GC(values[i]):
        status = visit(values[i], context)
        i += 1
    return status


# Cython has no syntax for this slot.
cdef traverseproc visit_attributes = (<PyTypeObject*>HashMap).tp_traverse
(<PyTypeObject*>HashMap).tp_traverse = <traverseproc>visit_values
