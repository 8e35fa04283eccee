"""Array helpers on NumPy's C API. Cython's memoryviews would add a microsecond to each call."""

cimport numpy as cnp
from cpython.ref cimport Py_INCREF


cdef extern from "numpy/arrayobject.h":
    enum:
        MOST_DIMENSIONS "NPY_MAXDIMS"
    object PyArray_NewFromDescr(
        type, cnp.dtype, int, const cnp.npy_intp*, const cnp.npy_intp*, void*, int, void*
    )


cdef inline cnp.ndarray allocate_array(cnp.dtype dtype, int rank, const cnp.npy_intp* dimensions):
    """An unfilled array; the items of an object array are NULL. Runs no Python code."""
    Py_INCREF(dtype)  # PyArray_NewFromDescr steals a reference
    return PyArray_NewFromDescr(cnp.ndarray, dtype, rank, dimensions, NULL, NULL, 0, NULL)


cdef inline cnp.ndarray new_array(cnp.dtype dtype, tuple shape):
    cdef cnp.npy_intp[MOST_DIMENSIONS] dimensions
    cdef Py_ssize_t axis
    if len(shape) > MOST_DIMENSIONS:
        from mapkit.errors import InvalidArgumentError
        raise InvalidArgumentError(
            f"The result has rank {len(shape)}, and an array at most {MOST_DIMENSIONS} dimensions"
        )
    for axis in range(len(shape)):
        dimensions[axis] = shape[axis]
    try:
        return allocate_array(dtype, len(shape), dimensions)
    except ValueError as error:  # more bytes than an address can count
        raise MemoryError(error) from None


cdef inline cnp.ndarray contiguous(cnp.ndarray array):
    """Return the array if it is C-contiguous and aligned, or else a copy that is."""
    if cnp.PyArray_ISCARRAY_RO(array):
        return array
    return cnp.PyArray_NewCopy(array, cnp.NPY_CORDER)


cdef inline char* data_of(cnp.ndarray array) noexcept:
    return <char*>cnp.PyArray_DATA(array)


cdef inline cnp.ndarray require_int64(cnp.ndarray array, int rank):
    """Check the array's rank and that its items have 8 bytes, and return it contiguous."""
    if cnp.PyArray_NDIM(array) != rank or cnp.PyArray_ITEMSIZE(array) != 8:
        raise TypeError(f"coordinates must be int64 and have rank {rank}")
    return contiguous(array)


cdef inline cnp.ndarray require_size(cnp.ndarray array, size_t count):
    """Check that the array holds `count` numbers, and return it contiguous."""
    if <size_t>cnp.PyArray_SIZE(array) != count or cnp.PyArray_TYPE(array) == cnp.NPY_OBJECT:
        raise TypeError(f"expected {count} numbers")
    return contiguous(array)


cdef inline cnp.ndarray view_memory(const void* start, cnp.dtype dtype, cnp.npy_intp count, owner):
    """A read-only vector over memory that `owner` keeps alive."""
    Py_INCREF(dtype)
    cdef cnp.ndarray array = PyArray_NewFromDescr(
        cnp.ndarray, dtype, 1, &count, NULL, <void*>start, 0, NULL
    )
    cnp.set_array_base(array, owner)
    return array
