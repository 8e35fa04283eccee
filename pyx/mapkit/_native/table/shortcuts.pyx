"""The compiled base of the table classes, which takes common calls from argument to result.

A shortcut applies only to a call that is sure to pass its op's checks: the keys are plain (see
plain_keys.pxd), and any values have the table's dtype and just the right shape. For any other call
it changes nothing and says so, and the class goes through the converter and the op. So the errors
about arguments all come from the spec.
"""

cimport cython
cimport numpy as cnp
from cpython.object cimport PyObject
from cpython.ref cimport Py_INCREF, Py_XDECREF
from libc.stdint cimport int64_t, uint32_t, uint64_t

from mapkit._native.convert cimport convert_common
from mapkit._native.support.arrays cimport MOST_DIMENSIONS, allocate_array, data_of, dense
from mapkit._native.support.bfloat16 cimport is_bfloat16
from mapkit._native.support.lock cimport has_no_writer
from mapkit._native.support.machine cimport copy_bytes, load_short, load_word
from mapkit._native.support.objects cimport is_bytes
from mapkit._native.table.engine cimport NOTHING, NUMBER, VALUE, Engine, Lookup, find_one
from mapkit._native.table.handle cimport TableHandle
from mapkit._native.table.hashmap cimport HashMap
from mapkit._native.table.index cimport NO_ROW
from mapkit._native.table.keys cimport Key, key_at
from mapkit._native.table.keyset cimport KeySet, is_brief
from mapkit._native.table.one_key cimport Number, read_number, write_one
from mapkit._native.table.plain_keys cimport PlainKeys, read_key, read_keys
from mapkit._native.table.reductions cimport ADD
from mapkit._native.tensor cimport Tensor
from mapkit._native.text.decimal cimport MOST_DIGITS, write_decimal
from mapkit._native.text.fingerprint cimport fingerprint

from mapkit._base import dtypes
from mapkit._base.messages import out_of_memory
from mapkit._base.violations import Violation
from mapkit._native.recorder import is_recorded
from mapkit._native.support import thread_modes

cnp.import_array()

cdef list inferring = thread_modes.inferring, recording = thread_modes.recording
cdef object STRING = dtypes.string, VARIANT = dtypes.variant
cdef str ERROR = "error", SKIP = "skip"  # interned, as literals are
cdef cnp.dtype BOOL = dtypes.bool, INT64 = dtypes.int64


