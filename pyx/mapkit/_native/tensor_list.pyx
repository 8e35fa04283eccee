"""TensorList: a persistent sparse trie of elements, laid over the rows of one array.

A list made from a tensor keeps that tensor whole, as its base. So making, gathering and stacking
the list cost no more than in NumPy. Elements written later go in the trie, each level of which uses
four bits of the index, highest first. An element that is in neither is unset, so a long list costs
nothing until it is filled.
"""

import functools

cimport cython
cimport numpy as cnp
from libc.stdint cimport int64_t

from mapkit._native.support.arrays cimport data_of, require_int64
from mapkit._native.tensor cimport Handle, Tensor, adopt, retain
from mapkit._native.trie cimport BITS, WIDTH, slot_of, with_slot

from mapkit._base import dtypes
from mapkit._base.operators import operators
from mapkit._shapes import join

cnp.import_array()

cdef object VARIANT = dtypes.variant, RESOURCE = dtypes.resource
cdef object CLEARED = object()  # A leaf that marks a row of the base array as unset.
cdef int64_t MAX_LENGTH = <int64_t>1 << 56  # A longer list would need shifts of 64 bits or more.


cdef object store(node, int shift, int64_t index, leaf):
    cdef size_t slot = (index >> shift) % WIDTH
    if shift > 0:
        leaf = store(slot_of(node, slot), shift - BITS, index, leaf)
    return with_slot(node, slot, leaf)


cdef object truncate_node(node, int shift, int64_t length):
    """The node without the leaves from `length` on."""
    cdef size_t slot = (length >> shift) % WIDTH
    if node is None:
        return None
    partial = truncate_node(slot_of(node, slot), shift - BITS, length) if shift > 0 else None
    return with_slot(node, slot, partial, slot)


cdef int collect(
    node, int shift, int64_t first, int64_t start, list indices, list elements
) except -1:
    """Append the leaves from `start` on. The node begins at `first`."""
    cdef int64_t slot, index
    if node is None:
        return 0
    for slot in range(WIDTH):
        index = first + (slot << shift)
        child = (<tuple>node)[slot]
        if child is None or index + (<int64_t>1 << shift) <= start:
            continue
        if shift > 0:
            collect(child, shift - BITS, index, start, indices, elements)
        else:
            indices.append(index)
            elements.append(None if child is CLEARED else child)
    return 0


cdef bint has_element(node) except -1:
    if type(node) is not tuple:
        return node is not None and node is not CLEARED
    for child in <tuple>node:
        if has_element(child):
            return True
    return False


