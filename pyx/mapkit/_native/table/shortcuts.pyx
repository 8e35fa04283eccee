"""The compiled base of the table classes, which handles common calls without any Python code.

A shortcut accepts only a call that is sure to pass its op's checks: the keys are plain (see
plain_keys.pxd), and any values have the table's dtype and exactly the right shape. It declines any
other call without changing anything, and the class then goes through the converter and the op. So a
shortcut never reports a bad argument itself.
"""

cimport cython
cimport numpy as cnp
from cpython.object cimport PyObject, PyTypeObject
from cpython.ref cimport Py_INCREF, Py_XDECREF, Py_XINCREF
from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.string cimport memcpy

from mapkit._native.convert cimport convert_common
from mapkit._native.support.arrays cimport MOST_DIMENSIONS, allocate_array, contiguous, data_of
from mapkit._native.support.bfloat16 cimport is_bfloat16
from mapkit._native.support.free_threading cimport STRIPES, defer_refcount, own_copy
from mapkit._native.support.lock cimport Lock, end_brief, try_brief
from mapkit._native.support.machine cimport copy_bytes, load_short, load_word, prefetch
from mapkit._native.support.objects cimport is_bytes
from mapkit._native.support.scalars cimport try_scalar
from mapkit._native.table.engine cimport NOTHING, NUMBER, VALUE, Engine, Lookup, find_one
from mapkit._native.table.handle cimport KeyForm, TableHandle
from mapkit._native.table.hashmap cimport HashMap
from mapkit._native.table.index cimport NO_ROW, Buckets, home_of
from mapkit._native.table.keys cimport Key, key_at
from mapkit._native.table.keyset cimport is_brief
from mapkit._native.table.one_key cimport Number, read_number, write_one
from mapkit._native.table.plain_keys cimport PlainKeys, read_plain_key, read_plain_keys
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


cdef extern from "numpy/arrayobject.h":  # these take pointers, so that no reference is counted
    """
    #define mk_item_at(like, item) PyArray_GETITEM((PyArrayObject *)(like), (const char *)(item))
    """
    PyTypeObject* Py_TYPE(PyObject* value)
    object item_at "mk_item_at"(PyObject* like, const void* item)


cdef PyTypeObject* MAP = <PyTypeObject*>HashMap
cdef list inferring = thread_modes.inferring, recording = thread_modes.recording
cdef object STRING = dtypes.string, VARIANT = dtypes.variant
cdef str ERROR = "error", SKIP = "skip"  # interned, as literals are
cdef cnp.dtype BOOL = dtypes.bool, INT64 = dtypes.int64


cdef enum:
    LARGEST_ITEM = 16  # the bytes of a complex128


cdef struct Found:
    uint32_t row  # or the inline value of a sealed table; see sealing.pyx
    uint64_t[2] value  # LARGEST_ITEM bytes


