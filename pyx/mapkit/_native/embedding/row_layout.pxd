"""Where the parts of an embedding's row are: weights, optimizer's state, LRU links and last use.

A row for serving has only weights, which may be float16, or int8 followed by a float32 scale.
"""

cimport numpy as cnp
from libc.stdint cimport uint32_t


cdef struct Links:  # a row's neighbours in the order of use; see lru.pxd
    # Without `volatile`, gcc 12 keeps the list's end in a register across stores that change it.
    volatile uint32_t older
    volatile uint32_t newer


cdef struct RowLayout:  # offsets are in bytes from the start of the row, where the weights are
    int weight_type  # NumPy's type number of the state, and of the weights as read
    int stored_type  # NumPy's type number of the weights as stored
    int rule  # the optimizer's Rule, whose moments are the row's state
    size_t dim
    size_t weight_bytes  # of the weights as read, after any unpacking
    size_t state_offset
    size_t state_bytes
    size_t links_offset
    size_t stamp_offset  # of a uint32: the step count at the row's last use
    size_t row_bytes


cdef inline RowLayout layout_of(cnp.dtype dtype, size_t dim, size_t state_width) except *:
    """Lay out a row of `dim` weights and `state_width` numbers of optimizer state."""
    cdef RowLayout row
    if dtype.type_num not in (cnp.NPY_FLOAT32, cnp.NPY_FLOAT64) or dtype.byteorder == b">":
        raise TypeError("an embedding's numbers are float32 or float64")
    row.weight_type, row.stored_type, row.dim = dtype.type_num, dtype.type_num, dim
    row.rule = 0
    row.weight_bytes, row.state_bytes = dim * dtype.itemsize, state_width * dtype.itemsize
    row.state_offset = row.weight_bytes
    row.links_offset = row.row_bytes = row.state_offset + row.state_bytes
    row.stamp_offset = row.links_offset + sizeof(Links)
    return row


cdef inline RowLayout packed(RowLayout row, cnp.dtype stored) except *:
    """The layout of a row for serving, which stores the float32 weights of `row` as `stored`."""
    row.stored_type = stored.type_num
    if row.weight_type != cnp.NPY_FLOAT32 or row.stored_type not in (cnp.NPY_FLOAT16, cnp.NPY_INT8):
        raise TypeError("only float32 weights are packed, as float16 or int8")
    row.row_bytes = 2 * row.dim if row.stored_type == cnp.NPY_FLOAT16 else row.dim + sizeof(float)
    row.state_offset, row.state_bytes = row.row_bytes, 0
    return row


cdef inline RowLayout with_order(RowLayout row, bint has_stamp) noexcept nogil:
    """The layout with LRU links, and optionally a stamp, padded to keep the weights aligned."""
    cdef size_t stamp_bytes = 8 if row.weight_type == cnp.NPY_FLOAT64 else 4
    row.row_bytes = row.stamp_offset + (stamp_bytes if has_stamp else 0)
    return row
