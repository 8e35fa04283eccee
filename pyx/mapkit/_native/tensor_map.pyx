"""TensorMap: a persistent hash trie.

Each level uses four more bits of the key's hash. A slot holds None, a deeper node, or an Entry,
which sits as high as it can. Keys with the very same hash are chained.
An update copies one path.
"""

cimport cython
cimport numpy as cnp
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy

from mapkit._native.support.arrays cimport data_of, dense
from mapkit._native.text.strings cimport Strings
from mapkit._native.tensor cimport Handle, Tensor, retain
from mapkit._native.trie cimport BITS, WIDTH, slot_of, untrack_unless_cyclic, with_slot

from mapkit._base import dtypes
from mapkit._base.operators import operators

cnp.import_array()

cdef object STRING = dtypes.string
cdef object VARIANT = dtypes.variant
cdef frozenset NO_DTYPES = frozenset()
cdef uint64_t hash_mask = <uint64_t>-1


def keep_hash_bits(bits):
    """Test hook: keep only this many bits of each hash. Maps made before it become unusable."""
    global hash_mask
    hash_mask = (1 << bits) - 1


@cython.final
@cython.no_gc_clear
cdef class Entry:
    cdef uint64_t hash
    cdef bytes identity
    cdef Tensor key
    cdef Tensor value
    cdef int64_t order  # of first insertion
    cdef Entry next


cdef Entry linked(Entry entry, Entry rest):
    cdef Entry copy = Entry.__new__(Entry)
    copy.hash, copy.identity, copy.order = entry.hash, entry.identity, entry.order
    copy.key, copy.value, copy.next = entry.key, entry.value, rest
    untrack_unless_cyclic(copy, copy.value, rest)
    return copy


cdef bytes identify(Tensor key):
    """The key's dtype, shape and bytes, as one string."""
    cdef size_t rank = len(key.shape), offset_bytes = 0, size, axis
    cdef const char* data
    cdef Strings strings = None
    cdef cnp.ndarray array
    if key.dtype is STRING:
        strings = key.strings()
        data, size = strings.data.data, strings.offsets()[strings.count]
        offset_bytes = 8 * strings.count
    elif key._data is None or cnp.PyArray_TYPE(key._data) == cnp.NPY_OBJECT:
        raise TypeError("a handle cannot be a key")
    else:
        array = dense(key._data)
        data, size = data_of(array), cnp.PyArray_NBYTES(array)
    cdef bytes identity = PyBytes_FromStringAndSize(NULL, 3 + 8 * rank + offset_bytes + size)
    cdef char* out = PyBytes_AS_STRING(identity)
    cdef int64_t length
    out[0] = array.descr.kind if strings is None else b"S"
    out[1] = cnp.PyArray_ITEMSIZE(array) if strings is None else 0
    out[2] = rank
    for axis in range(rank):
        length = key.shape[axis]
        memcpy(out + 3 + 8 * axis, &length, 8)
    if strings is not None:
        memcpy(out + 3 + 8 * rank, strings.offsets() + 1, offset_bytes)
    memcpy(out + 3 + 8 * rank + offset_bytes, data, size)
    return identity


cdef inline uint64_t hash_of(bytes identity) except? 0:
    return <uint64_t>hash(identity) & hash_mask  # seeded by Python


cdef Entry find(node, uint64_t hash, bytes identity):
    cdef uint64_t rest = hash
    while type(node) is tuple:
        node = (<tuple>node)[rest % WIDTH]
        rest >>= BITS
    cdef Entry entry = <Entry>node
    while entry is not None and (entry.hash != hash or entry.identity != identity):
        entry = entry.next
    return entry


cdef object replace(node, int shift, Entry old, Entry new):
    """The node without `old` and with `new`, which have one key. Either may be None."""
    cdef uint64_t hash = new.hash if old is None else old.hash
    cdef Entry chain, entry
    cdef size_t slot
    if shift > 0 and type(node) is not tuple:  # the root is always a node: see trie.pxd
        entry = <Entry>node
        if entry is None or entry.hash == hash:
            chain = new
            while entry is not None:
                if entry is not old:
                    chain = linked(entry, chain)
                entry = entry.next
            return chain
        node = with_slot(None, (entry.hash >> shift) % WIDTH, entry)
    slot = (hash >> shift) % WIDTH
    return with_slot(node, slot, replace(slot_of(node, slot), shift + BITS, old, new))


