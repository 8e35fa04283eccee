"""Hash tables and vocabularies. They take any array-like, and give NumPy arrays."""

from mapkit._lookup.initializers import (
    KeyValueTensorInitializer,
    TextFileIndex,
    TextFileInitializer,
)
from mapkit._lookup.mutable import DenseHashTable, MutableHashTable
from mapkit._lookup.static import StaticHashTable, StaticVocabularyTable
from mapkit._lookup.vocabulary import Vocabulary

__all__ = [
    "DenseHashTable",
    "KeyValueTensorInitializer",
    "MutableHashTable",
    "StaticHashTable",
    "StaticVocabularyTable",
    "TextFileIndex",
    "TextFileInitializer",
    "Vocabulary",
]

for _name in __all__:  # pickles name a class by its module, and only this one will stay
    globals()[_name].__module__ = __name__
