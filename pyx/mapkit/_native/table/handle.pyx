"""The compiled base of `_stores.table.Table`, the object that a table's handle refers to."""

cimport cython

from mapkit._native.support.free_threading cimport publish
from mapkit._native.table.keys cimport Key, occurs_in
from mapkit._native.tensor cimport Tensor

from mapkit._base import dtypes
from mapkit._base.violations import Violation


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
        self.key_form = KeyForm(<PyObject*>key_dtype, 0, 0, 0)
        if letter in ("i", "u"):
            self.key_form.width = key_dtype.itemsize
            count = 1 << 8 * key_dtype.itemsize
            self.key_form.lowest = -count // 2 if letter == "i" else 0
            self.key_form.highest = count + self.key_form.lowest - 1

    @property
    def store(self):
        """Where the entries live. It is None until a static table is initialised.

        Compiled calls use the store without holding a reference to it, so never replace a store
        that another thread can reach.
        """
        return self.any_store

    @store.setter
    def store(self, store):
        self.set_store(store)

    cdef void set_store(self, store) noexcept:
        # Freeing the old store may run any code, so keep it until both fields are set.
        old = self.any_store
        publish()
        self.any_store = store
        self.plain_store = store if self.has_plain_keys and isinstance(store, KeySet) else None
        del old

    def set_first_store(self, store):
        """Set the store unless there is one, in one atomic step. Returns the one that is set."""
        with cython.critical_section(self):
            if self.any_store is None:
                self.set_store(store)
        return self.any_store

    def readable(self):
        """Return the store, or raise a Violation if the table is not initialised."""
        if self.any_store is None:
            raise Violation("initialized")
        return self.any_store

    def encode(self, Tensor keys not None):
        """Encode keys for the store, and refuse any that is reserved."""
        cdef KeyBatch batch
        if self.plain_store is None:
            encoded = self.codec.encode(keys)
        else:
            encoded = keys.array() if self.plain_store.key_bytes else keys.strings()
        if self.reserved:
            encoded = (<KeySet?>self.any_store).view(encoded, &batch, False)
            if (role := self.find_reserved(&batch)) is not None:
                raise Violation("not_reserved", role)
        return encoded

    cdef object find_reserved(self, const KeyBatch* batch):
        cdef bytes key
        for role, key in self.reserved.items():
            if occurs_in(batch, Key(key, len(key))):
                return role
        return None
