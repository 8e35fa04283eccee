"""Receives arrays through Arrow's C data interface, and shows their buffers to NumPy.

The interface gives no buffer sizes: they follow from the producer's lengths and offsets.
"""

cimport cython
cimport numpy as cnp
from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy

from mapkit._native.arrow_structs cimport ArrowArray, ArrowArrayStream, ArrowSchema
from mapkit._native.support.arrays cimport new_array, view_memory

cnp.import_array()


@cython.final
cdef class Received:
    """Owns what a stream gave."""

    cdef ArrowSchema schema
    cdef ArrowArray array

    def __dealloc__(self):
        if self.array.release != NULL:
            self.array.release(&self.array)
        if self.schema.release != NULL:
            self.schema.release(&self.schema)


@cython.final
cdef class Chunk:
    """One Arrow array. That of an empty stream has a type and no buffers."""

    cdef const ArrowSchema* schema
    cdef const ArrowArray* array
    cdef object owner
    cdef readonly str format
    cdef readonly int64_t length, offset, null_count, buffer_count

    def __init__(self):
        raise TypeError("chunks come from receive()")

    def metadata(self):
        """The schema's keys and values, as bytes."""
        cdef const char* at = self.schema.metadata
        cdef int32_t pairs, length
        cdef list texts = []
        if at == NULL:
            return {}
        memcpy(&pairs, at, sizeof(pairs))
        at += sizeof(pairs)
        for _ in range(2 * <int64_t>pairs):  # each text follows its length
            memcpy(&length, at, sizeof(length))
            texts.append(at[sizeof(length):sizeof(length) + length])
            at += sizeof(length) + length
        return dict(zip(texts[::2], texts[1::2]))

    def buffer(self, int64_t position, cnp.dtype dtype not None, int64_t start, int64_t count):
        """A view of `count` items from `start`."""
        if count == 0:
            return new_array(dtype, (0,))
        if not self.has_buffer(position) or start < 0 or count < 0:
            raise ValueError(f"the Arrow array lacks buffer {position}, or has a negative size")
        cdef const char* first = <const char*>self.array.buffers[position]
        return view_memory(first + start * dtype.itemsize, dtype, count, self)

    cpdef bint has_buffer(self, int64_t position):
        return 0 <= position < self.buffer_count and self.array.buffers[position] != NULL

    def child(self):
        if self.schema.n_children != 1 or (self.array != NULL and self.array.n_children != 1):
            raise ValueError("the Arrow list has no child array")
        cdef const ArrowArray* child = NULL if self.array == NULL else self.array.children[0]
        return chunk_of(self.schema.children[0], child, self)

    def dictionary(self):
        """The values that this array's integers stand for, or None."""
        if self.schema.dictionary == NULL:
            return None
        cdef const ArrowArray* values = NULL if self.array == NULL else self.array.dictionary
        return chunk_of(self.schema.dictionary, values, self)


cdef Chunk chunk_of(const ArrowSchema* schema, const ArrowArray* array, owner):
    cdef Chunk chunk = Chunk.__new__(Chunk)
    chunk.schema, chunk.array, chunk.owner = schema, array, owner
    chunk.format = schema.format.decode("utf-8")
    if array != NULL:
        chunk.length, chunk.offset = array.length, array.offset
        chunk.null_count, chunk.buffer_count = array.null_count, array.n_buffers
    return chunk


def receive(source, check_type):
    """The chunks, at least one, of an object with `__arrow_c_array__` or `__arrow_c_stream__`.

    `check_type` first gets an empty chunk of that type, so a stream that it refuses is not used up.
    """
    if not hasattr(source, "__arrow_c_array__"):
        return receive_stream(source.__arrow_c_stream__(), check_type)
    first, second = source.__arrow_c_array__()
    cdef ArrowSchema* schema = <ArrowSchema*>PyCapsule_GetPointer(first, "arrow_schema")
    cdef ArrowArray* array = <ArrowArray*>PyCapsule_GetPointer(second, "arrow_array")
    if schema.release == NULL or array.release == NULL:
        raise ValueError("the Arrow array was already released")
    check_type(chunk_of(schema, NULL, first))
    return [chunk_of(schema, array, (first, second))]


cdef list receive_stream(capsule, check_type):
    cdef ArrowArrayStream* stream = <ArrowArrayStream*>PyCapsule_GetPointer(
        capsule, "arrow_array_stream"
    )
    cdef Received header = Received(), part
    cdef list chunks = []
    cdef int status
    if stream.release == NULL:
        raise ValueError("the Arrow stream was already released")
    status = stream.get_schema(stream, &header.schema)
    if status == 0:
        check_type(chunk_of(&header.schema, NULL, header))
    while status == 0:
        part = Received()
        with nogil:  # the producer's threads may need the GIL
            status = stream.get_next(stream, &part.array)
        if status == 0 and part.array.release == NULL:
            return chunks or [chunk_of(&header.schema, NULL, header)]
        if status == 0:
            chunks.append(chunk_of(&header.schema, &part.array, (header, part)))
    cdef const char* reason = stream.get_last_error(stream)
    cause = status if reason == NULL else reason.decode("utf-8", "replace")
    raise ValueError(f"the Arrow stream failed: {cause}")
