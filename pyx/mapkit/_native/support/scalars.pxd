"""Makes an array of rank 0 for one number, without the general checks of NumPy's constructor.

It fills in the fields that the constructor would, from the same allocators, so the array is like
any other.
"""

cimport numpy as cnp
from cpython.object cimport PyObject


cdef extern from "numpy/arrayobject.h":
    """
    #define MK_NUMPY_TRACE_DOMAIN 389047 /* np.lib.tracemalloc_domain */

    static PyArrayObject *mk_decline(PyObject *unwanted) {
        Py_XDECREF(unwanted);
        PyErr_Clear();
        return (PyArrayObject *)Py_NewRef(Py_None);
    }

    static inline PyArrayObject *mk_try_scalar(PyObject *dtype) {
        static const PyDataMemAllocator *usual;
        PyObject *policy = PyDataMem_GetHandler();
        if (policy != PyDataMem_DefaultHandler
            || PyArray_Type.tp_basicsize != sizeof(PyArrayObject_fields))
            return mk_decline(policy);
        const PyDataMemAllocator *allocator = __atomic_load_n(&usual, __ATOMIC_RELAXED);
        if (allocator == NULL) {
            PyDataMem_Handler *handler = PyCapsule_GetPointer(policy, "mem_handler");
            __atomic_store_n(&usual, allocator = &handler->allocator, __ATOMIC_RELAXED);
        }
        PyArrayObject_fields *array = (void *)PyArray_Type.tp_alloc(&PyArray_Type, 0);
        if (array == NULL)
            return mk_decline(policy);
        array->descr = (PyArray_Descr *)Py_NewRef(dtype);
        size_t size = PyDataType_ELSIZE(array->descr);
        array->mem_handler = policy;
        array->data = allocator->malloc(allocator->ctx, size);
        if (array->data == NULL)
            return mk_decline((PyObject *)array);
        array->flags = NPY_ARRAY_CARRAY | NPY_ARRAY_F_CONTIGUOUS | NPY_ARRAY_OWNDATA;
        PyTraceMalloc_Track(MK_NUMPY_TRACE_DOMAIN, (uintptr_t)array->data, size);
        return (PyArrayObject *)array;
    }
    """
    # An unfilled array, whose dtype must be a number's or bool. It never raises. It gives None if
    # memory is short, the user has set a memory policy, or NumPy's arrays have another layout.
    cnp.ndarray try_scalar "mk_try_scalar"(PyObject* dtype)