cdef class Shortcuts:
    cdef object handle
    cdef TableHandle table  # the handle, unless it is a TensorSpec or the layouts are not plain
    cdef object default
    cdef cnp.ndarray default_row  # None if results need more than a copy from the store

    @property
    def _handle(self):
        return self.handle

    @_handle.setter
    def _handle(self, handle):
        is_plain = isinstance(handle, TableHandle) and self._keys.is_plain and self._values.is_plain
        self.table, self.handle = handle if is_plain else None, handle

    @property
    def _default(self):
        return self.default

    @_default.setter
    def _default(self, default):
        if isinstance(default, Tensor):  # As with its values, a table keeps no link to a tape.
            default = (<Tensor>default)._twin()
        self.default_row, self.default = row_of(default), default

    @cython.final
    cdef inline KeySet plain_store(self):
        return None if self.table is None or inferring else self.table.plain_store

    def __contains__(self, key):
        cdef KeySet store = self.plain_store()
        cdef uint32_t row
        if store is not None and find_plain(self.table, key, &row):
            return row != NO_ROW
        return self._contains_one(key)

    def __getitem__(self, keys):
        try:
            if type(keys) is cnp.ndarray or (found := self.find_one_number(keys)) is None:
                found = self.try_lookup(keys, None)
        except MemoryError as error:  # a compiled method cannot be given the decorator
            raise out_of_memory("running LookupTable.lookup", error) from None
        return self.lookup(keys) if found is None else found

    @cython.final
    cdef inline cnp.ndarray find_one_number(self, key):
        """One key's scalar value as an array, or None."""
        cdef KeySet store = self.plain_store()
        cdef cnp.ndarray found
        cdef uint32_t row
        if store is None or store.holds_objects or self.default_row is None:
            return None
        if self.table.value_shape or self.table.reserved or not has_values(self.table):
            return None
        if not find_plain(self.table, key, &row):
            return None
        # Allocating an array never lets go of the GIL, so the row stays where it is.
        found = allocate_array(self.default_row.descr, 0, NULL)
        cdef uint64_t word = row if self.table.is_vocabulary else store.engine.lowest_value + row
        cdef const char* value = <const char*>&word
        if row == NO_ROW:
            value = data_of(self.default_row)
        elif not (self.table.is_vocabulary or store.engine.has_inline_values):
            value = store.engine.values.data + row * store.engine.row_bytes
        copy_bytes(data_of(found), value, cnp.PyArray_ITEMSIZE(found))
        return found

    def get(self, key, default=None):
        """Look up one key and return a Python value, as `dict.get` does.

        Parameters
        ----------
        key : int, float, str, bytes, date or tuple
            One key. In a table whose keys are vectors, it is one such vector.
        default : object, optional
            What to return if the key is missing or null. The table's own default plays no part.

        Returns
        -------
        object
            A number, a string, a date or a duration; a list, if each value is an array; or a map or
            a list that the table holds.

        Raises
        ------
        InvalidArgumentError
            If the key does not fit the table's key dtype or key shape.
        TypeError
            If given several keys.

        Examples
        --------
        >>> table = mk.lookup.StaticHashTable({"red": 0, "green": 1}, default_value=-1)
        >>> table.get("green"), table.get("teal"), table.get("teal", 9)
        (1, None, 9)
        """
        cdef KeySet store = self.plain_store()
        cdef uint32_t row
        if store is not None and find_plain(self.table, key, &row):
            if row == NO_ROW:
                if not self.table.reserved:
                    return default
            elif self.table.is_vocabulary:
                return row
            elif type(store) is HashMap and self.default_row is not None:
                if (value := self.value_at(store, row)) is not None:
                    return value
        return self._get_one(key, default)

    @cython.final
    cdef inline object value_at(self, KeySet store, uint32_t row):
        """None unless the value is a scalar that can be returned as it is or decoded."""
        cdef const Engine* engine = &store.engine
        cdef uint64_t word = engine.lowest_value + row
        cdef const char* value = <const char*>&word
        if self.table.value_shape:
            return None
        if not engine.has_inline_values:
            value = engine.values.data + row * engine.row_bytes
        if self.table.value_dtype is INT64:
            return <int64_t>load_word(value)
        found = cnp.PyArray_GETITEM(self.default_row, <void*>value)
        return decoded(found) if store.holds_objects and self._values.is_text else found

    def _try_lookup(self, keys, default):
        """The values, or None. `default` is None, or a tensor of the values' dtype."""
        return self.try_lookup(keys, default)

    @cython.final
    cdef object try_lookup(self, keys, default):
        cdef KeySet store = self.plain_store()
        cdef cnp.ndarray row = self.default_row, found
        cdef PlainKeys plain
        if store is None or row is None or not has_values(self.table):
            return None
        if default is not None:
            if not isinstance(default, Tensor) or (<Tensor>default).shape != self.table.value_shape:
                return None
            if recording and is_recorded(default):
                return None
            row = row_of(default)
        if (keys := self.unreserved(keys, &plain)) is None:
            return None
        if (found := new_result(&plain, row.descr, self.table.value_shape)) is not None:
            find_values(self.table, store, &plain, data_of(row), 0, found)
            if store.holds_objects and self._values.is_text and not decode_all(found):
                return None
        return found

    def _try_lookup_or_hash(self, keys, uint64_t buckets):
        """The ids of a sealed table, or None. A miss gets the table's size plus its bucket."""
        cdef KeySet store = self.plain_store()
        cdef cnp.ndarray found
        cdef PlainKeys plain
        cdef size_t i
        if store is None or self.table.value_dtype is not INT64 or self.table.value_shape:
            return None
        keys = read_keys(self.table, keys, &plain)
        if keys is None or buckets == 0 or not is_brief(&store.engine, &plain.batch):
            return None
        found = allocate_array(INT64, plain.rank, plain.shape)
        for i in range(plain.batch.count):  # each is its key's default, so all are computed
            (<uint64_t*>data_of(found))[i] = store.engine.size + (
                hash_as_text(self.table, key_at(&plain.batch, i)) % buckets
            )
        find_values(self.table, store, &plain, data_of(found), 8, found)
        return found

    def _try_contains(self, keys):
        """A bool for each key, or None."""
        cdef KeySet store = self.plain_store()
        cdef cnp.ndarray found
        cdef PlainKeys plain
        cdef Lookup lookup
        if store is None or (keys := read_keys(self.table, keys, &plain)) is None:
            return None
        found = allocate_array(BOOL, plain.rank, plain.shape)
        lookup = Lookup(&store.engine, &plain.batch, NOTHING, "", 0, NULL, data_of(found))
        store.look_up(&lookup)
        return found

    @cython.final
    cdef object try_add(self, keys):
        """A vocabulary's ids for the keys, or None."""
        cdef KeySet store = self.plain_store()
        cdef cnp.ndarray ids
        cdef PlainKeys plain
        cdef uint32_t row
        if store is None:
            return None
        if store.source is None and find_plain(self.table, keys, &row) and row != NO_ROW:
            ids = allocate_array(INT64, 0, NULL)
            (<int64_t*>data_of(ids))[0] = row
            return ids
        if (keys := self.storable(keys, &plain)) is None:
            return None
        ids = allocate_array(INT64, plain.rank, plain.shape)
        store.add_batch(&plain.batch, <int64_t*>data_of(ids))
        return ids

    def _try_insert(self, keys, values):
        """Insert into a mutable table. Returns whether it did."""
        return self.write_one_number(keys, values, False) or self.write_many(keys, values, False)

    @cython.final
    cdef inline bint write_one_number(self, key, value, bint adds) except -1:
        cdef KeySet store = self.plain_store()
        cdef Number number
        cdef uint64_t word
        cdef Key plain
        if type(store) is not HashMap or self.default_row is None:
            return False
        if self.table.value_shape or self.table.reserved:
            return False
        if not read_number(<PyObject*>value, self.default_row.descr.type_num, &number):
            return False
        if is_bytes(<PyObject*>key) and self._keys.is_text:  # it may not be UTF-8
            return False
        if not read_key(self.table, <PyObject*>key, &plain, &word):
            return False
        return write_one(<HashMap>store, plain, number, data_of(self.default_row) if adds else NULL)

    @cython.final
    cdef bint write_many(self, keys, values, bint adds) except -1:
        cdef KeySet store = self.plain_store()
        cdef cnp.ndarray array
        cdef PlainKeys plain
        if type(store) is not HashMap or self.default_row is None or (adds and not can_add(self)):
            return False
        if (array := self.storable_values(values)) is None:
            return False
        if (keys := self.storable(keys, &plain)) is None:
            return False
        if not has_shape(array, plain.rank, plain.shape, self.table.value_shape):
            if not (adds and has_shape(array, 0, NULL, self.table.value_shape)):
                return False
        if not adds:
            (<HashMap>store).insert_batch(&plain.batch, array)
            return True
        try:
            (<HashMap>store).accumulate_batch(&plain.batch, array, self.default_row, ADD)
        except Violation:  # an overflow, which changed nothing; the op has the message
            return False
        return True

    def _try_remove(self, keys):
        """Remove keys from a mutable table. Returns whether it did."""
        cdef KeySet store = self.plain_store()
        cdef PlainKeys plain
        if type(store) is not HashMap or (keys := self.unreserved(keys, &plain)) is None:
            return False
        (<HashMap>store).remove_batch(&plain.batch)
        return True

    @cython.final
    cdef inline object unreserved(self, keys, PlainKeys* plain):
        """As `read_keys`, but it also gives up on a reserved key."""
        keys = read_keys(self.table, keys, plain)
        if keys is not None and self.table.reserved and self.table.find_reserved(&plain.batch):
            return None
        return keys

    @cython.final
    cdef object storable(self, keys, PlainKeys* plain):
        """As `unreserved`, but it also gives up on bytes for a table of str."""
        keys = self.unreserved(keys, plain)
        return None if keys is not None and plain.has_bytes and self._keys.is_text else keys

    @cython.final
    cdef cnp.ndarray storable_values(self, values):
        cdef Tensor tensor
        try:
            tensor = convert_common(values, self.table.value_dtype)
        except UnicodeEncodeError:
            return None
        if tensor is None or tensor.dtype is not self.table.value_dtype:
            return None
        if tensor.dtype is STRING and self._values.is_text:
            if tensor.strings().first_not_utf8() is not None:
                return None
        return tensor.array()


