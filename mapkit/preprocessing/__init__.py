"""Keras's layers for categories and text: the same arguments and results, as NumPy arrays."""

from mapkit.preprocessing._archive import load_keras
from mapkit.preprocessing._categories import CategoryEncoding
from mapkit.preprocessing._crossing import HashedCrossing
from mapkit.preprocessing._hashing import Hashing
from mapkit.preprocessing._lookup import IntegerLookup, StringLookup
from mapkit.preprocessing._text import TextVectorization

__all__ = [
    "CategoryEncoding",
    "HashedCrossing",
    "Hashing",
    "IntegerLookup",
    "StringLookup",
    "TextVectorization",
    "load_keras",
]

# Pickles then use the public names, which never move.
for _name in __all__:
    globals()[_name].__module__ = __name__
