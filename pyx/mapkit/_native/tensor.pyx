"""The immutable array that ops take and return."""

import numpy as np

cimport numpy as cnp

from mapkit import _dtypes
from mapkit._native.strings import pack

cnp.import_array()

cdef object STRING = _dtypes.string


cdef class Tensor:
    """An immutable array. Make one with `mapkit.constant`."""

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

    @property
    def _strings(self):
        if self._packed is None:
            self._packed = pack(self._data)
        return self._packed

    @property
    def ndim(self):
        return len(self.shape)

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
        return np.asarray(self.numpy(), dtype=dtype, copy=copy)

    def __dlpack__(self, *, copy=None, **options):
        if copy is False:
            raise BufferError("A Tensor is immutable, so DLPack gets a copy")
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

    def __iter__(self):
        return (adopt(self.array()[i, ...], self.dtype) for i in range(len(self)))

    def __eq__(self, other):
        return compare(self, other, True)

    def __ne__(self, other):
        return compare(self, other, False)

    __hash__ = None

    def __reduce__(self):
        return adopt_copy, (self.array(), self.dtype)

    def __copy__(self):
        return self

    def __deepcopy__(self, memo):
        return self

    def __repr__(self):
        data = np.array2string(self.array(), separator=", ", prefix="Tensor(")
        return f"Tensor({data}, shape={self.shape}, dtype={self.dtype})"


cdef class Handle(Tensor):
    """A scalar tensor that is its own single element: a table, a map or a list."""

    def __init__(self, dtype):
        self.shape = ()
        self.dtype = dtype

    def __reduce__(self):
        raise TypeError(f"A {type(self).__name__} handle cannot be pickled")


cdef object scalar(Tensor tensor):
    if tensor.shape or not isinstance(tensor.dtype, np.dtype):
        raise TypeError(
            "Only a numeric scalar converts to a Python number; "
            f"this Tensor has shape {tensor.shape} and dtype {tensor.dtype}"
        )
    return tensor.array()


cdef Tensor compare(Tensor tensor, other, bint equal):
    cdef Strings strings
    if isinstance(other, Tensor):
        other = (<Tensor>other).array()
    if tensor.dtype is STRING:
        other = np.asarray(other, object)
        strings = pack(other)
        if strings is not None:
            other = strings.to_array(other.shape)
    elif not isinstance(tensor.dtype, np.dtype):
        identities = np.vectorize(id, [np.uintp])
        return adopt(np.asarray((identities(tensor.array()) == identities(other)) == equal))
    return adopt(np.asarray((tensor.array() == other) == equal))


cdef inline Tensor wrap(cnp.ndarray array, dtype):
    cdef Tensor tensor = Tensor.__new__(Tensor)
    tensor.shape = (<object>array).shape if cnp.PyArray_NDIM(array) else ()
    tensor.dtype = dtype
    tensor._data = array
    return tensor


cdef Tensor borrow(cnp.ndarray array):
    """View a caller's numeric array for the length of one op. Whoever keeps it calls `retain`."""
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
        return array[()]
    return wrap(array, dtype)


def adopt_copy(cnp.ndarray array not None, dtype):
    return adopt(array.copy(), dtype)


cpdef Tensor from_strings(Strings strings, tuple shape):
    cdef Tensor tensor = Tensor.__new__(Tensor)
    tensor.shape = shape
    tensor.dtype = STRING
    tensor._packed = strings
    return tensor
