"""Turns an op's argument into a Tensor. The common cases are here; `_coercion` has the rules."""

cimport numpy as cnp
from libc.stdint cimport int32_t

from mapkit._native.support.arrays cimport data_of, new_array
from mapkit._native.text.strings cimport Strings
from mapkit._native.tensor cimport Tensor, adopt, borrow, from_strings

from mapkit import _shapes
from mapkit._tensor import convert
from mapkit._base import dtypes
from mapkit._tensor import inference
from mapkit._native.text.packing import pack
from mapkit.errors import InvalidArgumentError, ResourceExhaustedError

cnp.import_array()

cdef object TensorSpec = inference.TensorSpec, as_abstract = inference.as_abstract
cdef object UNKNOWN = _shapes.UNKNOWN
cdef list inferring = inference.inferring
cdef cnp.dtype INT32 = dtypes.int32
cdef frozenset NUMERIC = frozenset(dtypes.NUMERIC)


def convert(value, dtype, str name, /):
    """`value` as a Tensor: of `dtype` if it converts without loss, or else of its own dtype.

    A Tensor is never cast, and a NumPy array that needs no cast is borrowed. Under eval_shape, a
    spec becomes the stand-in that the rules read.
    """
    if isinstance(value, Tensor):
        return value
    try:
        if inferring or type(value) is TensorSpec:
            abstract = as_abstract(value)
            if abstract is not None:
                return abstract
        return convert_foreign(value, None if dtype is UNKNOWN else dtype)
    except MemoryError as error:
        raise ResourceExhaustedError(f"Out of memory while converting {name}") from error
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidArgumentError(f"Cannot convert {name} to a tensor: {error}") from None


cdef Tensor convert_foreign(value, dtype):
    cdef Strings strings
    if type(value) is cnp.ndarray:
        own = (<cnp.ndarray>value).descr
        if own is dtype or (dtype is None and own in NUMERIC):
            return borrow(value)
    elif type(value) is int and (dtype is None or dtype is INT32) and abs(value) <= 0x7FFFFFFF:
        array = new_array(INT32, ())
        (<int32_t*>data_of(array))[0] = value
        return adopt(array)
    elif isinstance(value, (str, bytes)):
        return from_strings(pack((value,)), ())
    elif type(value) is list and value and isinstance(value[0], (str, bytes)):
        strings = pack(value)
        if strings is not None:
            return from_strings(strings, (strings.count,))
    result = convert.coerce(value, dtype)
    return result if isinstance(result, Tensor) else borrow(result)
