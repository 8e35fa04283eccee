"""Embeddings keyed by raw ids and strings, as PyTorch modules. Needs the extra `torch`."""

from mapkit._base.releases import require_release as _require_release

try:
    import torch as _torch  # noqa: F401
except ModuleNotFoundError as _error:
    raise ImportError("mapkit.torch needs PyTorch: install mapkit's extra 'torch'") from _error
else:
    _require_release("torch", ImportError)

from mapkit.torch._anchor import Anchor
from mapkit.torch._collection import EmbeddingCollection
from mapkit.torch._differentiable import differentiable
from mapkit.torch._freeze import freeze
from mapkit.torch._id_map import IdMap, IdMaps
from mapkit.torch._lookup import Lookup
from mapkit.torch._modules import Embedding, EmbeddingBag
from mapkit.torch._optimizer import SparseOptimizer
from mapkit.torch._sparse import gather_rows, sparse_slice
from mapkit.torch._upgrade import upgrade_optimizer_state

__all__ = [
    "Anchor",
    "Embedding",
    "EmbeddingBag",
    "EmbeddingCollection",
    "IdMap",
    "IdMaps",
    "Lookup",
    "SparseOptimizer",
    "differentiable",
    "freeze",
    "gather_rows",
    "sparse_slice",
    "upgrade_optimizer_state",
]

# Pickles then use the public names, which never move.
for _name in __all__:
    globals()[_name].__module__ = __name__
