"""Hash tables and vocabularies. They take any array-like, and give NumPy arrays."""

from mapkit._lookup.base import Table
from mapkit._lookup.initializers import KeyValueTensorInitializer
from mapkit._lookup.mutable import DenseHashTable, MutableHashTable
from mapkit._lookup.static import StaticHashTable, StaticVocabularyTable
from mapkit._lookup.text_initializer import TextFileIndex, TextFileInitializer
from mapkit._lookup.vocabulary import Vocabulary
from mapkit._lookup.word_vectors import read_vectors
from mapkit.lookup import experimental

__all__ = [
    "DenseHashTable",
    "KeyValueTensorInitializer",
    "MutableHashTable",
    "StaticHashTable",
    "StaticVocabularyTable",
    "Table",
    "TextFileIndex",
    "TextFileInitializer",
    "Vocabulary",
    "experimental",
    "read_vectors",
]

# Pickles record a class's module, so give them the public one, which will not move.
for _name in __all__:
    if callable(globals()[_name]):
        globals()[_name].__module__ = __name__
