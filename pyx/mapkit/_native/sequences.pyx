"""Reads Python's lists and tuples, and arrays of objects, without a Python loop."""

cimport numpy as cnp
from cpython.buffer cimport PyObject_CheckBuffer
from cpython.object cimport PyObject
from cpython.pyport cimport PY_SSIZE_T_MAX
from cpython.sequence cimport PySequence_Check, PySequence_Fast_GET_SIZE, PySequence_Fast_ITEMS
from libc.math cimport isnan
from libc.stdint cimport int64_t
from libc.string cimport memset

from mapkit._native.support.arrays cimport MOST_DIMENSIONS, allocate_array, data_of
from mapkit._native.support.free_threading cimport stable_items
from mapkit._native.support.machine cimport prefetch
from mapkit._native.support.objects cimport float_of, is_float, read_integer
from mapkit._native.text.packing cimport append_strings
from mapkit._native.text.strings cimport Strings

cnp.import_array()

cdef enum:
    LOOKAHEAD = 32

cdef cnp.dtype BOOL = cnp.dtype("bool"), INT64 = cnp.dtype("int64"), FLOAT64 = cnp.dtype("float64")


cpdef tuple read_flat(values):
    """Read a list, a tuple or an object array that holds only strings, only ints or only floats.

    None may stand among strings or ints, and NaN among strings. Returns a vector or Strings, a mask
    of the nulls or None, and the first item that is no null. For any other contents, returns None.
    """
    # No Python code runs and the GIL is kept while the items are read, as `stable_items` requires.
    cdef PyObject** objects
    cdef cnp.npy_intp count, first = 0
    if type(values) is list or type(values) is tuple:
        values = stable_items(values)
        objects, count = PySequence_Fast_ITEMS(values), PySequence_Fast_GET_SIZE(values)
    elif (
        type(values) is cnp.ndarray
        and cnp.PyArray_TYPE(values) == cnp.NPY_OBJECT
        and cnp.PyArray_ISCARRAY_RO(values)
    ):
        objects, count = <PyObject**>data_of(values), cnp.PyArray_SIZE(values)
    else:
        return None
    while first < count and is_null(objects[first]):
        first += 1
    if first == count or objects[first] == NULL:
        return None
    sample = <object>objects[first]
    if isinstance(sample, (str, bytes)):
        return read_strings(objects, count, sample)
    if type(sample) is float:
        return read_floats(objects, count, sample)
    return read_integers(objects, count, sample)


cdef inline bint is_null(PyObject* item) noexcept:
    if item == NULL or not is_float(item):
        return item == <PyObject*>None
    return isnan(float_of(item))


cdef cnp.ndarray mark_null(cnp.ndarray nulls, cnp.npy_intp position, cnp.npy_intp count):
    """Mark a null in the mask `nulls`, which is allocated on first use, and return the mask."""
    if nulls is None:
        nulls = allocate_array(BOOL, 1, &count)
        memset(data_of(nulls), 0, count)
    data_of(nulls)[position] = True
    return nulls


cdef tuple read_strings(PyObject** objects, size_t count, sample):
    cdef Strings packed = Strings.__new__(Strings)
    cdef cnp.ndarray nulls = None
    while True:
        append_strings(packed, objects + packed.count, count - packed.count)
        if packed.count == count:
            return packed, nulls, sample
        if not is_null(objects[packed.count]):
            return None
        nulls = mark_null(nulls, packed.count, count)
        if not packed.append("", 0):
            raise MemoryError


cdef tuple read_integers(PyObject** objects, cnp.npy_intp count, sample):
    cdef int64_t number
    if not read_integer(<PyObject*>sample, &number):
        return None
    cdef cnp.ndarray array = allocate_array(INT64, 1, &count), nulls = None
    cdef int64_t* out = <int64_t*>data_of(array)
    cdef cnp.npy_intp i
    for i in range(count):
        if i + LOOKAHEAD < count:
            prefetch(objects[i + LOOKAHEAD])
        if objects[i] == <PyObject*>None:
            nulls, out[i] = mark_null(nulls, i, count), 0
        elif objects[i] == NULL or not read_integer(objects[i], out + i):
            return None
    return array, nulls, sample


cdef tuple read_floats(PyObject** objects, cnp.npy_intp count, sample):
    cdef cnp.ndarray array = allocate_array(FLOAT64, 1, &count)
    cdef cnp.npy_intp i
    for i in range(count):
        if objects[i] == NULL or not is_float(objects[i]):
            return None
        (<double*>data_of(array))[i] = float_of(objects[i])
    return array, None, sample


def join_lists(iterator, size_t enough):
    """Pack the lists of strings that `iterator` gives next, until they hold `enough` strings.

    Returns the strings, the number of lists, and a tuple of the item that ended the run, if any.
    """
    cdef Strings packed = Strings()
    cdef size_t lists = 0, before, count
    for item in iterator:
        if type(item) is not list and type(item) is not tuple:
            return packed, lists, (item,)
        words = stable_items(item)
        before, count = packed.count, PySequence_Fast_GET_SIZE(words)
        try:
            append_strings(packed, PySequence_Fast_ITEMS(words), count)
        except UnicodeEncodeError:  # the converter will read this item again, and report the error
            pass
        if packed.count < before + count:
            packed.count = before
            return packed, lists, (item,)
        lists += 1
        if packed.count >= enough:
            break
    return packed, lists, ()


def flatten_rows(tuple rows not None):
    """Flatten the rows. Returns the items, the row splits, and a mask of None rows or None."""
    cdef cnp.npy_intp count = len(rows), ends = count + 1, i
    cdef cnp.ndarray splits = allocate_array(INT64, 1, &ends), nulls = None
    cdef list items = []
    (<int64_t*>data_of(splits))[0] = 0
    for i in range(count):
        if rows[i] is None:
            nulls = mark_null(nulls, i, count)
        else:
            items.extend(rows[i])
        (<int64_t*>data_of(splits))[i + 1] = len(items)
    return items, splits, nulls


def snapshot(value, check=None, int depth=0):
    """Copy nested sequences into tuples: NumPy crashes if a list changes while it is being read.

    `check` is called with each sequence that is not a list or a tuple, and may refuse it.
    """
    if not is_nested(value):
        return value
    if depth >= MOST_DIMENSIONS:
        raise ValueError(f"it has more than the {MOST_DIMENSIONS} dimensions that an array can")
    if check is not None and not isinstance(value, (list, tuple)):
        check(value)
    cdef tuple parts = tuple(value)
    for part in parts:
        if is_nested(part):
            return tuple([snapshot(part, check, depth + 1) for part in parts])
    return parts


cdef inline bint is_nested(value) except -1:
    if isinstance(value, (list, tuple)):
        return True
    if not PySequence_Check(value) or PyObject_CheckBuffer(value):
        return False
    if type(value) is range and value[PY_SSIZE_T_MAX:]:  # NumPy would take it for a scalar
        raise ValueError("the range is too long")
    if isinstance(value, (str, range)):
        return False
    return hasattr(value, "__len__") and not (
        hasattr(value, "__array__") or hasattr(value, "__array_interface__")
    )