cdef class MutableShortcuts(Shortcuts):
    """The changes that loops make one key at a time, where a Python frame would double the cost."""

    def __setitem__(self, keys, values):
        try:
            if self.write_one_number(keys, values, False):
                return
        except MemoryError as error:  # a compiled method cannot be given the decorator
            raise out_of_memory("running MutableTable.insert", error) from None
        self.insert(keys, values)

    def __delitem__(self, keys):
        self.remove(keys)

    def accumulate(self, keys, deltas, *, op="add", nulls="error"):
        """Add to the values of keys, or keep the least or greatest.

        A batch of floats is summed in float64, and each value is rounded once.

        Parameters
        ----------
        keys : array_like
            The keys. Every occurrence of a key counts.
        deltas : array_like
            One value for all keys, or one for each key.
        op : {"add", "min", "max"}, default "add"
            How a delta is combined with the key's value. A new key starts from the table's
            default with "add", and from its first delta with "min" and "max".
        nulls : {"error", "skip"}, default "error"
            With "skip", an entry is passed over if its key or its delta is null or NaN.

        Raises
        ------
        InvalidArgumentError
            If a key is null and not skipped, `op` does not suit the values, the arguments do
            not fit the table's dtypes or shapes, or a sum of integers or durations overflows.
        FailedPreconditionError
            If the table was loaded with `mmap=True`.

        Examples
        --------
        >>> counts = mk.lookup.MutableHashTable(str, mk.int64, default_value=0)
        >>> counts.accumulate(["to", "be", "to"], 1)
        >>> counts[["to", "be"]]
        array([2, 1])
        """
        try:
            if type(op) is str and type(nulls) is str and op == "add" and nulls == "error":
                if self.write_one_number(keys, deltas, True) or self.write_many(keys, deltas, True):
                    return
            self._accumulate(keys, deltas, op, nulls)
        except MemoryError as error:
            raise out_of_memory("running MutableTable.accumulate", error) from None


