"""The immutable array that ops take and return."""

import math

import numpy as np

cimport cython
cimport numpy as cnp

from mapkit._base import dtypes
from mapkit._base.operators import operators
from mapkit._native.support.thread_modes import recording
from mapkit._native.text.packing import pack

cnp.import_array()


cdef extern from "numpy/arrayobject.h":
    object PyArray_View(cnp.ndarray array, void* dtype, void* type)


cdef object STRING = dtypes.string
cdef int64_t last_serial = 0


@cython.no_gc
cdef class Tensor:
    """An immutable array. Make one with `mapkit.constant`."""

    def __cinit__(self):
        global last_serial
        last_serial += 1
        self._serial = last_serial

    def __init__(self, *args, **kwargs):
        raise TypeError("Make a Tensor with mapkit.constant(value)")

    cdef cnp.ndarray array(self):
        if self._data is None:
            if self._packed is None:
                box = np.empty((), object)
                box[()] = self
                return box  # not kept: a cycle through an array is never collected
            self._data = self._packed.to_array(self.shape)
        return self._data

    @property
    def _array(self):
        """The data, for kernels, which must not change it."""
        return self.array()

    cdef Strings strings(self):
        if self._packed is None:
            self._packed = <Strings?>pack(self._data)
        return self._packed

    @property
    def _strings(self):
        return self.strings()

    cpdef Tensor _twin(self):
        """The same value, as a tensor that no tape knows."""
        cdef Tensor twin = Tensor.__new__(Tensor)
        twin.shape = self.shape
        twin.dtype = self.dtype
        twin._data = self._data
        twin._packed = self._packed
        twin._is_borrowed = self._is_borrowed
        return twin

    @property
    def ndim(self):
        return len(self.shape)

    @property
    def size(self):
        return math.prod(self.shape)

    def numpy(self):
        """A read-only view of the data. Strings are bytes in an object array."""
        cdef cnp.ndarray array = self.array()
        cdef cnp.ndarray view = array.view()
        owner = (<object>view).base  # while that is writable, NumPy lets a view become so again
        if not self._is_borrowed and isinstance(owner, cnp.ndarray):
            cnp.PyArray_CLEARFLAGS(owner, cnp.NPY_ARRAY_WRITEABLE)
        cnp.PyArray_CLEARFLAGS(view, cnp.NPY_ARRAY_WRITEABLE)
        return view

    def __array__(self, dtype=None, copy=None):
        if recording:
            operators.check_conversion(self)
        return np.asarray(self.numpy(), dtype=dtype, copy=copy)

    @property
    def __pandas_priority__(self):
        """pandas' operators defer to a tensor that a tape follows, and to no other."""
        return 5000 if recording and operators.is_recorded(self) else None  # a DataFrame has 4000

    def __dlpack__(self, *, copy=None, **options):
        if copy is False:
            raise BufferError("A Tensor is immutable, so DLPack gets a copy")
        if recording:
            operators.check_conversion(self)
        return self.array().copy().__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array().__dlpack_device__()

    def __len__(self):
        if not self.shape:
            raise TypeError("A scalar Tensor has no len()")
        return self.shape[0]

    def __bool__(self):
        return bool(self.array()) if self._data is not None or self._packed is not None else True

    def __int__(self):
        return int(scalar(self))

    def __float__(self):
        return float(scalar(self))

    def __complex__(self):
        return complex(scalar(self))

    def __index__(self):
        return scalar(self).__index__()

    def __format__(self, str style):
        return format(scalar(self)[()], style) if style else repr(self)

    def item(self):
        """The one element, as a Python value."""
        return self.array().item()

    def __iter__(self):
        return operators.rows(self)

    def __getitem__(self, index):
        return operators.take(self, index)

    def __array_ufunc__(self, ufunc, method, *operands, **options):
        return operators.call_ufunc(ufunc, method, operands, options)

    def __array_function__(self, function, types, arguments, options):
        return operators.call_function(function, arguments, options)

    @property
    def T(self):
        return np.transpose(self)

    def astype(self, dtype):
        return operators.cast(self, dtype)

    def reshape(self, *shape):
        return np.reshape(self, shape[0] if len(shape) == 1 else shape)

    def transpose(self, *axes):
        return np.transpose(self, axes[0] if len(axes) == 1 else axes or None)

    def sum(self, *arguments, **options):
        return np.sum(self, *arguments, **options)

    def mean(self, *arguments, **options):
        return np.mean(self, *arguments, **options)

    def max(self, *arguments, **options):
        return np.max(self, *arguments, **options)

    def min(self, *arguments, **options):
        return np.min(self, *arguments, **options)

    def __add__(self, other):
        return operators.apply(np.add, self, other)

    def __radd__(self, other):
        return operators.apply(np.add, other, self)

    def __sub__(self, other):
        return operators.apply(np.subtract, self, other)

    def __rsub__(self, other):
        return operators.apply(np.subtract, other, self)

    def __mul__(self, other):
        return operators.apply(np.multiply, self, other)

    def __rmul__(self, other):
        return operators.apply(np.multiply, other, self)

    def __truediv__(self, other):
        return operators.apply(np.divide, self, other)

    def __rtruediv__(self, other):
        return operators.apply(np.divide, other, self)

    def __floordiv__(self, other):
        return operators.apply(np.floor_divide, self, other)

    def __rfloordiv__(self, other):
        return operators.apply(np.floor_divide, other, self)

    def __mod__(self, other):
        return operators.apply(np.remainder, self, other)

    def __rmod__(self, other):
        return operators.apply(np.remainder, other, self)

    def __matmul__(self, other):
        return operators.apply(np.matmul, self, other)

    def __rmatmul__(self, other):
        return operators.apply(np.matmul, other, self)

    def __and__(self, other):
        return operators.apply(np.bitwise_and, self, other)

    def __rand__(self, other):
        return operators.apply(np.bitwise_and, other, self)

    def __or__(self, other):
        return operators.apply(np.bitwise_or, self, other)

    def __ror__(self, other):
        return operators.apply(np.bitwise_or, other, self)

    def __pow__(self, other):
        return operators.apply(np.power, self, other)

    def __rpow__(self, other):
        return operators.apply(np.power, other, self)

    def __lt__(self, other):
        return operators.apply(np.less, self, other)

    def __le__(self, other):
        return operators.apply(np.less_equal, self, other)

    def __gt__(self, other):
        return operators.apply(np.greater, self, other)

    def __ge__(self, other):
        return operators.apply(np.greater_equal, self, other)

    def __eq__(self, other):
        return operators.apply(np.equal, self, other)

    def __ne__(self, other):
        return operators.apply(np.not_equal, self, other)

    def __neg__(self):
        return np.negative(self)

    def __pos__(self):
        return np.positive(self)

    def __abs__(self):
        return np.absolute(self)

    def __invert__(self):
        return np.invert(self)

    __hash__ = None

    def __reduce__(self):
        return adopt_copy, (self.numpy(), self.dtype)

    def __copy__(self):
        return self

    def __deepcopy__(self, memo):
        return self

    def __repr__(self):
        data = np.array2string(self.array(), separator=", ", prefix="Tensor(")
        return f"Tensor({data}, shape={self.shape}, dtype={self.dtype})"