@cython.final
cdef class Plan:
    """A table's handle and default, and the shortcuts that they allow. It never changes.

    A call holds a reference to its plan, which keeps the store alive while another thread gives the
    table a new one. Each stripe (see free_threading.pxd) has its own copy, so a read changes the
    reference count of no object that threads share. To keep it so, avoid assigning a plan's
    attribute to a variable or passing it as an argument: Cython counts a reference for both.
    """

    cdef object handle, default
    cdef TableHandle table  # the handle, unless it is a TensorSpec or the layouts are not plain
    cdef cnp.ndarray default_row  # None if results need more than a copy from the store
    cdef const char* default_data
    cdef cnp.dtype dtype  # of the default row; NumPy's built-in dtypes are immortal
    cdef int type_number
    cdef tuple value_shape
    cdef bint has_text_keys, has_text_values, has_reserved
    cdef bint has_scalars  # whether there is a default row, and it is one item
    cdef char[64] padding  # keeps the next copy's reference count off these fields' cache line

    def __cinit__(self, handle, default, bint is_plain, bint has_text_keys, bint has_text_values):
        self.handle, self.default = handle, default
        if not is_plain:
            return
        self.table, self.has_reserved = handle, bool(handle.reserved)
        self.value_shape = tuple([size for size in handle.value_shape])
        self.has_text_keys, self.has_text_values = has_text_keys, has_text_values
        self.default_row = row_of(default, self.table)
        if self.default_row is not None:
            self.default_data, self.dtype = data_of(self.default_row), self.default_row.descr
            self.type_number, self.has_scalars = self.dtype.type_num, not self.value_shape

    cdef inline bint has_store(self) noexcept:
        return self.table is not None and self.table.plain_store is not None and not inferring

    cdef inline bint has_map(self) noexcept:
        return self.has_store() and Py_TYPE(<PyObject*>self.table.plain_store) == MAP

    cdef inline bint has_values(self) noexcept:
        """Whether the engine holds the values. It does not for mapped strings or an embedding."""
        return self.has_map() or (self.has_store() and self.table.is_vocabulary)

    cdef inline bint read_ahead(self, key, Key* plain, uint64_t* word) noexcept:
        """As `read_plain_key`, and prefetch the key's bucket. No lock is needed for a prefetch."""
        cdef const Buckets* buckets = &self.table.plain_store.engine.index.buckets
        if not read_plain_key(&self.table.key_form, <PyObject*>key, plain, word):
            return False
        if self.table.key_form.width == 8:
            prefetch(buckets.first + home_of(buckets, word[0]))
        return True

    cdef inline bint find_key(self, key, Found* found, bint wants_value) noexcept:
        """As `find_plain`, for a Python object. Also returns False if the key is not plain."""
        cdef uint64_t word
        cdef Key plain
        if not read_plain_key(&self.table.key_form, <PyObject*>key, &plain, &word):
            return False
        return self.find_plain(plain, found, wants_value)

    cdef inline bint find_plain(self, Key plain, Found* found, bint wants_value) noexcept:
        """Look up one key. Returns False if the lock is busy or the mapped file is damaged.

        `wants_value` needs `has_scalars` and `has_values`. A value that is an object is given as a
        new reference.
        """
        cdef const Engine* engine = &self.table.plain_store.engine
        cdef Lock* lock = &self.table.plain_store.lock
        cdef const char* value
        if not try_brief(lock, False):
            return False
        found.row = find_one(engine, plain)
        if not wants_value or found.row == NO_ROW:
            pass
        elif self.table.is_vocabulary or engine.has_inline_values:
            found.value[0] = engine.lowest_value + found.row
        else:
            value = engine.values.data + found.row * engine.row_bytes
            copy_item(<char*>found.value, value, engine.row_bytes)
            if self.table.plain_store.holds_objects:
                Py_XINCREF(<PyObject*>found.value[0])
        end_brief(lock, False)
        return not engine.keys.is_damaged

    cdef inline cnp.ndarray find_number(self, key):
        """One key's scalar value as an array, or None."""
        cdef Found found
        cdef uint64_t word
        cdef Key plain
        if not self.has_scalars or self.has_reserved or not self.has_values():
            return None
        if self.table.plain_store.holds_objects or not self.read_ahead(key, &plain, &word):
            return None
        cdef cnp.ndarray array = try_scalar(<PyObject*>self.dtype)
        if array is None or not self.find_plain(plain, &found, True):
            return None
        cdef const char* number = self.default_data if found.row == NO_ROW else <char*>found.value
        copy_item(data_of(array), number, cnp.PyArray_ITEMSIZE(array))
        return array

    cdef inline object get(self, key, default):
        """As `Shortcuts.get`, or NotImplemented."""
        cdef bint wants_value = self.has_scalars and self.has_map()
        cdef Found found
        if not (self.has_store() and self.find_key(key, &found, wants_value)):
            return NotImplemented
        if found.row == NO_ROW:
            return NotImplemented if self.has_reserved else default
        if self.table.is_vocabulary:
            return found.row
        if not wants_value:
            return NotImplemented
        if self.table.value_dtype is INT64:
            return <int64_t>found.value[0]
        if not self.table.plain_store.holds_objects:
            return item_at(<PyObject*>self.default_row, found.value)
        value = <object><PyObject*>found.value[0]
        Py_XDECREF(<PyObject*>value)
        if self.has_text_values and (value := decoded(value)) is None:
            return NotImplemented
        return value

    cdef object look_up(self, keys, default):
        cdef cnp.ndarray given, found
        cdef PlainKeys plain
        if self.default_row is None or not self.has_values():
            return None
        cdef const char* row = self.default_data
        if default is not None:
            if (given := row_of(default, self.table)) is None:
                return None
            if recording and is_recorded(default):
                return None
            row = data_of(given)
        if (keys := self.read_unreserved(keys, &plain)) is None:
            return None
        if (found := new_result(&plain, self.dtype, self.value_shape)) is not None:
            self.find_values(&plain, row, 0, found)
            if self.has_text_values and not decode_all(found):
                return None
        return found

    cdef inline int find_values(
        self, PlainKeys* keys, const char* defaults, size_t step, cnp.ndarray found
    ) except -1:
        cdef Lookup lookup = Lookup(
            &self.table.plain_store.engine, &keys.batch,
            NUMBER if self.table.is_vocabulary else VALUE, defaults, step, data_of(found), NULL,
        )
        return self.table.plain_store.look_up(&lookup)

    cdef object look_up_or_hash(self, keys, uint64_t buckets):
        cdef PlainKeys plain
        cdef size_t i
        if not self.has_store() or self.table.value_dtype is not INT64 or self.value_shape:
            return None
        cdef const Engine* engine = &self.table.plain_store.engine
        keys = read_plain_keys(&self.table.key_form, keys, &plain)
        if keys is None or buckets == 0 or not is_brief(engine, &plain.batch):
            return None
        cdef cnp.ndarray found = allocate_array(INT64, plain.rank, plain.shape)
        for i in range(plain.batch.count):  # a key's bucket is its default, so compute every one
            (<uint64_t*>data_of(found))[i] = engine.size + (
                hash_as_text(&self.table.key_form, key_at(&plain.batch, i)) % buckets
            )
        self.find_values(&plain, data_of(found), 8, found)
        return found

    cdef object contains(self, keys):
        cdef PlainKeys plain
        if not self.has_store():
            return None
        if (keys := read_plain_keys(&self.table.key_form, keys, &plain)) is None:
            return None
        cdef cnp.ndarray found = allocate_array(BOOL, plain.rank, plain.shape)
        cdef Lookup lookup = Lookup(
            &self.table.plain_store.engine, &plain.batch, NOTHING, "", 0, NULL, data_of(found)
        )
        self.table.plain_store.look_up(&lookup)
        return found

    cdef inline cnp.ndarray find_id(self, key):
        """The id of one key that is already in a writable vocabulary, or None."""
        cdef Found found
        if not self.has_store() or self.table.plain_store.source is not None:
            return None
        if not self.find_key(key, &found, False) or found.row == NO_ROW:
            return None
        cdef cnp.ndarray array = try_scalar(<PyObject*>INT64)
        if array is not None:
            (<int64_t*>data_of(array))[0] = found.row
        return array

    cdef object add(self, keys):
        """A vocabulary's ids for the keys, or None."""
        cdef PlainKeys plain
        if not self.has_store() or (keys := self.read_storable(keys, &plain)) is None:
            return None
        cdef cnp.ndarray ids = allocate_array(INT64, plain.rank, plain.shape)
        self.table.plain_store.add_batch(&plain.batch, <int64_t*>data_of(ids))
        return ids

    cdef inline bint write_number(self, key, value, bint adds) except -1:
        cdef Number number
        cdef uint64_t word
        cdef Key plain
        if not self.has_scalars or self.has_reserved or not self.has_map():
            return False
        if self.has_text_keys and is_bytes(<PyObject*>key):  # it may not be UTF-8
            return False
        if not self.read_ahead(key, &plain, &word):
            return False
        if not read_number(<PyObject*>value, self.type_number, &number):
            return False
        return write_one(
            <HashMap>self.table.plain_store, plain, number, self.default_data if adds else NULL
        )

    cdef bint write_many(self, keys, values, bint adds) except -1:
        cdef cnp.ndarray array
        cdef PlainKeys plain
        if self.default_row is None or not self.has_map():
            return False
        if adds and not can_add(self.dtype):
            return False
        if (array := self.storable_values(values)) is None:
            return False
        if (keys := self.read_storable(keys, &plain)) is None:
            return False
        if not has_shape(array, plain.rank, plain.shape, self.value_shape):
            if not (adds and has_shape(array, 0, NULL, self.value_shape)):
                return False
        cdef HashMap store = <HashMap>self.table.plain_store
        if not adds:
            store.insert_batch(&plain.batch, array)
            return True
        try:
            store.accumulate_batch(&plain.batch, array, self.default_row, ADD)
        except Violation:  # an overflow, which changed nothing; the op will report it
            return False
        return True

    cdef bint remove(self, keys) except -1:
        cdef PlainKeys plain
        if not self.has_map() or (keys := self.read_unreserved(keys, &plain)) is None:
            return False
        (<HashMap>self.table.plain_store).remove_batch(&plain.batch)
        return True

    cdef inline object read_unreserved(self, keys, PlainKeys* plain):
        """As `read_plain_keys`, but also return None if a key is reserved."""
        keys = read_plain_keys(&self.table.key_form, keys, plain)
        if keys is not None and self.has_reserved and self.table.find_reserved(&plain.batch):
            return None
        return keys

    cdef object read_storable(self, keys, PlainKeys* plain):
        """As `read_unreserved`, but also return None for bytes keys in a table of str."""
        keys = self.read_unreserved(keys, plain)
        return None if keys is not None and plain.has_bytes and self.has_text_keys else keys

    cdef cnp.ndarray storable_values(self, values):
        cdef Tensor tensor
        try:
            tensor = convert_common(values, self.table.value_dtype)
        except UnicodeEncodeError:
            return None
        if tensor is None or tensor.dtype is not self.table.value_dtype:
            return None
        if self.has_text_values and tensor.strings().first_not_utf8() is not None:
            return None
        return tensor.array()


