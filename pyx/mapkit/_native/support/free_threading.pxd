"""Helpers for a free-threaded interpreter. With a GIL, each of them costs nothing.

Threads slow each other down when they write to one cache line, such as a shared object's reference
count. So data that every call writes is kept in STRIPES copies, and each thread uses one copy.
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
    # A release fence. Call it after making an object, before storing it in a field that other
    # threads read without a lock.
    void publish "mk_publish"()
    # Turn off most reference counting for an object that lasts as long as the process.
    void defer_refcount "mk_defer_refcount"(object value)


cdef inline object stable_items(values):
    """Return a list or tuple whose items no other thread can replace while C code reads them.

    With a GIL, that is `values` itself, as long as no Python code runs. Without one, it is a tuple
    copy: a critical section would not do, since encoding a str may suspend the section.
    """
    return tuple(values) if IS_FREE_THREADED else values
