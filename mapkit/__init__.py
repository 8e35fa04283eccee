"""Hash tables, embeddings, maps, lists and sparse tensors that gradients flow through.

Tables and embeddings::

    lookup                Hash tables and vocabularies
    Embedding             A trainable row for each id or string
    optimizers            SGD, Adagrad, Adam and other update rules for an Embedding
    preprocessing         Keras's layers for lookups, hashing, crosses and text
    strings               Numbers as text, and text in hash buckets
    load                  Open a saved table, embedding or layer
    Ragged, ragged        Rows of different lengths, and the function that reads them

Tensors, maps and lists::

    Tensor, constant      An immutable array, and the function that makes one
    TensorMap, map_ops    An immutable map of tensors, and its functions
    TensorList, list_ops  An immutable list of tensors, and its functions
    TensorArray           TensorFlow's class for the results of a loop
    SparseTensor, sparse  A sparse tensor, and its functions
    raw_ops               Every op, with the names and keywords of tf.raw_ops
    eval_shape            Infer a function's shapes and dtypes without computing its results
    TensorSpec            A shape and a dtype, for eval_shape

Gradients::

    GradientTape          Record a computation, and differentiate it
    SparseGradient        The gradient of an Embedding
    UnconnectedGradients  What a tape gives for a source that the target does not depend on
    custom_gradient       Give a function a gradient of your own
    stop_gradient         Treat a value as a constant
    sigmoid               The logistic function
    softmax, logsumexp    Softmax and log(sum(exp(x))), without overflow

Dtypes::

    int8, int16, int32, int64            Signed integers
    uint8, uint16, uint32, uint64        Unsigned integers
    float16, bfloat16, float32, float64  Floats; bfloat16 needs the package ml_dtypes
    complex64, complex128                Complex numbers
    bool, string                         Booleans, and byte strings
    variant, resource                    Maps and lists, and the handles of tables

Errors and threads::

    errors                            The exception classes
    get_num_threads, set_num_threads  The most threads that one call may use

Modules that need an import of their own::

    mapkit.torch          Embedding modules and optimizers for PyTorch
    mapkit.ray            Tables and embeddings that are sharded on Ray
    mapkit.sklearn        An encoder of ids for scikit-learn
    mapkit.extend         What the kernels and gradient rules of your own ops need
"""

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
