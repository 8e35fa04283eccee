"""The libraries' types, as overloads name them. Only type checkers import this module.

A parameter's type is a protocol, never the library's class: where a library is absent or has no
type hints, its classes are `Any`, and an overload on `Any` would match every call. A result may
name the class.

If an argument's type contains `Any`, as every NumPy array's does, and it matches two overloads,
mypy makes the result `Any`. So no class may match two of the protocols that `map` takes.
pandas-stubs gives a Series every attribute, through `__getattr__`, so each of the other protocols
has a member that a Series has with another type.
"""

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, TypeVar

from mapkit._base.dtypes import Array
from mapkit._inputs.column import Holder

if TYPE_CHECKING:
    import pandas as pd  # type: ignore[import-not-found, import-untyped, unused-ignore]
    import pyarrow as pa  # type: ignore[import-not-found, import-untyped, unused-ignore]

_Result_co = TypeVar("_Result_co", covariant=True)


class ArrayApiArray(Protocol):
    """An array of NumPy or JAX."""

    def __array_namespace__(self) -> object: ...
    def item(self, index: int, /) -> object: ...


class TorchTensor(Protocol[_Result_co]):
    """A torch.Tensor. The type parameter is that class, even for a subclass such as Parameter."""

    def detach(self) -> _Result_co: ...
    def size(self) -> object: ...


class PolarsColumn(Protocol):
    """A Series or an Expr."""

    def alias(self, name: str) -> object: ...
    def is_unique(self) -> object: ...


class PolarsFrame(Protocol[_Result_co]):
    """A DataFrame. The type parameter is the class Series."""

    def to_series(self) -> _Result_co: ...
    def is_unique(self) -> object: ...


class PandasLabelled(Protocol):
    """A Series or a DataFrame."""

    @property
    def iloc(self) -> object: ...


class PandasIndex(Protocol):
    def get_level_values(self, level: int) -> object: ...
    def to_frame(self, *, index: bool) -> object: ...


class PandasArray(Protocol):
    """An ExtensionArray, such as a Categorical."""

    def isna(self) -> Array: ...


class _PyarrowData(Hashable, Protocol):
    def get_total_buffer_size(self) -> object: ...


class ArrowArray(_PyarrowData, Protocol):
    """An Array or a RecordBatch of pyarrow."""

    def __arrow_c_array__(self) -> object: ...


class _ArrowChunkedArray(_PyarrowData, Protocol):
    def iterchunks(self) -> object: ...


class _ArrowTable(_PyarrowData, Protocol):
    def to_batches(self) -> object: ...


class _ArrowReader(Hashable, Protocol):
    def read_next_batch(self) -> object: ...


class _ExportsArray(Protocol):
    def __arrow_c_array__(self) -> object: ...


class _ExportsStream(Protocol):
    def __arrow_c_stream__(self) -> object: ...


ArrowChunks: TypeAlias = _ArrowChunkedArray | _ArrowTable | _ArrowReader
# Columns and tensors whose rows may be lists, which their static type does not show.
MaybeLists: TypeAlias = (
    _ExportsArray | _ExportsStream | PandasLabelled | PandasIndex | PandasArray | TorchTensor[Any]
)
# A `Series[Any]` matches the overloads on both of these. As type variables, both become its own
# type, so mypy sees no ambiguity and takes the first overload's result.
MaybeListsT = TypeVar("MaybeListsT", bound=MaybeLists)
KeysT = TypeVar("KeysT")
# A Ragged or a SparseTensor, which a table answers with another of the same class.
HolderT = TypeVar("HolderT", bound=Holder)
PolarsColumnT = TypeVar("PolarsColumnT", bound=PolarsColumn)
ResultT = TypeVar("ResultT")

# A union with Any is typeshed's way to say "nearly always this type". It is checked as an array,
# and `isinstance` can narrow it to a Ragged.
ArrayOrRagged: TypeAlias = Array | Any
PandasSeriesResult: TypeAlias = "pd.Series[Any]"
PandasIndexResult: TypeAlias = "pd.Index[Any]"
PandasArrayResult: TypeAlias = "pd.api.extensions.ExtensionArray"
ArrowArrayResult: TypeAlias = "pa.Array[Any]"
ArrowChunksResult: TypeAlias = "pa.ChunkedArray[Any]"
