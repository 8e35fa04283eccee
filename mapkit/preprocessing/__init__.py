"""Keras's lookup and hashing layers: the same arguments and the same ids, as NumPy arrays."""

from mapkit.preprocessing._hashing import Hashing
from mapkit.preprocessing._lookup import IntegerLookup, StringLookup

__all__ = ["Hashing", "IntegerLookup", "StringLookup"]

# Pickles then use the public names, which never move.
for _class in (Hashing, IntegerLookup, StringLookup):
    _class.__module__ = __name__
