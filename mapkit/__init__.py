"""Hash tables, embeddings, maps, lists and sparse tensors that gradients flow through."""

# Names are resolved on first use, so that `mapkit generate` runs in an unbuilt checkout.
import importlib as _importlib
import typing as _typing

from mapkit._base import moved as _moved
from mapkit._base.operators import operators as _operators
from mapkit._base.version import VERSION as _VERSION

if _typing.TYPE_CHECKING:
    from mapkit import errors as errors
    from mapkit import list_ops as list_ops
    from mapkit import lookup as lookup
    from mapkit import map_ops as map_ops
    from mapkit import optimizers as optimizers
    from mapkit import preprocessing as preprocessing
    from mapkit import raw_ops as raw_ops
    from mapkit import sparse as sparse
    from mapkit import strings as strings
    from mapkit._autodiff.activations import logsumexp as logsumexp
    from mapkit._autodiff.activations import sigmoid as sigmoid
    from mapkit._autodiff.activations import softmax as softmax
    from mapkit._autodiff.sparse_gradient import SparseGradient as SparseGradient
    from mapkit._autodiff.tape import GradientTape as GradientTape
    from mapkit._autodiff.tape import UnconnectedGradients as UnconnectedGradients
    from mapkit._autodiff.tape import custom_gradient as custom_gradient
    from mapkit._autodiff.tape import stop_gradient as stop_gradient
    from mapkit._base.bfloat16 import bfloat16 as bfloat16
    from mapkit._base.dtypes import bool as bool
    from mapkit._base.dtypes import complex64 as complex64
    from mapkit._base.dtypes import complex128 as complex128
    from mapkit._base.dtypes import float16 as float16
    from mapkit._base.dtypes import float32 as float32
    from mapkit._base.dtypes import float64 as float64
    from mapkit._base.dtypes import int8 as int8
    from mapkit._base.dtypes import int16 as int16
    from mapkit._base.dtypes import int32 as int32
    from mapkit._base.dtypes import int64 as int64
    from mapkit._base.dtypes import resource as resource
    from mapkit._base.dtypes import string as string
    from mapkit._base.dtypes import uint8 as uint8
    from mapkit._base.dtypes import uint16 as uint16
    from mapkit._base.dtypes import uint32 as uint32
    from mapkit._base.dtypes import uint64 as uint64
    from mapkit._base.dtypes import variant as variant
    from mapkit._embedding.embedding import Embedding as Embedding
    from mapkit._inputs.convert import constant as constant
    from mapkit._inputs.ragged import Ragged as Ragged
    from mapkit._inputs.ragged import ragged as ragged
    from mapkit._loading.load import load as load
    from mapkit._native.support.threads import get_num_threads as get_num_threads
    from mapkit._native.support.threads import set_num_threads as set_num_threads
    from mapkit._native.tensor import Tensor as Tensor
    from mapkit._native.tensor_list import TensorList as TensorList
    from mapkit._native.tensor_map import TensorMap as TensorMap
    from mapkit._tensor.inference import TensorSpec as TensorSpec
    from mapkit._tensor.inference import eval_shape as eval_shape
    from mapkit._tensor_array import TensorArray as TensorArray
    from mapkit.sparse import SparseTensor as SparseTensor

__version__ = _VERSION

_SUBMODULES = (
    *("errors", "list_ops", "lookup", "map_ops", "optimizers", "preprocessing", "raw_ops"),
    *("sparse", "strings"),
)
_EXTRAS = ("ray", "sklearn", "torch")  # not in __all__, since they need more than mapkit does
_MEMBERS = {
    "_autodiff.tape": "GradientTape UnconnectedGradients custom_gradient stop_gradient",
    "_autodiff.activations": "logsumexp sigmoid softmax",
    "_inputs.convert": "constant",
    "_base.dtypes": (
        "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64 "
        "complex64 complex128 string variant resource"
    ),
    "_base.bfloat16": "bfloat16",
    "_embedding.embedding": "Embedding",
    "_autodiff.sparse_gradient": "SparseGradient",
    "_tensor.inference": "TensorSpec eval_shape",
    "_inputs.ragged": "Ragged ragged",
    "_native.tensor": "Tensor",
    "_native.tensor_list": "TensorList",
    "_native.tensor_map": "TensorMap",
    "_tensor_array": "TensorArray",
    "_native.support.threads": "get_num_threads set_num_threads",
    "_loading.load": "load",
    "sparse": "SparseTensor",
}
_HOMES = {name: module for module, names in _MEMBERS.items() for name in names.split()}

_operators.load = lambda: _importlib.import_module("mapkit._autodiff.operators")
_moved.install_old_modules()

if not _typing.TYPE_CHECKING:
    __all__ = sorted([*_SUBMODULES, *_HOMES])

    def __getattr__(name: str) -> object:
        if name in _SUBMODULES or name in _EXTRAS:
            return _importlib.import_module(f"mapkit.{name}")
        if name not in _HOMES:
            raise AttributeError(f"module 'mapkit' has no attribute {name!r}")
        home = _importlib.import_module(f"mapkit.{_HOMES[name]}")
        globals()[name] = getattr(home, name)
        return globals()[name]

    def __dir__() -> list[str]:
        return __all__
