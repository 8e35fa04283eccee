# Written by `mapkit generate` from spec/strings.yaml. Do not edit.
# The checks narrow a kernel's arguments (to a table, say) in ways that mypy cannot follow.
# mypy: disable-error-code="union-attr, arg-type, attr-defined"

from __future__ import annotations  # for a readable help()

from typing import SupportsIndex

from mapkit import _shapes, errors
from mapkit._base import attrs, dtypes
from mapkit._base.messages import message, out_of_memory
from mapkit._inputs.convert import TensorLike, convert
from mapkit._kernels import strings as kernels
from mapkit._native.tensor import Tensor
from mapkit._tensor.inference import infer, inferring, is_inferring
from mapkit.generated import dtype_sets


def AsString(
    input: TensorLike,
    precision: SupportsIndex | None = -1,
    scientific: bool | None = False,
    shortest: bool | None = False,
    width: SupportsIndex | None = -1,
    fill: str | bytes | None = "",
    name: str | None = None,
) -> Tensor:
    """Writes each element as text, as C's printf does. A float has `precision` digits after the
    point, by default 6; `scientific` and `shortest` choose the styles `%e` and `%g`. A complex
    number is `(real,imaginary)`, and a bool is `true` or `false`. The text of a number or a
    string is padded to `width` bytes, and `fill` is one of printf's flags. With a positive
    `width`, a string is first cut to `precision` bytes.

    Parameters
    ----------
    input : array_like of T
        T is one of float32, float64, float16, bfloat16, int8, int16, int32, int64, uint8,
        uint16, uint32, uint64, complex64, complex128, bool, string.
    precision : int, default -1
    scientific : bool, default False
    shortest : bool, default False
    width : int, default -1
    fill : string, default ''
    name : str, optional
        Ignored.

    Returns
    -------
    output : Tensor
        The dtype is `string`. The shape is `input.shape`.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``scientific and shortest format not supported for datatype {T}``
        - ``precision not supported for datatype {T}``
        - ``Fill string must be one or fewer characters``
        - ``Cannot select both scientific and shortest notation``
        - ``Fill argument not supported: "{fill}"``
        - ``Attr width has value {width} out of range for an int32``
        - ``precision must be at most 1048576, got {precision}``

    Examples
    --------
    >>> output = mk.raw_ops.AsString(input=mk.constant([[1.0, 0.0], [100.0, 12.0]], mk.float32))
    >>> output.numpy().tolist()
    [[b'1.000000', b'0.000000'], [b'100.000000', b'12.000000']]
    """
    try:
        precision = attrs.read_int(-1 if precision is None else precision, "precision")
        scientific = attrs.read_bool(False if scientific is None else scientific, "scientific")
        shortest = attrs.read_bool(False if shortest is None else shortest, "shortest")
        width = attrs.read_int(-1 if width is None else width, "width")
        fill = attrs.read_string("" if fill is None else fill, "fill")
        input = convert(input, None, "input")
        T = input.dtype
        if T not in dtype_sets.plain and not dtypes.is_among(T, dtype_sets.plain):  # T_allowed
            raise errors.InvalidArgumentError(message(
                "Value for attr 'T' of {} is not in the list of allowed values: float, double, half, bfloat16, int8, int16, int32, int64, uint8, uint16, uint32, uint64, complex64, complex128, bool, string",
                T,
            ))
        if not (scientific + shortest == 0 or dtypes.is_among(T, dtype_sets.formatted)):  # style_suits_dtype
            raise errors.InvalidArgumentError(message(
                "scientific and shortest format not supported for datatype {}",
                T,
            ))
        if not (precision < 0 or dtypes.is_among(T, dtype_sets.formatted)):  # precision_suits_dtype
            raise errors.InvalidArgumentError(message(
                "precision not supported for datatype {}",
                T,
            ))
        if not (_shapes.length(fill) <= 1):  # short_fill
            raise errors.InvalidArgumentError("Fill string must be one or fewer characters")
        if not (scientific + shortest <= 1):  # one_style
            raise errors.InvalidArgumentError("Cannot select both scientific and shortest notation")
        if not _shapes.matches(fill, '[-+ 0#]?'):  # known_fill
            raise errors.InvalidArgumentError(message(
                "Fill argument not supported: \"{}\"",
                fill,
            ))
        if not (-2147483648 <= width <= 2147483647):  # width_range
            raise errors.InvalidArgumentError(message(
                "Attr width has value {} out of range for an int32",
                width,
            ))
        if not (precision <= 1048576):  # precision_range
            raise errors.InvalidArgumentError(message(
                "precision must be at most {}, got {}",
                1048576, precision,
            ))
        if inferring and is_inferring():
            return infer(dtypes.string, input.shape)
        return kernels.as_string(input, precision, scientific, shortest, width, fill)
    except MemoryError as error:
        raise out_of_memory("running AsString", error) from None


def StringToHashBucketStrong(
    input: TensorLike,
    num_buckets: SupportsIndex,
    key: attrs.IntsLike,
    name: str | None = None,
) -> Tensor:
    """Gives each string's SipHash-2-4 under a key of two 64-bit words, modulo `num_buckets`.

    Parameters
    ----------
    input : array_like of string
    num_buckets : int
    key : ints
    name : str, optional
        Ignored.

    Returns
    -------
    output : Tensor
        The dtype is `int64`. The shape is `input.shape`.

    Raises
    ------
    InvalidArgumentError
        If an argument has the wrong type or dtype, or with one of these messages:

        - ``Value for attr 'num_buckets' of {num_buckets} must be at least minimum 1``
        - ``Key must have 2 elements``

    Examples
    --------
    >>> output = mk.raw_ops.StringToHashBucketStrong(
    ...     input=mk.constant([[b'teal', b'plum'], [b'ocre', b'']], mk.string),
    ...     num_buckets=1000,
    ...     key=[1, 2],
    ... )
    >>> output.numpy().tolist()
    [[445, 778], [229, 435]]
    """
    try:
        num_buckets = attrs.read_int(num_buckets, "num_buckets")
        key = attrs.read_ints(key, "key")
        input = convert(input, dtypes.string, "input")
        if not (input.dtype == dtypes.string):  # input_dtype
            raise errors.InvalidArgumentError(message(
                "cannot compute StringToHashBucketStrong as input #0(zero-based) was expected to be a {} tensor but is a {} tensor",
                dtypes.string, input.dtype,
            ))
        if not (num_buckets >= 1):  # has_buckets
            raise errors.InvalidArgumentError(message(
                "Value for attr 'num_buckets' of {} must be at least minimum {}",
                num_buckets, 1,
            ))
        if not (_shapes.length(key) == 2):  # key_size
            raise errors.InvalidArgumentError("Key must have 2 elements")
        if inferring and is_inferring():
            return infer(dtypes.int64, input.shape)
        return kernels.string_to_hash_bucket_strong(input, num_buckets, key)
    except MemoryError as error:
        raise out_of_memory("running StringToHashBucketStrong", error) from None