@cython.no_gc
cdef class Handle(Tensor):
    """A scalar tensor that is its own single element: a table, a map or a list."""

    def __init__(self, dtype):
        self.shape = ()
        self.dtype = dtype

    cpdef Tensor _twin(self):
        return self

    def __reduce__(self):
        raise TypeError(f"A {type(self).__name__} handle cannot be pickled")


cdef object scalar(Tensor tensor):
    if tensor.shape or not isinstance(tensor.dtype, np.dtype):
        raise TypeError(
            "Only a numeric scalar converts to a Python number; "
            f"this Tensor has shape {tensor.shape} and dtype {tensor.dtype}"
        )
    return tensor.array()


cdef inline Tensor wrap(cnp.ndarray array, dtype):
    cdef Tensor tensor = Tensor.__new__(Tensor)
    tensor.shape = (<object>array).shape if cnp.PyArray_NDIM(array) else ()
    tensor.dtype = dtype
    tensor._data = array
    return tensor


cpdef Tensor borrow(cnp.ndarray array):
    """View a caller's numeric array for the length of one op. Whoever keeps it calls `retain`."""
    array = PyArray_View(array, NULL, NULL)  # whose shape and dtype nobody else can set
    cdef Tensor tensor = wrap(array, array.descr)
    tensor._is_borrowed = True
    return tensor


cpdef Tensor retain(Tensor tensor):
    """The tensor, or a copy if its array still belongs to the caller."""
    return adopt(tensor._data.copy()) if tensor._is_borrowed else tensor


cpdef Tensor adopt(cnp.ndarray array, dtype=None):
    """Wrap an array that nobody will change. `dtype` says what an object array holds."""
    if cnp.PyArray_TYPE(array) != cnp.NPY_OBJECT:
        return wrap(array, array.descr)
    if dtype is not STRING and cnp.PyArray_NDIM(array) == 0:
        return (<Tensor?>array[()])._twin()
    return wrap(array, dtype)


def adopt_copy(cnp.ndarray array not None, dtype):
    """Pickles name this function."""
    if dtype is STRING:
        return from_strings(<Strings?>pack(array), (<object>array).shape)
    if cnp.PyArray_TYPE(array) == cnp.NPY_OBJECT and not all(
        isinstance(item, Handle) and item.dtype is dtype for item in array.flat
    ):
        raise TypeError(f"these objects are not of the dtype {dtype}")
    return adopt(array.copy(), dtype)


cpdef Tensor from_strings(Strings strings, tuple shape):
    cdef Tensor tensor = Tensor.__new__(Tensor)
    tensor.shape = shape
    tensor.dtype = STRING
    tensor._packed = strings
    return tensor