@cython.final
@cython.no_gc_clear
cdef class TensorList(Handle):
    """An immutable list of tensors of one dtype, through which gradients flow.

    The functions of `mapkit.list_ops` make lists and return updated versions, leaving the old ones
    as they were. Elements that were never set take no memory and read as zeros.

    A list supports `len`, iteration and indexing by one integer, which may be negative. An index
    out of range raises an `IndexError`.

    Attributes
    ----------
    element_dtype : dtype
        The dtype of every element.
    element_shape : tuple or None
        The shape that every element must fit. None stands for an unknown size or rank.
    max_num_elements : int
        The greatest length allowed, or -1 for no limit.

    Raises
    ------
    TypeError
        If the class is called directly.

    Examples
    --------
    >>> first = mk.list_ops.tensor_list_from_tensor([1, 2], element_shape=[])
    >>> second = mk.list_ops.tensor_list_push_back(first, 3)
    >>> len(first), [int(element) for element in second]
    (2, [1, 2, 3])
    """

    cdef readonly object element_dtype
    cdef readonly tuple element_shape  # None for an open rank or size
    cdef readonly int64_t max_num_elements  # -1 for no limit
    cdef readonly cnp.ndarray _base
    cdef readonly int64_t _base_length  # the rows of the base that are still in the list
    cdef readonly int64_t _weight  # An upper bound on the number of set elements.
    cdef int64_t length
    cdef object root
    cdef int shift  # An index is shifted right by this much to find its slot in the root.
    cdef tuple first_shape  # The shape of the first element that was ever set.
    cdef bint is_ragged  # Whether an element of any other shape was ever set.

    _kind = "list"

    def __cinit__(self):
        self.shape = ()
        self.dtype = VARIANT

    def __init__(self):
        raise TypeError("Make a TensorList with the functions of mapkit.list_ops")

    cpdef Tensor _twin(self):
        cdef TensorList twin = TensorList.__new__(TensorList)
        twin.element_dtype, twin.element_shape = self.element_dtype, self.element_shape
        twin.max_num_elements, twin.length = self.max_num_elements, self.length
        twin._base, twin._base_length, twin._weight = self._base, self._base_length, self._weight
        twin.root, twin.shift = self.root, self.shift
        twin.first_shape, twin.is_ragged = self.first_shape, self.is_ragged
        return twin

    cdef object leaf(self, int64_t index):
        cdef int shift = self.shift
        node = self.root if 0 <= index >> shift < WIDTH else None
        while node is not None and shift >= 0:
            node = (<tuple>node)[(index >> shift) % WIDTH]
            shift -= BITS
        return node

    # `resize` and `write` change the list in place, so call them only on a fresh, unshared copy.

    cdef int resize(self, int64_t length) except -1:
        if not 0 <= length <= MAX_LENGTH:
            raise ValueError("the length is out of range")
        if length < self.length and length >> self.shift < WIDTH:
            self.root = truncate_node(self.root, self.shift, length)
        self.length = length
        self._weight = min(self._weight, length)
        self._base_length = min(self._base_length, length)
        if self._base_length == 0:
            self._base = None
        return 0

    cdef int write(self, int64_t index, Tensor element) except -1:
        if not 0 <= index < self.length:
            raise IndexError(index)
        while index >> self.shift >= WIDTH:
            self.root = with_slot(None, 0, self.root)
            self.shift += BITS
        if element is None:
            leaf = CLEARED if index < self._base_length else None
        else:
            leaf = retain(element)
            if self.first_shape is None:
                self.first_shape = element.shape
            self.is_ragged |= element.shape != self.first_shape
            self._weight = min(self._weight + 1, self.length)
        self.root = store(self.root, self.shift, index, leaf)
        return 0

    def _get(self, int64_t index):
        """The element, or None if it is unset."""
        leaf = self.leaf(index)
        if leaf is None and 0 <= index < self._base_length:
            return adopt(self._base[index, ...], self.element_dtype)
        return None if leaf is None or leaf is CLEARED else (<Tensor>leaf)._twin()

    def _with(self, int64_t length, int64_t index, Tensor element):
        """Return the list resized to `length`, with `element` at `index` if that is in range.

        An `element` of None unsets that position.
        """
        cdef TensorList result = <TensorList>self._twin()
        result.resize(length)
        if index < length:
            result.write(index, element)
        return result

    def _with_all(self, int64_t length, elements=()):
        """As `_with`, for any number of (index, element) pairs, in order."""
        cdef TensorList result = <TensorList>self._twin()
        result.resize(length)
        for index, element in elements:
            result.write(index, element)
        return result

    def _written(self, int64_t start=0):
        """Return the trie's indices from `start` on, sorted, and their elements or None."""
        cdef list indices = [], elements = []
        collect(self.root, self.shift, 0, start, indices, elements)
        return indices, elements

    def _written_at(self, cnp.ndarray indices not None):
        """Like `_written`, for the int64 `indices` alone. Returns positions in `indices`."""
        indices = require_int64(indices, 1)
        cdef list positions = [], elements = []
        cdef Py_ssize_t position
        for position in range(0 if self.root is None else indices.shape[0]):
            leaf = self.leaf((<int64_t*>data_of(indices))[position])
            if leaf is not None:
                positions.append(position)
                elements.append(None if leaf is CLEARED else leaf)
        return positions, elements

    def _entries(self, int64_t start=0):
        """(index, element) for the set elements from `start` on, in order."""
        indices = list(range(start, self._base_length))
        indices += self._written(max(start, self._base_length))[0]
        elements = [(index, self._get(index)) for index in indices]
        return [pair for pair in elements if pair[1] is not None]

    def _set_shapes(self):
        """Return the shapes of the set elements. Only a list of mixed shapes is searched."""
        if not self.is_ragged and (
            (self._base_length > 0 and self.leaf(0) is None) or has_element(self.root)
        ):
            return [self.first_shape]
        return [element.shape for _, element in self._entries()]

    @property
    def _contents(self):
        """For inference: what the shapes of the set elements have in common."""
        return functools.reduce(join, self._set_shapes(), None)

    @property
    def _length(self):
        return self.length

    def __len__(self):
        return self.length

    def __bool__(self):
        return self.length > 0

    def __getitem__(self, index):
        return operators.list_item(self, index)

    def __iter__(self):
        return map(self.__getitem__, range(self.length))

    def __reduce__(self):
        base = None
        if self._base is not None:
            base = adopt(self._base[:self._base_length], self.element_dtype)
        settings = self.element_dtype, self.element_shape, self.max_num_elements
        return restore_list, (settings, base, self.length, self._written())

    def __repr__(self):
        return operators.describe_list(self)


cpdef TensorList unset_list(
    element_dtype, tuple element_shape, int64_t length, int64_t max_num_elements=-1
):
    cdef TensorList result = TensorList.__new__(TensorList)
    result.element_dtype, result.element_shape = element_dtype, element_shape
    result.max_num_elements = max_num_elements
    result.resize(length)
    return result


cpdef TensorList list_of_rows(Tensor tensor, tuple element_shape):
    cdef TensorList result = unset_list(tensor.dtype, element_shape, len(tensor))
    rows = retain(tensor).array()
    # Handles go in the trie, since NumPy frees an object array recursively and hides its items from
    # the garbage collector.
    if tensor.dtype is VARIANT or tensor.dtype is RESOURCE:
        elements = [adopt(rows[i, ...], tensor.dtype) for i in range(len(rows))]
        return result._with_all(len(rows), enumerate(elements))
    result.first_shape = tensor.shape[1:]
    result._base = rows if len(rows) else None
    result._base_length = result._weight = len(rows)
    return result


def restore_list(settings, base, length, written):
    """Rebuild a list from a pickle. Saved pickles name this function, so it must not move."""
    dtype, shape, max_num_elements = settings
    cdef TensorList result = unset_list(dtype, shape, 0)
    if base is not None:
        result = list_of_rows(base, shape)
    result.max_num_elements = max_num_elements
    return result._with_all(length, zip(*written))
