"""The converter's compiled path, for the commonest inputs. `_inputs.convert` has the rules."""

cimport numpy as cnp
from cpython.object cimport PyObject
from libc.float cimport FLT_MAX
from libc.math cimport fabs
from libc.stdint cimport INT32_MAX, int32_t, int64_t

from mapkit._native.sequences cimport read_flat
from mapkit._native.support.arrays cimport allocate_array, data_of
from mapkit._native.support.objects cimport read_integer
from mapkit._native.tensor cimport adopt, borrow, from_strings
from mapkit._native.text.strings cimport Strings

from mapkit._base import dtypes
from mapkit._base.messages import CONVERSION_ERRORS, conversion_error
from mapkit._native.text.packing import pack

cnp.import_array()

cdef enum:
    # A longer list is left to the general converter, so that one with a null is read only once.
    SHORT_LIST = 4096
    EXACT_IN_FLOAT32 = 1 << 24

cdef object INT32 = dtypes.int32, INT64 = dtypes.int64
cdef object FLOAT32 = dtypes.float32, FLOAT64 = dtypes.float64
cdef frozenset NUMERIC = frozenset(dtypes.NUMERIC)
cdef object convert_general = None


def set_general_converter(function):
    """Register the function that `convert` calls for every other input."""
    global convert_general
    convert_general = function


def convert(value, dtype, str name, /):
    """An op's argument as a Tensor: of `dtype` if it converts without loss, or else of its own.

    A Tensor is never cast, and a NumPy array that needs no cast is borrowed. Under eval_shape, a
    spec becomes the AbstractTensor that the rules read.
    """
    if isinstance(value, Tensor):
        return value
    try:
        tensor = convert_common(value, dtype)
        return convert_general(value, dtype) if tensor is None else tensor
    except CONVERSION_ERRORS as error:
        raise conversion_error(name, error) from None


cpdef Tensor convert_common(value, dtype):
    """As `convert`, for an array of that dtype, a number, a string or a flat list; or else None."""
    cdef int64_t integer
    cdef double number
    cdef tuple flat
    cdef cnp.npy_intp count
    if type(value) is cnp.ndarray:
        own = (<cnp.ndarray>value).descr
        if own is dtype or (dtype is None and own in NUMERIC):
            return borrow(value)
    elif type(value) is int:
        if read_integer(<PyObject*>value, &integer):
            return from_integers(&integer, INT32 if dtype is None else dtype, 0, 1)
    elif type(value) is float:
        number = value
        return from_floats(&number, FLOAT32 if dtype is None else dtype, 0, 1)
    elif isinstance(value, (str, bytes)):
        return from_strings(pack((value,)), ())
    elif type(value) is list and len(<list>value) < SHORT_LIST:
        flat = read_flat(value)
        if flat is None or flat[1] is not None:
            return None
        data = flat[0]
        count = len(data)
        if type(data) is Strings:
            return from_strings(data, (count,))
        if (<cnp.ndarray>data).descr is dtype:
            return adopt(data)
        if type(flat[2]) is float:
            return from_floats(<double*>data_of(data), dtype, 1, count)
        return from_integers(<int64_t*>data_of(data), dtype, 1, count)
    return None


cdef Tensor from_integers(const int64_t* integers, dtype, int rank, cnp.npy_intp count):
    """Cast to a tensor. None unless `dtype` is a common one that is sure to hold every integer."""
    if not (dtype is INT64 or dtype is INT32 or dtype is FLOAT32 or dtype is FLOAT64):
        return None
    cdef int64_t limit = INT32_MAX if dtype is INT32 else EXACT_IN_FLOAT32
    cdef cnp.ndarray array = allocate_array(<cnp.dtype>dtype, rank, &count)
    cdef char* out = data_of(array)
    cdef cnp.npy_intp i
    for i in range(count):
        if dtype is INT64:
            (<int64_t*>out)[i] = integers[i]
        elif not -limit <= integers[i] <= limit:
            return None
        elif dtype is INT32:
            (<int32_t*>out)[i] = integers[i]
        elif dtype is FLOAT32:
            (<float*>out)[i] = integers[i]
        else:
            (<double*>out)[i] = integers[i]
    return adopt(array)


cdef Tensor from_floats(const double* numbers, dtype, int rank, cnp.npy_intp count):
    """As `from_integers`."""
    if not (dtype is FLOAT32 or dtype is FLOAT64):
        return None
    cdef cnp.ndarray array = allocate_array(<cnp.dtype>dtype, rank, &count)
    cdef cnp.npy_intp i
    for i in range(count):
        if dtype is FLOAT64:
            (<double*>data_of(array))[i] = numbers[i]
        elif fabs(numbers[i]) <= FLT_MAX:
            (<float*>data_of(array))[i] = numbers[i]
        else:
            return None
    return adopt(array)
