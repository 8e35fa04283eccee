"""Packs strings from lists, NumPy arrays and Arrow views, without making an object for each."""

cimport numpy as cnp
from cpython.sequence cimport PySequence_Fast_GET_SIZE, PySequence_Fast_ITEMS
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint32_t
from libc.string cimport memcpy

from mapkit._native.support.arrays cimport contiguous, data_of, new_array, require_size
from mapkit._native.support.free_threading cimport stable_items
from mapkit._native.support.gil cimport GilToken, release_gil, retake_gil
from mapkit._native.support.machine cimport copy_bytes, prefetch
from mapkit._native.support.threads cimport run_in_chunks
from mapkit._native.support.objects cimport read_string
from mapkit._native.text.strings cimport with_room

cnp.import_array()


cdef extern from "Python.h":
    void* raise_if_set "PyErr_Occurred"() except *


cdef extern from "numpy/arrayobject.h":
    ctypedef struct npy_string_allocator:
        pass
    ctypedef struct npy_packed_static_string:
        pass
    ctypedef struct npy_static_string:
        size_t size
        const char* buf
    ctypedef struct PyArray_StringDTypeObject:
        pass
    npy_string_allocator* NpyString_acquire_allocator(const PyArray_StringDTypeObject*)
    void NpyString_release_allocator(npy_string_allocator*)
    int NpyString_load(npy_string_allocator*, const npy_packed_static_string*, npy_static_string*)


cdef enum:
    LOOKAHEAD = 32
    TYPICAL_LENGTH = 8
    LONGEST_INLINE_VIEW = 12
    VIEWS_PER_CHUNK = 1 << 14


cdef struct View:  # Arrow's string view
    int32_t length
    int32_t prefix
    int32_t buffer
    int32_t offset


def pack(values):
    """Pack a flat list or tuple of str and bytes, or an array of strings of any kind.

    Returns None if `values` holds anything else, or a null.
    """
    cdef Strings packed = Strings()  # made first, since that may run code that changes `values`
    if type(values) is list or type(values) is tuple:
        values = stable_items(values)
        return pack_objects(packed, PySequence_Fast_ITEMS(values), PySequence_Fast_GET_SIZE(values))
    if not cnp.PyArray_Check(values) or values.dtype.kind not in "OSUT":
        return None
    if not values.dtype.isnative:
        values = values.astype(values.dtype.newbyteorder("="))
    cdef cnp.ndarray array = contiguous(values)
    kind = array.dtype.kind
    if kind == "O":
        return pack_objects(packed, <PyObject**>data_of(array), cnp.PyArray_SIZE(array))
    if not packed.make_room(cnp.PyArray_SIZE(array), 0):
        raise MemoryError
    if kind == "T":
        return pack_variable(packed, array)
    return pack_padded_bytes(packed, array) if kind == "S" else pack_code_points(packed, array)


cdef Strings pack_objects(Strings packed, PyObject** objects, size_t count):
    return packed if append_strings(packed, objects, count) == count else None


cdef size_t append_strings(Strings packed, PyObject** objects, size_t count) except? 0:
    """Append these objects up to the first that is not a str or bytes, and give how many."""
    cdef size_t used = packed.offsets()[packed.count], room = used + count * TYPICAL_LENGTH, i = 0
    if not packed.make_room(packed.count + count, room):
        raise MemoryError
    cdef int64_t* ends = packed.offsets() + packed.count + 1
    cdef char* data = packed.data.data
    cdef const char* start
    cdef Py_ssize_t length
    while i < count and objects[i] != NULL:
        if i + LOOKAHEAD < count:
            prefetch(objects[i + LOOKAHEAD])
            prefetch(<char*>objects[i + LOOKAHEAD] + 56)  # the text, if it starts a new cache line
        length = read_string(objects[i], &start)
        if length < 0:
            raise_if_set()
            break
        if used + length > room:
            room = used + length + (count - i) * TYPICAL_LENGTH
            if not packed.make_room(packed.count + count, room):
                raise MemoryError
            data = packed.data.data
        copy_bytes(data + used, start, length)
        used += length
        ends[i] = used
        i += 1
    packed.count += i
    return i


cdef Strings pack_padded_bytes(Strings packed, cnp.ndarray array):
    cdef size_t width = cnp.PyArray_ITEMSIZE(array), length, i
    cdef const char* start
    for i in range(<size_t>cnp.PyArray_SIZE(array)):
        start, length = data_of(array) + i * width, width
        while length > 0 and start[length - 1] == 0:
            length -= 1
        if not packed.append(start, length):
            raise MemoryError
    return packed


