"""Numbers as text, and text in hash buckets, with the results of `tf.strings`."""

from __future__ import annotations

from collections.abc import Iterable

from mapkit._base.memory_errors import translates_memory_errors
from mapkit._inputs.convert import TensorLike
from mapkit._native.tensor import Tensor
from mapkit.generated.strings import AsString, StringToHashBucketStrong
from mapkit.generated.table_extensions import StringToHashBucketFast

__all__ = ["as_string", "to_hash_bucket_fast", "to_hash_bucket_strong"]


def __dir__() -> list[str]:
    return __all__  # Keeps imported names out of dir() and tab completion.


@translates_memory_errors
def as_string(
    input: TensorLike,
    precision: int = -1,
    scientific: bool = False,
    shortest: bool = False,
    width: int = -1,
    fill: str = "",
    name: str | None = None,
) -> Tensor:
    """Write each element as text.

    Parameters
    ----------
    input : array_like
        Numbers, bools or strings. Python's floats are read as float32, as in TensorFlow.
    precision : int, optional
        For floats, the number of digits after the point, or of significant digits with `shortest`.
        The default is 6. For strings, if `width` is positive, the most bytes to keep.
    scientific : bool, default False
        Whether to write floats with an exponent.
    shortest : bool, default False
        Whether to write floats with an exponent only if they are very large or small, and with no
        trailing zeros.
    width : int, optional
        Pad the text to at least this many bytes.
    fill : {"", "0", "-", "+", " ", "#"}, default ""
        A flag of C's printf. Padding is spaces on the left; "0" makes it zeros, and "-" puts it on
        the right. "+" or " " goes before a number that is not negative. "#" keeps a float's point.
    name : str, optional
        Ignored.

    Returns
    -------
    Tensor of string
        The text, in the shape of `input`.

    Raises
    ------
    InvalidArgumentError
        If an option is out of range, or does not suit the dtype or another option.

    Examples
    --------
    >>> mk.strings.as_string([7, -12], width=4, fill="0").numpy().tolist()
    [b'0007', b'-012']
    >>> mk.strings.as_string(3.14159, precision=2).item()
    b'3.14'
    """
    return AsString(input, precision, scientific, shortest, width, fill)


@translates_memory_errors
def to_hash_bucket_fast(input: TensorLike, num_buckets: int, name: str | None = None) -> Tensor:
    """Put each string in a bucket by its FarmHash fingerprint, which is the same in every process.

    Parameters
    ----------
    input : array_like
        Strings, in any shape.
    num_buckets : int
        The number of buckets, at least 1.
    name : str, optional
        Ignored.

    Returns
    -------
    Tensor of int64
        The buckets, counted from 0, in the shape of `input`.

    Raises
    ------
    InvalidArgumentError
        If `input` is not made of strings, or `num_buckets` is less than 1.

    Examples
    --------
    >>> mk.strings.to_hash_bucket_fast(["teal", "plum"], 5).numpy()
    array([3, 0])
    """
    return StringToHashBucketFast(input, num_buckets)


@translates_memory_errors
def to_hash_bucket_strong(
    input: TensorLike, num_buckets: int, key: Iterable[int], name: str | None = None
) -> Tensor:
    """Put each string in a bucket by its SipHash. Collisions are unpredictable without `key`.

    Parameters
    ----------
    input : array_like
        Strings, in any shape.
    num_buckets : int
        The number of buckets, at least 1.
    key : list of int
        Two 64-bit integers. Each key gives other buckets.
    name : str, optional
        Ignored.

    Returns
    -------
    Tensor of int64
        The buckets, counted from 0, in the shape of `input`.

    Raises
    ------
    InvalidArgumentError
        If `input` is not made of strings, `num_buckets` is less than 1, or `key` is not two
        integers.

    Examples
    --------
    >>> mk.strings.to_hash_bucket_strong(["teal", "plum"], 1000, key=[1, 2]).numpy()
    array([445, 778])
    """
    return StringToHashBucketStrong(input, num_buckets, key)
