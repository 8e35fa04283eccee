"""Sends arrays through Arrow's C data interface. Their buffers are shared and not copied."""

cimport cython
cimport numpy as cnp
from cpython.pycapsule cimport PyCapsule_GetPointer, PyCapsule_New
from cpython.ref cimport Py_DECREF, Py_INCREF
from libc.stdlib cimport calloc, free

from mapkit._native.arrow_structs cimport ArrowArray, ArrowSchema
from mapkit._native.support.arrays cimport contiguous, data_of

cnp.import_array()

cdef enum:
    NULLABLE = 2
    MOST_BUFFERS = 4


@cython.final
@cython.no_gc
cdef class Owner:
    """Keeps alive what one struct points to. The struct holds the only reference to it."""

    cdef object kept
    cdef const void* buffers[MOST_BUFFERS]
    cdef ArrowSchema schema  # this and the next three are for the child, if there is one
    cdef ArrowSchema* schemas
    cdef ArrowArray array
    cdef ArrowArray* arrays

    def __dealloc__(self):
        # A reader may have moved the child out, and then releases it itself.
        if self.schema.release != NULL:
            self.schema.release(&self.schema)
        if self.array.release != NULL:
            self.array.release(&self.array)


cdef void drop(void* owner) noexcept nogil:
    """A reader may release on any thread, and even after Python has ended."""
    if is_python_running():
        drop_with_gil(owner)


cdef extern from "Python.h" nogil:
    bint is_python_running "Py_IsInitialized"()


cdef void drop_with_gil(void* owner) noexcept with gil:
    Py_DECREF(<object>owner)


cdef void release_schema(ArrowSchema* schema) noexcept nogil:
    schema.release = NULL
    drop(schema.private_data)


cdef void release_array(ArrowArray* array) noexcept nogil:
    array.release = NULL
    drop(array.private_data)


cdef int fill_schema(ArrowSchema* schema, source, const char* name) except -1:
    cdef Owner owner = Owner()
    cdef bytes form = source.format.encode()
    cdef bint has_child = source.child is not None
    owner.kept, owner.schemas = form, &owner.schema
    if has_child:
        fill_schema(&owner.schema, source.child, "item")
    Py_INCREF(owner)
    schema[0] = ArrowSchema(
        form, name, NULL, NULLABLE, has_child, &owner.schemas, NULL, release_schema, <void*>owner
    )
    return 0


cdef int fill_array(ArrowArray* array, source) except -1:
    cdef Owner owner = Owner()
    cdef list buffers = [
        None if each is None else contiguous(<cnp.ndarray?>each)
        for each in source.buffers[:MOST_BUFFERS]
    ]
    cdef Py_ssize_t length = source.length, null_count = source.null_count, i
    cdef bint has_child = source.child is not None
    owner.kept, owner.arrays = buffers, &owner.array
    for i in range(len(buffers)):
        owner.buffers[i] = NULL if buffers[i] is None else data_of(buffers[i])
    if has_child:
        fill_array(&owner.array, source.child)
    Py_INCREF(owner)
    array[0] = ArrowArray(
        length, null_count, 0, len(buffers), has_child, &owner.buffers[0], &owner.arrays, NULL,
        release_array, <void*>owner,
    )
    return 0


cdef void free_schema(capsule) noexcept:
    cdef ArrowSchema* schema = <ArrowSchema*>PyCapsule_GetPointer(capsule, "arrow_schema")
    if schema.release != NULL:
        schema.release(schema)
    free(schema)


cdef void free_array(capsule) noexcept:
    cdef ArrowArray* array = <ArrowArray*>PyCapsule_GetPointer(capsule, "arrow_array")
    if array.release != NULL:
        array.release(array)
    free(array)


cdef object new_capsule(size_t size, const char* name, void (*destroy)(object) noexcept):
    cdef void* struct = calloc(1, size)
    if struct == NULL:
        raise MemoryError
    try:
        return PyCapsule_New(struct, name, destroy)
    except MemoryError:
        free(struct)
        raise


def capsules(source):
    """What `__arrow_c_array__` returns, for an `ArrowArray` of `libraries.arrow_writer`."""
    schema = new_capsule(sizeof(ArrowSchema), "arrow_schema", free_schema)
    array = new_capsule(sizeof(ArrowArray), "arrow_array", free_array)
    fill_schema(<ArrowSchema*>PyCapsule_GetPointer(schema, "arrow_schema"), source, "")
    fill_array(<ArrowArray*>PyCapsule_GetPointer(array, "arrow_array"), source)
    return schema, array
