"""The dtypes: NumPy's numeric ones, and three that NumPy lacks."""

from typing import Any, Final, TypeAlias, final

import numpy as np
import numpy.typing as npt


@final
class OpaqueDType:
    """A dtype whose elements are Python objects. It equals only itself."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.__module__ = "mapkit"  # where a pickle looks for that name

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

NUMERIC: Final[tuple[np.dtype[Any], ...]] = (
    *(bool, int8, int16, int32, int64, uint8, uint16, uint32, uint64),
    *(float16, float32, float64, complex64, complex128),
)
_ALL: Final[tuple[DType, ...]] = (*NUMERIC, string, variant, resource)
BY_NAME: Final = {dtype.name: dtype for dtype in _ALL}
_BY_IDENTITY: Final = {id(dtype): dtype for dtype in _ALL}


def as_dtype(spelling: Any) -> DType:
    """The dtype that `spelling` means. NumPy's text and object dtypes all mean string."""
    if id(spelling) in _BY_IDENTITY:
        return _BY_IDENTITY[id(spelling)]
    if isinstance(spelling, str) and spelling in BY_NAME:
        return BY_NAME[spelling]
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
    if dtype.name not in BY_NAME:
        raise TypeError(f"dtype {dtype} is not supported")
    return BY_NAME[dtype.name]


def storage_dtype(dtype: DType) -> np.dtype[Any]:
    """The dtype of the array that holds such elements."""
    return dtype if isinstance(dtype, np.dtype) else np.dtype(object)


def refuse_as_array(value: object, dtype: object, advice: str) -> Array:
    """`__array__` for a class that is no array. NumPy would take it for a scalar, its own sum."""
    if dtype != np.dtype(object):
        raise TypeError(f"A {type(value).__name__} is not an array; {advice}")
    return np.fromiter([value], object).reshape(())
