"""What differs on a free-threaded interpreter. With a GIL, each of these costs nothing.

Threads slow each other down when they write to one cache line, as they do in a shared object's
reference count. So what every call writes is kept in STRIPES copies, and a thread uses one of them.
"""

from cpython.object cimport PyObject


cdef extern from "Python.h":
    """
    #ifdef Py_GIL_DISABLED
    #define MK_IS_FREE_THREADED 1
    #define MK_STRIPES 16
    #define mk_stripe() ((size_t)(PyThreadState_GetUnchecked()->id % MK_STRIPES))
    #define mk_own_copy(copies) PyList_GetItemRef(copies, mk_stripe())
    #define mk_publish() __atomic_thread_fence(__ATOMIC_RELEASE)
    #else
    #define MK_IS_FREE_THREADED 0
    #define MK_STRIPES 1
    #define mk_stripe() ((size_t)0)
    #define mk_own_copy(copies) Py_NewRef(PyList_GET_ITEM(copies, 0))
    #define mk_publish() ((void)0)
    #endif

    #if defined(Py_GIL_DISABLED) && PY_VERSION_HEX >= 0x030E0000
    #define mk_defer_refcount(value) ((void)PyUnstable_Object_EnableDeferredRefcount(value))
    #else
    #define mk_defer_refcount(value) ((void)(value))
    #endif
    """
    const bint IS_FREE_THREADED "MK_IS_FREE_THREADED"
    enum:
        STRIPES "MK_STRIPES"

    # This thread's stripe. Threads that start one after another get different ones.
    size_t stripe "mk_stripe"()
    # This thread's item of a list of STRIPES items, which another thread may be replacing.
    object own_copy "mk_own_copy"(PyObject* copies)
    # Call it between making an object and setting a field that is read without a lock.
    void publish "mk_publish"()
    # Spare Python code from counting its references to an object that lasts as long as the process.
    void defer_refcount "mk_defer_refcount"(object value)


cdef inline object steady(values):
    """A list or tuple whose items stay put while no Python code runs: without a GIL, a tuple.

    A critical section would not do, since encoding a str may suspend it.
    """
    return tuple(values) if IS_FREE_THREADED else values