cdef Plan NO_PLAN = Plan(None, None, False, False, False)


@cython.no_gc_clear
cdef class Shortcuts:
    cdef list plans  # one for each stripe

    def __cinit__(self):
        self.plans = [NO_PLAN] * STRIPES

    @cython.final
    cdef inline Plan plan(self):
        return <Plan>own_copy(<PyObject*>self.plans)

    @cython.final
    cdef int make_plans(self, tuple arguments) except -1:
        self.plans[:] = [Plan(*arguments) for _ in range(STRIPES)]
        return 0

    @property
    def _handle(self):
        return self.plan().handle

    @_handle.setter
    def _handle(self, handle):
        is_plain = isinstance(handle, TableHandle) and self._keys.is_plain and self._values.is_plain
        self.make_plans((
            handle, self.plan().default, is_plain, is_plain and self._keys.is_text,
            is_plain and self._values.is_text and handle.value_dtype is STRING,
        ))

    @property
    def _default(self):
        return self.plan().default

    @_default.setter
    def _default(self, default):
        if isinstance(default, Tensor):  # A table keeps no link to a tape.
            default = (<Tensor>default)._twin()
        cdef Plan old = self.plan()
        self.make_plans(
            (old.handle, default, old.table is not None, old.has_text_keys, old.has_text_values)
        )

    def __contains__(self, key):
        cdef Plan plan = self.plan()
        cdef Found found
        if plan.has_store() and plan.find_key(key, &found, False):
            return found.row != NO_ROW
        return self._contains_one(key)

    def __getitem__(self, keys):
        cdef Plan plan = self.plan()
        if type(keys) is not cnp.ndarray and (number := plan.find_number(keys)) is not None:
            return number
        try:
            found = plan.look_up(keys, None)
        except MemoryError as error:  # a compiled method cannot be given the decorator
            raise out_of_memory("running Table.lookup", error) from None
        return self.lookup(keys) if found is None else found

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
        value = self.plan().get(key, default)
        return self._get_one(key, default) if value is NotImplemented else value

    def _try_lookup(self, keys, default):
        """The values, or None. `default` is None, or a tensor of the values' dtype."""
        return self.plan().look_up(keys, default)

    def _try_lookup_or_hash(self, keys, uint64_t buckets):
        """The ids of a sealed table, or None. A miss gets the table's size plus its bucket."""
        return self.plan().look_up_or_hash(keys, buckets)

    def _try_contains(self, keys):
        """A bool for each key, or None."""
        return self.plan().contains(keys)

    def _try_insert(self, keys, values):
        """Insert into a mutable table. Returns whether it did."""
        cdef Plan plan = self.plan()
        return plan.write_number(keys, values, False) or plan.write_many(keys, values, False)

    def _try_remove(self, keys):
        """Remove keys from a mutable table. Returns whether it did."""
        return self.plan().remove(keys)


