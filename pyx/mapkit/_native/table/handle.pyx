"""The compiled base of the object behind a table's handle: the fields that `shortcuts` reads."""

from mapkit._native.table.keys cimport Key, occurs_in

from mapkit._base import dtypes


cdef class TableHandle(Handle):
    def __init__(
        self, str kind not None, key_dtype, value_dtype, tuple key_shape not None,
        tuple value_shape not None, dict reserved not None,
    ):
        Handle.__init__(self, dtypes.resource)
        self.kind, self.key_dtype, self.value_dtype = kind, key_dtype, value_dtype
        self.key_shape, self.value_shape, self.reserved = key_shape, value_shape, reserved
        self.is_vocabulary = kind == "vocabulary"
        letter = getattr(key_dtype, "kind", None)
        self.has_plain_keys = not key_shape and (key_dtype is dtypes.string or letter in ("i", "u"))
        if letter in ("i", "u"):
            count = 1 << 8 * key_dtype.itemsize
            self.lowest_key = -count // 2 if letter == "i" else 0
            self.highest_key = count + self.lowest_key - 1

    @property
    def store(self):
        """Where the entries live. It is None until a static table is initialised."""
        return self.any_store

    @store.setter
    def store(self, store):
        old = self.any_store  # freeing it may run any code, so that waits until both are set
        self.any_store = store
        self.plain_store = store if self.has_plain_keys and isinstance(store, KeySet) else None
        del old

    def set_first_store(self, store):
        """Set the store unless there is one, in one atomic step. Returns the one that is set."""
        if self.any_store is None:
            self.store = store
        return self.any_store

    def reserved_among(self, keys):
        """The role of a reserved key that is among these encoded keys, or None."""
        cdef KeyBatch batch
        keys = (<KeySet?>self.any_store).view(keys, &batch, False)
        return self.find_reserved(&batch)

    cdef object find_reserved(self, const KeyBatch* batch):
        cdef bytes key
        for role, key in self.reserved.items():
            if occurs_in(batch, Key(key, len(key))):
                return role
        return None
