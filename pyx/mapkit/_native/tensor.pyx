"""The immutable array that ops take and return."""

import math

import numpy as np

cimport cython
cimport numpy as cnp

from mapkit._native.support.arrays cimport allocate_array, data_of
from mapkit._native.support.free_threading cimport publish
from mapkit._native.support.gil cimport BRIEF_BYTES
from mapkit._native.support.memory cimport copy_memory

from mapkit._base import dtypes
from mapkit._base.operators import operators
from mapkit._native.support.thread_modes import recording
from mapkit._native.text.packing import pack

cnp.import_array()


cdef extern from "numpy/arrayobject.h":
    object PyArray_View(cnp.ndarray array, void* dtype, void* type)


cdef extern from *:
    """
    static int64_t mk_last_serial;

    static inline int64_t mk_next_serial(void) {
    #ifdef Py_GIL_DISABLED /* a thread takes a run of numbers, so threads seldom contend */
        static __thread int64_t last;
        if (last % 4096 == 0)
            last = __atomic_fetch_add(&mk_last_serial, 4096, __ATOMIC_RELAXED);
        return ++last;
    #else
        return ++mk_last_serial;
    #endif
    }
    """
    int64_t next_serial "mk_next_serial"()


cdef object STRING = dtypes.string


@cython.no_gc
cdef class Tensor:
    """An immutable array, with NumPy's arithmetic and indexing.

    Ops return tensors, and `mapkit.constant` makes one. A `GradientTape` can differentiate what is
    computed from them. `==` is elementwise, so a tensor cannot be hashed.

    Attributes
    ----------
    shape : tuple of int
        The size of each axis.
    dtype : dtype
        A NumPy dtype, or `mk.string`, `mk.variant` or `mk.resource`.

    Raises
    ------
    TypeError
        If the class is called directly.

    Examples
    --------
    >>> t = mk.constant([[1, 2], [3, 4]])
    >>> t[0] * 10
    Tensor([10, 20], shape=(2,), dtype=int32)
    >>> int(np.sum(t))
    10
    """

    def __cinit__(self):
        self._serial = next_serial()

    def __init__(self, *args, **kwargs):
        raise TypeError("Make a Tensor with mapkit.constant(value)")

    cdef cnp.ndarray array(self):
        if self._data is None:
            if self._packed is None:
                box = np.empty((), object)
                box[()] = self
                return box  # Caching it would make a cycle that is never collected.
            made = self._packed.to_array(self.shape)
            with cython.critical_section(self):
                if self._data is None:  # Another thread may have set it first, and be using it.
                    publish()
                    self._data = made
        return self._data

    @property
    def _array(self):
        """The data, for kernels, which must not change it."""
        return self.array()

    cdef Strings strings(self):
        if self._packed is None:
            made = <Strings?>pack(self._data)
            with cython.critical_section(self):
                if self._packed is None:
                    publish()
                    self._packed = made
        return self._packed

    @property
    def _strings(self):
        return self.strings()

    cpdef Tensor _twin(self):
        """Return the same value as a new tensor, which no tape is watching."""
        cdef Tensor twin = Tensor.__new__(Tensor)
        twin.shape = self.shape
        twin.dtype = self.dtype
        twin._data = self._data
        twin._packed = self._packed
        twin._is_borrowed = self._is_borrowed
        return twin

    @property
    def ndim(self):
        """The number of axes."""
        return len(self.shape)

    @property
    def size(self):
        """The number of elements."""
        return math.prod(self.shape)

    def numpy(self):
        """Return a read-only view of the data, through which no gradient flows.

        Returns
        -------
        numpy.ndarray
            The elements. Strings are `bytes` in an object array.

        Examples
        --------
        >>> mk.constant(["a", "b"]).numpy()
        array([b'a', b'b'], dtype=object)
        """
        cdef cnp.ndarray array = self.array()
        cdef cnp.ndarray view = array.view()
        # Lock the base array too, or NumPy would let the caller make the view writable again.
        owner = (<object>view).base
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
        """Make pandas' operators defer to this tensor, but only while a tape is watching it."""
        return operators.pandas_priority(self) if recording else None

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
        if recording:
            operators.check_number(self)
        return float(scalar(self))

    def __complex__(self):
        if recording:
            operators.check_number(self)
        return complex(scalar(self))

    def __index__(self):
        return scalar(self).__index__()

    def __format__(self, str style):
        return format(scalar(self)[()], style) if style else repr(self)

    def item(self):
        """Return the only element as a Python value.

        Returns
        -------
        bool, int, float, complex or bytes
            The element.

        Raises
        ------
        ValueError
            If the tensor does not have exactly one element.
        """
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
        """The tensor with its axes reversed."""
        return np.transpose(self)

    def astype(self, dtype):
        """Cast the elements to another numeric dtype.

        Parameters
        ----------
        dtype : dtype
            The dtype of the result.

        Returns
        -------
        Tensor
            A tensor of the same shape.

        Raises
        ------
        TypeError
            If the dtypes differ and either is not numeric.

        Examples
        --------
        >>> mk.constant([1, 2]).astype(mk.float32)
        Tensor([1., 2.], shape=(2,), dtype=float32)
        """
        return operators.cast(self, dtype)

    def reshape(self, *shape):
        """Give the elements a new shape, as `numpy.reshape` does.

        Parameters
        ----------
        *shape : int or tuple of int
            The new sizes. One may be -1, to be inferred from the others.

        Returns
        -------
        Tensor
            The same elements, in the same order.

        Raises
        ------
        ValueError
            If the shape has a different number of elements.
        """
        return np.reshape(self, shape[0] if len(shape) == 1 else shape)

    def transpose(self, *axes):
        """Permute the axes, as `numpy.transpose` does.

        Parameters
        ----------
        *axes : int or tuple of int
            The new order of the axes. By default they are reversed.

        Returns
        -------
        Tensor
            The transposed tensor.

        Raises
        ------
        ValueError
            If `axes` is not a permutation of the tensor's axes.
        """
        return np.transpose(self, axes[0] if len(axes) == 1 else axes or None)

    def sum(self, *arguments, **options):
        """Return the sum of the elements, as `numpy.sum` does.

        Parameters
        ----------
        *arguments, **options
            Passed to `numpy.sum`. The gradient supports `axis` and `keepdims`.

        Returns
        -------
        Tensor
            The sum over `axis`, or over all axes.
        """
        return np.sum(self, *arguments, **options)

    def mean(self, *arguments, **options):
        """Return the mean of the elements, as `numpy.mean` does.

        Parameters
        ----------
        *arguments, **options
            Passed to `numpy.mean`. The gradient supports `axis` and `keepdims`.

        Returns
        -------
        Tensor
            The mean over `axis`, or over all axes.
        """
        return np.mean(self, *arguments, **options)

    def max(self, *arguments, **options):
        """Return the maximum of the elements, as `numpy.max` does.

        Parameters
        ----------
        *arguments, **options
            Passed to `numpy.max`. The gradient supports `axis` and `keepdims`.

        Returns
        -------
        Tensor
            The maximum over `axis`, or over all axes.
        """
        return np.max(self, *arguments, **options)

    def min(self, *arguments, **options):
        """Return the minimum of the elements, as `numpy.min` does.

        Parameters
        ----------
        *arguments, **options
            Passed to `numpy.min`. The gradient supports `axis` and `keepdims`.

        Returns
        -------
        Tensor
            The minimum over `axis`, or over all axes.
        """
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
    """A scalar tensor whose only element is itself: a table, a map or a list."""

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
    """Wrap a caller's numeric array for one op, with no copy. To keep it longer, call `retain`."""
    array = PyArray_View(array, NULL, NULL)  # The caller cannot reshape or retype a private view.
    cdef Tensor tensor = wrap(array, array.descr)
    tensor._is_borrowed = True
    return tensor


