"""TensorMap: a persistent hash trie.

Each level uses four more bits of the key's hash. A slot holds None, a deeper node, or an Entry,
which is stored as near the root as it can be. Keys with equal hashes are chained. An update copies
only the nodes on the path from the root to its entry.
"""

cimport cython
cimport numpy as cnp
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy

from mapkit._native.support.arrays cimport contiguous, data_of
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
    cdef int64_t order  # Rises with each new key, to keep the order of insertion.
    cdef Entry next


cdef Entry prepend(Entry entry, Entry rest):
    """Return a copy of `entry` at the head of the collision chain `rest`."""
    cdef Entry copy = Entry.__new__(Entry)
    copy.hash, copy.identity, copy.order = entry.hash, entry.identity, entry.order
    copy.key, copy.value, copy.next = entry.key, entry.value, rest
    untrack_unless_cyclic(copy, copy.value, rest)
    return copy


cdef bytes encode_key(Tensor key):
    """Encode the key's dtype, shape and data as bytes, which are equal only for equal keys."""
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
        array = contiguous(key._data)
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
    return <uint64_t>hash(identity) & hash_mask  # Python randomises this hash in each process.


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
    """Return the node with `old` replaced by `new`, which has the same key. Either may be None."""
    cdef uint64_t hash = new.hash if old is None else old.hash
    cdef Entry chain, entry
    cdef size_t slot
    if shift > 0 and type(node) is not tuple:  # the root is always a node: see trie.pxd
        entry = <Entry>node
        if entry is None or entry.hash == hash:
            chain = new
            while entry is not None:
                if entry is not old:
                    chain = prepend(entry, chain)
                entry = entry.next
            return chain
        node = with_slot(None, (entry.hash >> shift) % WIDTH, entry)
    slot = (hash >> shift) % WIDTH
    return with_slot(node, slot, replace(slot_of(node, slot), shift + BITS, old, new))


cdef Entry first_entry(node):
    """Some entry under a node that is not None. A node with no entries is always None."""
    cdef size_t slot
    while type(node) is tuple:
        slot = 0
        while (<tuple>node)[slot] is None:
            slot += 1
        node = (<tuple>node)[slot]
    return <Entry>node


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
    """An immutable map from tensors to tensors, through which gradients flow.

    `TensorMap()` is empty. The functions of `mapkit.map_ops` return updated versions in O(log n),
    and leave the old ones as they were. Two keys are equal if their dtype, shape and bytes are.

    A map supports `len(m)`, `key in m` and `m[key]`, which raises a `KeyError` for a missing key.
    To iterate, use `keys`, `values` or `items`.

    Examples
    --------
    >>> empty = mk.TensorMap()
    >>> m = mk.map_ops.tensor_map_insert(empty, "a", 1.5)
    >>> float(m["a"]), "b" in m, len(empty)
    (1.5, False, 0)
    """

    cdef object root
    cdef Py_ssize_t count
    cdef int64_t insertions
    cdef readonly frozenset _key_dtypes  # Includes the dtypes of keys that were erased.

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
        cdef bytes identity = encode_key(key)
        cdef Entry entry = find(self.root, hash_of(identity), identity)
        return None if entry is None else entry.value._twin()

    def _with(self, Tensor key not None, Tensor value not None):
        cdef TensorMap result = <TensorMap>self._twin()
        cdef Entry new = Entry.__new__(Entry)
        new.identity = encode_key(key)
        new.hash = hash_of(new.identity)
        new.value = retain(value)
        untrack_unless_cyclic(new, new.value, None)
        cdef Entry old = find(self.root, new.hash, new.identity)
        if old is None:
            new.key = retain(key)
            result.add(new)
        else:
            new.key, new.order = old.key, old.order
            result.root = replace(self.root, 0, old, new)
        return result

    def _with_sole_entry_of(self, TensorMap other not None):
        """The map plus the entry of `other`; or None unless `other` has one entry, with a new key.

        This speeds up adding the gradient of a lookup, which is a map of one entry.
        """
        if other.count != 1:
            return None
        cdef Entry entry = first_entry(other.root)
        if find(self.root, entry.hash, entry.identity) is not None:
            return None
        cdef TensorMap result = <TensorMap>self._twin()
        result.add(prepend(entry, None))
        return result

    cdef int add(self, Entry new) except -1:
        """Add a new key in place. Both the map and the entry must be fresh and unshared."""
        new.order = self.insertions
        self.root = replace(self.root, 0, None, new)
        self.insertions += 1
        self.count += 1
        if new.key.dtype not in self._key_dtypes:
            self._key_dtypes = self._key_dtypes | {new.key.dtype}
        return 0

    def _without(self, Tensor key not None):
        """The map without the key, and the value that it had, or None."""
        cdef TensorMap result = <TensorMap>self._twin()
        cdef bytes identity = encode_key(key)
        cdef Entry old = find(self.root, hash_of(identity), identity)
        if old is None:
            return result, None
        result.root = replace(self.root, 0, old, None)
        result.count -= 1
        return result, old.value._twin()

    def _entries(self):
        """Return the (key, value) pairs in order of insertion, without recording on any tape."""
        cdef list entries = []
        collect(self.root, entries)
        entries.sort()  # each entry's `order` is unique, so tensors are never compared
        return [((<Tensor>key)._twin(), (<Tensor>value)._twin()) for _, key, value in entries]

    def keys(self):
        """Return the keys, in order of first insertion.

        Returns
        -------
        list of Tensor or tuple
            One tensor for each entry; or a tuple, for a key that mixes kinds.
        """
        return operators.map_keys(self)

    def values(self):
        """Return the values, in the order of `keys`.

        Returns
        -------
        list of Tensor
            One tensor for each entry. Gradients flow from them to the map.
        """
        return [self[key] for key in self.keys()]

    def items(self):
        """Return the entries, in the order of `keys`.

        Returns
        -------
        list of (Tensor, Tensor)
            The (key, value) pairs.
        """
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
    """Rebuild a map from a pickle. Saved pickles name this function, so it must not move."""
    result = TensorMap()
    for key, value in entries:
        result = result._with(key, value)
    return result