cdef class VocabularyShortcuts(Shortcuts):
    def add(self, keys, *, nulls="error"):
        """Give each new key the next id, and return the ids of all the keys.

        Parameters
        ----------
        keys : array_like
            Keys, in any shape, or in ragged rows or a sparse tensor.
        nulls : {"error", "skip"}, default "error"
            With "skip", a key that is null or NaN is not added, and gets the vocabulary's default.

        Returns
        -------
        numpy.ndarray, Ragged or SparseTensor
            The int64 ids, arranged as the keys are.

        Raises
        ------
        InvalidArgumentError
            If a key is null and not skipped, or does not fit the key dtype.
        FailedPreconditionError
            If the table was loaded with `mmap=True`.

        Examples
        --------
        >>> mk.lookup.Vocabulary(mk.int64).add([700, 30, 700])
        array([0, 1, 0])
        """
        try:
            ids = self.try_add(keys) if nulls is ERROR or nulls is SKIP else None
            return self._add(keys, nulls) if ids is None else ids
        except MemoryError as error:
            raise out_of_memory("running Vocabulary.add", error) from None


cdef inline bint can_add(Shortcuts owner) noexcept:
    return owner.default_row.descr.kind in b"iufc" or is_bfloat16(owner.default_row.descr)


cdef inline bint has_values(TableHandle table) noexcept:
    """Whether the engine can give the values, which it cannot for mapped strings or embeddings."""
    return table.is_vocabulary or type(table.plain_store) is HashMap