cdef cnp.ndarray copy_of(cnp.ndarray numbers):
    cdef size_t size = cnp.PyArray_NBYTES(numbers)
    if size < BRIEF_BYTES or not cnp.PyArray_IS_C_CONTIGUOUS(numbers):
        return numbers.copy()
    cdef cnp.ndarray copy = allocate_array(
        numbers.descr, cnp.PyArray_NDIM(numbers), cnp.PyArray_DIMS(numbers)
    )
    cdef char* target = data_of(copy)
    cdef const char* source = data_of(numbers)
    with nogil:
        copy_memory(target, source, size)
    return copy


cpdef Tensor retain(Tensor tensor):
    """Return a tensor that is safe to keep: a copy if the array still belongs to the caller."""
    return adopt(copy_of(tensor._data)) if tensor._is_borrowed else tensor


cpdef Tensor adopt(cnp.ndarray array, dtype=None):
    """Wrap an array that nobody will change. `dtype` says what an object array holds."""
    if cnp.PyArray_TYPE(array) != cnp.NPY_OBJECT:
        return wrap(array, array.descr)
    if dtype is not STRING and cnp.PyArray_NDIM(array) == 0:
        return (<Tensor?>array[()])._twin()
    return wrap(array, dtype)


def adopt_copy(cnp.ndarray array not None, dtype):
    """Rebuild a tensor from a pickle. Saved pickles name this function, so it must not move."""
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
