"""The converter's compiled path, for the commonest inputs. `_tensor.convert` has the rules."""

cimport numpy as cnp
from libc.float cimport FLT_MAX
from libc.stdint cimport INT32_MAX, INT64_MAX, int32_t, int64_t

from mapkit._native.support.arrays cimport data_of, new_array
from mapkit._native.tensor cimport Tensor, adopt, borrow, from_strings
from mapkit._native.text.strings cimport Strings

from mapkit._base import dtypes
from mapkit._base.messages import CONVERSION_ERRORS, conversion_error
from mapkit._native.text.packing import pack, pack_integers

cnp.import_array()

cdef cnp.dtype INT32 = dtypes.int32, INT64 = dtypes.int64, FLOAT32 = dtypes.float32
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
    cdef Strings strings
    cdef cnp.ndarray array
    if type(value) is cnp.ndarray:
        own = (<cnp.ndarray>value).descr
        if own is dtype or (dtype is None and own in NUMERIC):
            return borrow(value)
    elif type(value) is int:
        if (dtype is None or dtype is INT32) and abs(value) <= INT32_MAX:
            array = new_array(INT32, ())
            (<int32_t*>data_of(array))[0] = value
            return adopt(array)
        if dtype is INT64 and abs(value) <= INT64_MAX:
            array = new_array(INT64, ())
            (<int64_t*>data_of(array))[0] = value
            return adopt(array)
    elif type(value) is float:
        if (dtype is None or dtype is FLOAT32) and abs(<double>value) <= FLT_MAX:
            array = new_array(FLOAT32, ())
            (<float*>data_of(array))[0] = value
            return adopt(array)
    elif isinstance(value, (str, bytes)):
        return from_strings(pack((value,)), ())
    elif type(value) is list and value:
        if isinstance(value[0], (str, bytes)):
            strings = pack(value)
            return None if strings is None else from_strings(strings, (strings.count,))
        array = pack_integers(value) if dtype is INT64 else None
        return None if array is None else adopt(array)
    return None