cdef int collect(node, list entries) except -1:
    if type(node) is tuple:
        for child in <tuple>node:
            collect(child, entries)
        return 0
    while node is not None:
        entries.append(((<Entry>node).order, (<Entry>node).key, (<Entry>node).value))
        node = (<Entry>node).next
    return 0


@cython.final
@cython.no_gc_clear
cdef class TensorMap(Handle):
    """A map from tensors to tensors. It never changes: `mapkit.map_ops` makes new versions."""

    cdef object root
    cdef Py_ssize_t count
    cdef int64_t insertions
    cdef readonly frozenset _key_dtypes  # of every key that this version or an earlier one had

    _kind = "map"

    def __cinit__(self):
        self.shape = ()
        self.dtype = VARIANT
        self._key_dtypes = NO_DTYPES

    def __init__(self):
        pass

    cpdef Tensor _twin(self):
        cdef TensorMap twin = TensorMap.__new__(TensorMap)
        twin.root, twin.count, twin.insertions = self.root, self.count, self.insertions
        twin._key_dtypes = self._key_dtypes
        return twin

    def _get(self, Tensor key not None):
        """The key's value, or None."""
        cdef bytes identity = identify(key)
        cdef Entry entry = find(self.root, hash_of(identity), identity)
        return None if entry is None else entry.value._twin()

    def _with(self, Tensor key not None, Tensor value not None):
        cdef TensorMap result = <TensorMap>self._twin()
        cdef Entry new = Entry.__new__(Entry)
        new.identity = identify(key)
        new.hash = hash_of(new.identity)
        new.value = retain(value)
        untrack_unless_cyclic(new, new.value, None)
        cdef Entry old = find(self.root, new.hash, new.identity)
        if old is None:
            new.key, new.order = retain(key), self.insertions
            result.insertions += 1
            result.count += 1
            if key.dtype not in self._key_dtypes:
                result._key_dtypes = self._key_dtypes | {key.dtype}
        else:
            new.key, new.order = old.key, old.order
        result.root = replace(self.root, 0, old, new)
        return result

    def _without(self, Tensor key not None):
        """The map without the key, and the value that it had, or None."""
        cdef TensorMap result = <TensorMap>self._twin()
        cdef bytes identity = identify(key)
        cdef Entry old = find(self.root, hash_of(identity), identity)
        if old is None:
            return result, None
        result.root = replace(self.root, 0, old, None)
        result.count -= 1
        return result, old.value._twin()

    def _entries(self):
        """(key, value) pairs in order of insertion, which no tape follows from the map."""
        cdef list entries = []
        collect(self.root, entries)
        entries.sort()  # the orders differ, so tensors are never compared
        return [((<Tensor>key)._twin(), (<Tensor>value)._twin()) for _, key, value in entries]

    def keys(self):
        """The keys, in order of first insertion."""
        return [key for key, _ in self._entries()]

    def values(self):
        return [self[key] for key in self.keys()]

    def items(self):
        return [(key, self[key]) for key in self.keys()]

    @property
    def _length(self):
        return self.count

    def __len__(self):
        return self.count

    def __bool__(self):
        return self.count > 0

    def __contains__(self, key):
        return operators.map_contains(self, key)

    def __getitem__(self, key):
        return operators.map_item(self, key)

    def __iter__(self):
        raise TypeError(
            "A TensorMap cannot be iterated or unpacked: use .keys() or .items(). "
            "tensor_map_erase returns only the map; tensor_map_pop returns the map and the value."
        )

    def __reduce__(self):
        return map_of, (self._entries(),)

    def __repr__(self):
        return operators.describe_map(self)


def map_of(entries):
    result = TensorMap()
    for key, value in entries:
        result = result._with(key, value)
    return result