cdef class MutableShortcuts(Shortcuts):
    """Methods that loops call one key at a time, where a Python frame would double the cost."""

    def __setitem__(self, keys, values):
        try:
            if self.plan().write_number(keys, values, False):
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
        cdef Plan plan = self.plan()
        try:
            if type(op) is str and type(nulls) is str and op == "add" and nulls == "error":
                if plan.write_number(keys, deltas, True) or plan.write_many(keys, deltas, True):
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
        cdef Plan plan = self.plan()
        cdef bint is_usual = nulls is ERROR or nulls is SKIP  # no shortcut takes a null
        if is_usual and (known := plan.find_id(keys)) is not None:
            return known
        try:
            ids = plan.add(keys) if is_usual else None
            return self._add(keys, nulls) if ids is None else ids
        except MemoryError as error:
            raise out_of_memory("running Vocabulary.add", error) from None


for kind in (Shortcuts, MutableShortcuts, VocabularyShortcuts):
    for method in vars(kind).values():
        defer_refcount(method)


cdef inline bint can_add(cnp.dtype dtype) noexcept:
    return dtype.kind in b"iufc" or is_bfloat16(dtype)


cdef cnp.ndarray row_of(default, TableHandle table):
    """The array of a default that fits the table, or None.

    Also None for maps and lists, which a tape must see as new tensors.
    """
    if not isinstance(default, Tensor):
        return None
    cdef Tensor tensor = <Tensor>default
    if tensor.dtype is VARIANT or tensor.shape != table.value_shape:
        return None
    if tensor.dtype is not table.value_dtype and tensor.dtype != table.value_dtype:
        return None
    return contiguous(tensor.array())


cdef inline void copy_item(char* target, const char* source, size_t size) noexcept:
    if size == 8:
        memcpy(target, source, 8)
    else:
        copy_bytes(target, source, min(size, <size_t>LARGEST_ITEM))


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


cdef inline uint64_t hash_as_text(const KeyForm* form, Key key) noexcept:
    cdef char[MOST_DIGITS] digits
    cdef char* end = digits + sizeof(digits)
    cdef uint64_t word
    if form.width > 0:
        word = load_word(key.start) if key.length == 8 else load_short(key.start, key.length)
        if word > form.highest:  # a negative number, whose sign is not yet extended
            word |= <uint64_t>form.lowest
        key.start = write_decimal(word, form.lowest < 0, end)
        key.length = end - key.start
    return fingerprint(key.start, key.length)


cdef object decoded(bytes text):
    """The text as a str, or None if it is not UTF-8, which only a raw op can have stored."""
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
