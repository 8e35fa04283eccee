"""Where the parts of an embedding's row are: its weights, its optimizer's state, its LRU links."""

cimport numpy as cnp
from libc.stdint cimport uint32_t


cdef struct Links:  # a row's neighbours in the order of use; see lru.pxd
    uint32_t older
    uint32_t newer


cdef struct RowLayout:  # offsets are in bytes from the start of the row, where the weights are
    int weight_type  # NumPy's type number, of the weights and of the state
    size_t dim
    size_t weight_bytes
    size_t state_offset
    size_t state_bytes
    size_t links_offset
    size_t row_bytes


cdef inline RowLayout layout_of(
    cnp.dtype dtype, size_t dim, size_t state_width, bint has_links
) except *:
    """Lay out a row of `dim` weights and `state_width` numbers of optimizer state."""
    cdef RowLayout row
    if dtype.type_num not in (cnp.NPY_FLOAT32, cnp.NPY_FLOAT64) or dtype.byteorder == b">":
        raise TypeError("an embedding's numbers are float32 or float64")
    row.weight_type, row.dim = dtype.type_num, dim
    row.weight_bytes, row.state_bytes = dim * dtype.itemsize, state_width * dtype.itemsize
    row.state_offset = row.weight_bytes
    row.links_offset = row.state_offset + row.state_bytes
    row.row_bytes = row.links_offset + (sizeof(Links) if has_links else 0)
    return row
