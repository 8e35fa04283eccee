"""The dtypes: NumPy's numeric ones, three that NumPy lacks, and bfloat16.

bfloat16 comes from ml_dtypes, which is optional and is imported on first use. So no constant or set
here holds that dtype, and NumPy gives it the kind "V". To cover it, test dtypes with `kind_of`,
`is_numeric` and `is_among`.
"""

import builtins
import functools
import importlib
from collections.abc import Container
from typing import Any, Final, TypeAlias, final

import numpy as np
import numpy.typing as npt

from mapkit._base.releases import require_release
from mapkit.errors import FailedPreconditionError


@final
class OpaqueDType:
    """A dtype whose elements are Python objects. It equals only itself."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.__module__ = "mapkit"  # pickle looks up `name` in this module

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> str:
        return self.name


DType: TypeAlias = np.dtype[Any] | OpaqueDType
DTypeLike: TypeAlias = npt.DTypeLike | OpaqueDType
KeyDTypeLike: TypeAlias = DTypeLike | tuple[DTypeLike, ...]
Array: TypeAlias = npt.NDArray[Any]

bool: Final = np.dtype(np.bool)
int8: Final = np.dtype(np.int8)
int16: Final = np.dtype(np.int16)
int32: Final = np.dtype(np.int32)
int64: Final = np.dtype(np.int64)
uint8: Final = np.dtype(np.uint8)
uint16: Final = np.dtype(np.uint16)
uint32: Final = np.dtype(np.uint32)
uint64: Final = np.dtype(np.uint64)
float16: Final = np.dtype(np.float16)
float32: Final = np.dtype(np.float32)
float64: Final = np.dtype(np.float64)
complex64: Final = np.dtype(np.complex64)
complex128: Final = np.dtype(np.complex128)
string: Final = OpaqueDType("string")
variant: Final = OpaqueDType("variant")
resource: Final = OpaqueDType("resource")
BFLOAT16: Final = OpaqueDType("bfloat16")  # a placeholder for sets; no tensor has it

NUMERIC: Final[tuple[np.dtype[Any], ...]] = (
    *(bool, int8, int16, int32, int64, uint8, uint16, uint32, uint64),
    *(float16, float32, float64, complex64, complex128),
)
_ALL: Final[tuple[DType, ...]] = (*NUMERIC, string, variant, resource)
BY_NAME: Final = {dtype.name: dtype for dtype in _ALL}
DECLARED: Final = {**BY_NAME, BFLOAT16.name: BFLOAT16}  # what a dtype set or a case may name
_BY_IDENTITY: Final = {id(dtype): dtype for dtype in _ALL}


@functools.cache
def load_bfloat16() -> np.dtype[Any]:
    try:
        dtype: np.dtype[Any] = np.dtype(importlib.import_module("ml_dtypes").bfloat16)
    except ImportError as error:
        raise FailedPreconditionError(
            "bfloat16 needs the package ml_dtypes; install it with `pip install ml_dtypes`"
        ) from error
    require_release("ml_dtypes")
    _BY_IDENTITY[id(dtype)] = dtype
    return dtype


def has_bfloat16() -> builtins.bool:
    """Whether a supported release of ml_dtypes is installed. This imports it."""
    try:
        load_bfloat16()
    except FailedPreconditionError:
        return False
    return True


def is_bfloat16(dtype: object) -> builtins.bool:
    return isinstance(dtype, np.dtype) and dtype.kind == "V" and is_bfloat16_class(dtype.type)


def is_bfloat16_class(scalar_class: type) -> builtins.bool:
    return scalar_class.__name__ == BFLOAT16.name and issubclass(scalar_class, np.generic)


def is_half(dtype: DType) -> builtins.bool:
    """Whether `dtype` is a 16-bit float, which is too coarse to sum in: 256 + 1 may be 256."""
    return dtype == float16 or is_bfloat16(dtype)


def is_numeric(dtype: DType) -> builtins.bool:
    return dtype in NUMERIC or is_bfloat16(dtype)


def is_among(dtype: DType, members: Container[DType]) -> builtins.bool:
    """Whether `dtype` is in `members`, where the placeholder BFLOAT16 stands for bfloat16."""
    return dtype in members or (BFLOAT16 in members and is_bfloat16(dtype))


def kind_of(dtype: DType) -> str:
    """NumPy's kind letter for `dtype`, but "f" for bfloat16 and "O" for an OpaqueDType."""
    kind = dtype.kind if isinstance(dtype, np.dtype) else "O"
    return "f" if kind == "V" and is_bfloat16(dtype) else kind


def widened(array: Array) -> Array:
    """Convert a bfloat16 array to float32. Any other array is returned as it is."""
    return array.astype(float32) if is_bfloat16(array.dtype) else array


def as_dtype(spelling: Any) -> DType:
    """The dtype that `spelling` means. NumPy's text and object dtypes all mean string."""
    if id(spelling) in _BY_IDENTITY:
        return _BY_IDENTITY[id(spelling)]
    if isinstance(spelling, str) and spelling in BY_NAME:
        return BY_NAME[spelling]
    if spelling is BFLOAT16 or (isinstance(spelling, str) and spelling == BFLOAT16.name):
        return load_bfloat16()
    if spelling is None:  # which NumPy would take for float64
        raise TypeError("None is not a dtype")
    try:
        dtype = np.dtype(spelling)
    except SyntaxError:
        raise TypeError(f"data type {spelling!r} not understood") from None
    if dtype.kind == "O" and isinstance(spelling, type) and spelling not in (object, np.object_):
        raise TypeError(f"{spelling.__name__} is not a dtype")  # NumPy takes any class for object
    if dtype.kind in "OSUT":
        return string
    if is_bfloat16(dtype):
        return load_bfloat16()
    if dtype.name not in BY_NAME:
        raise TypeError(f"dtype {dtype} is not supported")
    return BY_NAME[dtype.name]


def storage_dtype(dtype: DType) -> np.dtype[Any]:
    """The NumPy dtype of an array that holds elements of `dtype`."""
    return dtype if isinstance(dtype, np.dtype) else np.dtype(object)


def refuse_as_array(value: object, dtype: object, advice: str) -> Array:
    """Implement `__array__` for a class that is not an array, by raising unless `dtype` is object.

    NumPy would otherwise treat the value as a scalar, so that `np.sum(value)` would return it.
    """
    if dtype != np.dtype(object):
        raise TypeError(f"A {type(value).__name__} is not an array; {advice}")
    return np.fromiter([value], object).reshape(())
