"""Joins the columns of a key into one string. Two such strings are equal only if all fields are.

A key is a fixed prefix, `head`, and then each field in turn. A number is stored as its bytes. A
string is stored as the letter s, its length in four bytes, and its bytes. Saved keys and the choice
of a key's shard depend on this encoding.
"""

cimport numpy as cnp
from libc.stdint cimport INT32_MAX, int64_t, uint32_t
from libc.string cimport memcmp, memcpy

from mapkit._native.support.arrays cimport contiguous, data_of, new_array
from mapkit._native.support.gil cimport GilToken, release_gil, retake_gil
from mapkit._native.support.machine cimport copy_bytes
from mapkit._native.support.memory cimport Block, release, reserve
from mapkit._native.support.threads cimport run_in_chunks
from mapkit._native.text.strings cimport Strings, with_room

cnp.import_array()

cdef enum:
    PREFIX = 5  # the bytes before a string
    SHORT = 16  # moving this many bytes costs less than a branch on a word's length
    KEYS_PER_CHUNK = 8192

cdef cnp.dtype BYTE = cnp.dtype("uint8")


cdef struct Field:
    const char* data
    const int64_t* offsets  # NULL for numbers
    size_t each  # per key: the bytes of its numbers, or the count of its strings
    int64_t size  # the bytes of all the strings


cdef struct Join:
    const Field* fields
    size_t field_count
    const char* head
    size_t head_bytes
    char* out
    int64_t* ends
    bint is_too_long


cdef size_t start_of(const Join* job, size_t key) noexcept nogil:
    cdef size_t start = key * job.head_bytes, n
    cdef const Field* field
    for n in range(job.field_count):
        field = job.fields + n
        if field.offsets == NULL:
            start += key * field.each
        else:
            start += key * field.each * PREFIX + field.offsets[key * field.each]
    return start


cdef void join_chunk(void* context, size_t start, size_t stop) noexcept nogil:
    cdef Join job = (<Join*>context)[0]
    cdef char* out = job.out + start_of(&job, start)
    cdef const char* end = job.out + start_of(&job, stop)
    cdef size_t key, n, i, length, longest = 0
    cdef int64_t first
    cdef uint32_t narrow
    cdef Field field
    for key in range(start, stop):
        if job.head_bytes:
            copy_bytes(out, job.head, job.head_bytes)
            out += job.head_bytes
        for n in range(job.field_count):
            field = job.fields[n]
            if field.offsets == NULL:
                if field.each == 8:
                    memcpy(out, field.data + key * 8, 8)
                else:
                    copy_bytes(out, field.data + key * field.each, field.each)
                out += field.each
                continue
            for i in range(key * field.each, (key + 1) * field.each):
                first = field.offsets[i]
                length = field.offsets[i + 1] - first
                out[0], narrow, longest = b"s", length, max(longest, length)
                memcpy(out + 1, &narrow, 4)
                if length <= SHORT and first + SHORT <= field.size and end - out >= PREFIX + SHORT:
                    memcpy(out + PREFIX, field.data + first, SHORT)  # the excess is overwritten
                else:
                    copy_bytes(out + PREFIX, field.data + first, length)
                out += PREFIX + length
        job.ends[key] = out - job.out
    if longest > INT32_MAX:
        (<Join*>context).is_too_long = True


def join_fields(list fields not None, size_t count, bytes head not None=b""):
    """Make `count` keys. Each field is an array or `Strings`, with an equal share for each key."""
    if count == 0:
        return Strings()
    fields = [each if type(each) is Strings else contiguous(<cnp.ndarray?>each) for each in fields]
    cdef Block block = Block(NULL, 0)
    if not reserve(&block, len(fields) * sizeof(Field)):
        raise MemoryError
    cdef Join job = Join(<Field*>block.data, len(fields), head, len(head), NULL, NULL, False)
    cdef Strings keys
    cdef GilToken token
    cdef size_t n
    try:
        for n in range(job.field_count):
            (<Field*>block.data)[n] = field_of(fields[n], count)
        keys = with_room(count, start_of(&job, count))
        job.out, job.ends, keys.count = keys.data.data, keys.offsets() + 1, count
        token = release_gil(start_of(&job, count))
        run_in_chunks(join_chunk, &job, count, KEYS_PER_CHUNK)
        retake_gil(token)
    finally:
        release(&block)
    if job.is_too_long:
        raise MemoryError("a string in a key of several must have fewer than 2^31 bytes")
    return keys


cdef Field field_of(source, size_t count) except *:
    cdef Strings strings = source if type(source) is Strings else None
    cdef size_t size = cnp.PyArray_NBYTES(source) if strings is None else strings.count
    if size % count:
        raise ValueError("a field does not have an equal share for each key")
    if strings is None:
        return Field(data_of(source), NULL, size // count, 0)
    return Field(strings.data.data, strings.offsets(), size // count, strings.offsets()[size])


def split_fields(Strings keys not None, list forms not None, bytes head not None=b""):
    """The reverse of `join_fields`.

    Each of `forms` is the byte width of a field of numbers, or minus the count of a field of
    strings. Numbers come back as rows of bytes. A key that does not have these fields raises
    ValueError.
    """
    cdef list fields = [
        Strings() if form < 0 else new_array(BYTE, (keys.count, form)) for form in forms
    ]
    cdef const char* at
    cdef const char* end
    cdef size_t key, n
    cdef bint is_headed
    for key in range(keys.count):
        at, end = keys.data.data + keys.offsets()[key], keys.data.data + keys.offsets()[key + 1]
        is_headed = end - at >= len(head) and not memcmp(at, <const char*>head, len(head))
        at = at + len(head) if is_headed else NULL
        for n in range(<size_t>len(fields)):
            at = read_field(fields[n], forms[n], key, at, end)
        if at != end:
            raise ValueError(f"key {key} does not have the table's columns")
    return fields


cdef const char* read_field(
    field, Py_ssize_t form, size_t key, const char* at, const char* end
) except? NULL:
    """Read a field, and return where the next starts; or NULL if the key is malformed so far."""
    cdef uint32_t length
    if form >= 0:
        if at == NULL or end - at < form:
            return NULL
        copy_bytes(data_of(field) + key * form, at, form)
        return at + form
    for _ in range(-form):
        if at == NULL or end - at < PREFIX or at[0] != b"s":
            return NULL
        memcpy(&length, at + 1, 4)
        if <size_t>(end - at - PREFIX) < length:
            return NULL
        if not (<Strings>field).append(at + PREFIX, length):
            raise MemoryError
        at += PREFIX + <size_t>length
    return at
