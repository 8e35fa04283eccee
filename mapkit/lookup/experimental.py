"""The mutable tables of `mapkit.lookup`, under the names that TensorFlow gives them."""

from mapkit._lookup.mutable import DenseHashTable, MutableHashTable

__all__ = ["DenseHashTable", "MutableHashTable"]