cdef cnp.ndarray row_of(default):
    """A default value's array. None for maps and lists, which a tape must see as new tensors."""
    if not isinstance(default, Tensor) or (<Tensor>default).dtype is VARIANT:
        return None
    return dense((<Tensor>default).array())


cdef inline bint find_plain(TableHandle table, value, uint32_t* row) noexcept:
    """Write what the index holds for one key. False if that takes the converter or the lock."""
    cdef uint64_t word
    cdef Key key
    if not read_key(table, <PyObject*>value, &key, &word):
        return False
    if not has_no_writer(&table.plain_store.lock):
        return False
    row[0] = find_one(&table.plain_store.engine, key)
    return not table.plain_store.engine.keys.is_damaged


cdef inline int find_values(
    TableHandle table, KeySet store, PlainKeys* keys, const char* defaults, size_t step,
    cnp.ndarray found,
) except -1:
    cdef Lookup lookup = Lookup(
        &store.engine, &keys.batch, NUMBER if table.is_vocabulary else VALUE, defaults, step,
        data_of(found), NULL,
    )
    return store.look_up(&lookup)


cdef inline cnp.ndarray new_result(const PlainKeys* keys, cnp.dtype dtype, tuple value_shape):
    """An array with a value for each key, or None if NumPy has no such array."""
    cdef cnp.npy_intp[MOST_DIMENSIONS] shape
    cdef int rank = keys.rank + len(value_shape), axis
    if not value_shape:
        return allocate_array(dtype, keys.rank, keys.shape)
    if rank > MOST_DIMENSIONS:
        return None
    for axis in range(rank):
        shape[axis] = keys.shape[axis] if axis < keys.rank else value_shape[axis - keys.rank]
    try:
        return allocate_array(dtype, rank, shape)
    except ValueError:  # more bytes than an address can count
        return None


cdef bint has_shape(
    cnp.ndarray array, int rank, const cnp.npy_intp* shape, tuple suffix
) except -1:
    cdef cnp.npy_intp size
    cdef int axis
    if cnp.PyArray_NDIM(array) != rank + len(suffix):
        return False
    for axis in range(cnp.PyArray_NDIM(array)):
        size = shape[axis] if axis < rank else suffix[axis - rank]
        if cnp.PyArray_DIM(array, axis) != size:
            return False
    return True


cdef inline uint64_t hash_as_text(TableHandle table, Key key) noexcept:
    cdef char[MOST_DIGITS] digits
    cdef char* end = digits + sizeof(digits)
    cdef uint64_t word
    if table.plain_store.key_bytes > 0:
        word = load_word(key.start) if key.length == 8 else load_short(key.start, key.length)
        if word > table.highest_key:  # a negative number, whose sign is not yet extended
            word |= <uint64_t>table.lowest_key
        key.start = write_decimal(word, table.lowest_key < 0, end)
        key.length = end - key.start
    return fingerprint(key.start, key.length)


cdef object decoded(bytes text):
    """None if it is not UTF-8, which only a raw op can have stored."""
    try:
        return text.decode()
    except UnicodeDecodeError:
        return None


cdef bint decode_all(cnp.ndarray strings) except -1:
    cdef PyObject** items = <PyObject**>data_of(strings)
    cdef cnp.npy_intp i
    for i in range(cnp.PyArray_SIZE(strings)):
        if (text := decoded(<bytes>items[i])) is None:
            return False
        Py_INCREF(text)
        Py_XDECREF(items[i])
        items[i] = <PyObject*>text
    return True
