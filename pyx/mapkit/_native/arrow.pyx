"""Receives arrays through Arrow's C data interface, and exposes their buffers as NumPy arrays.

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
    """Owns a schema or an array that came from a stream, and releases it."""

    cdef ArrowSchema schema
    cdef ArrowArray array

    def __dealloc__(self):
        if self.array.release != NULL:
            self.array.release(&self.array)
        if self.schema.release != NULL:
            self.schema.release(&self.schema)


@cython.final
cdef class Chunk:
    """One Arrow array. The chunk of an empty stream has a type and no buffers."""

    cdef const ArrowSchema* schema
    cdef const ArrowArray* array
    cdef object owner
    cdef readonly str format
    cdef readonly int64_t length, offset, null_count, buffer_count

    def __init__(self):
        raise TypeError("chunks come from a Source")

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

    @property
    def name(self):
        return "" if self.schema.name == NULL else self.schema.name.decode("utf-8", "replace")

    def children(self):
        """The arrays of a list's values, of a struct's fields, or of run ends and their values."""
        cdef const ArrowArray* child
        cdef list children = []
        cdef int64_t i
        if self.array != NULL and self.array.n_children != self.schema.n_children:
            raise ValueError("the Arrow array lacks the children that its type has")
        for i in range(self.schema.n_children):
            child = NULL if self.array == NULL else self.array.children[i]
            children.append(chunk_of(self.schema.children[i], child, self))
        return children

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


@cython.final
cdef class Source:
    """The data of an object with `__arrow_c_array__` or `__arrow_c_stream__`.

    `type` is a chunk with no data. A stream is read only by `chunks`, so refusing its type does not
    use it up.
    """

    cdef readonly object given
    cdef readonly Chunk type
    cdef object capsule  # of a stream that has yet to be pulled
    cdef list pulled

    def __cinit__(self, given):
        cdef ArrowSchema* schema
        cdef ArrowArray* array
        cdef ArrowArrayStream* stream
        cdef Received header
        self.given = given
        if hasattr(given, "__arrow_c_array__"):
            first, second = given.__arrow_c_array__()
            schema = <ArrowSchema*>PyCapsule_GetPointer(first, "arrow_schema")
            array = <ArrowArray*>PyCapsule_GetPointer(second, "arrow_array")
            if schema.release == NULL or array.release == NULL:
                raise ValueError("the Arrow array was already released")
            self.type = chunk_of(schema, NULL, first)
            self.pulled = [chunk_of(schema, array, (first, second))]
        else:
            self.capsule, header = given.__arrow_c_stream__(), Received()
            stream = stream_in(self.capsule)
            check(stream, stream.get_schema(stream, &header.schema))
            self.type = chunk_of(&header.schema, NULL, header)

    def chunks(self):
        """The chunks that have rows, or one empty chunk if there are none."""
        if self.pulled is None:
            capsule, self.capsule = self.capsule, None
            if capsule is None:
                raise ValueError("the Arrow stream failed")
            self.pulled = pull(stream_in(capsule), self.type)
        return self.pulled


cdef ArrowArrayStream* stream_in(capsule) except NULL:
    cdef ArrowArrayStream* stream = <ArrowArrayStream*>PyCapsule_GetPointer(
        capsule, "arrow_array_stream"
    )
    if stream.release == NULL:
        raise ValueError("the Arrow stream was already released")
    return stream


cdef list pull(ArrowArrayStream* stream, Chunk empty):
    cdef Received part
    cdef list chunks = []
    cdef int status
    while True:
        part = Received()
        with nogil:  # the producer's threads may need the GIL
            status = stream.get_next(stream, &part.array)
        check(stream, status)
        if part.array.release == NULL:
            return chunks or [empty]
        if part.array.length:
            chunks.append(chunk_of(empty.schema, &part.array, (empty, part)))


cdef int check(ArrowArrayStream* stream, int status) except -1:
    if status == 0:
        return 0
    cdef const char* reason = stream.get_last_error(stream)
    cause = status if reason == NULL else reason.decode("utf-8", "replace")
    raise ValueError(f"the Arrow stream failed: {cause}")