cdef Strings pack_code_points(Strings packed, cnp.ndarray array):
    cdef size_t width = cnp.PyArray_ITEMSIZE(array) // 4, used = 0, length, i, k
    cdef const uint32_t* points
    cdef uint32_t point
    for i in range(<size_t>cnp.PyArray_SIZE(array)):
        points, length = <const uint32_t*>data_of(array) + i * width, width
        while length > 0 and points[length - 1] == 0:
            length -= 1
        if not packed.make_room(i + 1, used + 4 * length):
            raise MemoryError
        for k in range(length):
            point = points[k]
            if point > 0x10FFFF or 0xD800 <= point <= 0xDFFF:
                raise ValueError(f"string {i} holds U+{point:04X}, which UTF-8 cannot encode")
            used += write_utf8(point, <unsigned char*>packed.data.data + used)
        packed.count += 1
        packed.offsets()[packed.count] = used
    return packed


cdef inline size_t write_utf8(uint32_t point, unsigned char* out) noexcept nogil:
    if point < 0x80:
        out[0] = point
        return 1
    cdef size_t length = 2 + (point >= 0x800) + (point >= 0x10000), k
    for k in range(length - 1, 0, -1):
        out[k] = 0x80 | point & 0x3F
        point >>= 6
    out[0] = 0xF00 >> length | point
    return length


cdef Strings pack_variable(Strings packed, cnp.ndarray array):
    cdef size_t width = cnp.PyArray_ITEMSIZE(array), i
    cdef npy_static_string text = npy_static_string(0, NULL)
    cdef const char* item
    missing = getattr(array.dtype, "na_object", None)
    cdef bytes missing_text = missing.encode() if isinstance(missing, str) else None
    cdef npy_string_allocator* allocator = NpyString_acquire_allocator(
        <PyArray_StringDTypeObject*>cnp.PyArray_DESCR(array)
    )
    try:
        for i in range(<size_t>cnp.PyArray_SIZE(array)):
            item = data_of(array) + i * width
            if NpyString_load(allocator, <const npy_packed_static_string*>item, &text) != 0:
                if missing_text is None:
                    return None
                text = npy_static_string(len(missing_text), missing_text)  # NumPy's rule too
            if not packed.append(text.buf, text.size):
                raise MemoryError
    finally:
        NpyString_release_allocator(allocator)
    return packed


def pack_views(cnp.ndarray views not None, list buffers not None, cnp.ndarray nulls):
    """Pack Arrow's string views. A view that `nulls` marks may hold garbage, and becomes empty."""
    cdef size_t count = cnp.PyArray_NBYTES(views) // sizeof(View), i
    cdef Strings packed = with_room(count, count * TYPICAL_LENGTH)
    cdef const char* start
    cdef cnp.ndarray buffer
    cdef View view
    views, buffers = contiguous(views), [contiguous(<cnp.ndarray?>each) for each in buffers]
    if nulls is not None:
        nulls = require_size(nulls, count)
    for i in range(count):
        start = data_of(views) + i * sizeof(View)
        memcpy(&view, start, sizeof(View))
        start += sizeof(view.length)
        if nulls is not None and data_of(nulls)[i]:
            view.length = 0
        if not 0 <= view.length <= LONGEST_INLINE_VIEW:
            if min(view.length, view.buffer, view.offset) < 0 or view.buffer >= len(buffers):
                raise ValueError(f"string view {i} is damaged")
            buffer = <cnp.ndarray>buffers[view.buffer]
            if <int64_t>view.offset + view.length > cnp.PyArray_NBYTES(buffer):
                raise ValueError(f"string view {i} is damaged")
            start = data_of(buffer) + view.offset
        if not packed.append(start, view.length):
            raise MemoryError
    return packed


cdef struct Viewing:
    const char* data
    const int64_t* offsets
    View* views


cdef void view_chunk(void* context, size_t start, size_t stop) noexcept nogil:
    cdef Viewing job = (<Viewing*>context)[0]
    cdef size_t length, i
    for i in range(start, stop):
        length = job.offsets[i + 1] - job.offsets[i]
        if length <= LONGEST_INLINE_VIEW:
            job.views[i] = View(length, 0, 0, 0)
        else:
            job.views[i], length = View(length, 0, 0, job.offsets[i]), sizeof(int32_t)
        copy_bytes(<char*>(job.views + i) + sizeof(int32_t), job.data + job.offsets[i], length)


def views_of(Strings strings not None):
    """Arrow's views of these strings, with their bytes as the one buffer."""
    if strings.offsets()[strings.count] > INT32_MAX:
        raise ValueError("a view reaches only 2 GiB into its buffer")
    cdef cnp.ndarray views = new_array(cnp.dtype("int32"), (strings.count, 4))
    cdef Viewing job = Viewing(strings.data.data, strings.offsets(), <View*>data_of(views))
    cdef size_t count = strings.count
    cdef GilToken token = release_gil(count * sizeof(View))
    run_in_chunks(view_chunk, &job, count, VIEWS_PER_CHUNK)
    retake_gil(token)
    return views
