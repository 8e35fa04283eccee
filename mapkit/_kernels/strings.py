import numpy as np

from mapkit._base import dtypes
from mapkit._native.tensor import Tensor, adopt, from_strings
from mapkit._native.text.formatting import pad, pair_up, write_floats
from mapkit._native.text.parse_numbers import write_integers
from mapkit._native.text.siphash import keyed_buckets_of
from mapkit._native.text.strings import Strings, take

_USUAL_PRECISION = 6
_FALSE_AND_TRUE = np.frombuffer(b"falsetrue", np.uint8), np.array([0, 5, 9])


def as_string(
    tensor: Tensor, precision: int, scientific: bool, shortest: bool, width: int, fill: bytes
) -> Tensor:
    kind = dtypes.kind_of(tensor.dtype)
    if kind == "O":
        # `pad` is called even with nothing to add: it copies, and the strings may be the caller's
        # memory.
        longest = precision if width > 0 else -1
        texts = pad(tensor._strings, max(width, 0), fill.strip(b"+ 0#"), longest)
    elif kind == "b":
        texts = take(*_FALSE_AND_TRUE, tensor._array.ravel().astype(np.int64))
    elif kind in "iu":
        flag = fill.strip(b"+ ") if kind == "u" else fill
        texts = _padded(write_integers(tensor._array.ravel()), width, flag)
    else:
        numbers = dtypes.widened(tensor._array)
        parts = numbers.ravel().view(np.finfo(numbers.dtype).dtype)
        style = b"e" if scientific else b"g" if shortest else b"f"
        digits = _USUAL_PRECISION if precision < 0 else precision
        texts = _padded(write_floats(parts, style, digits, fill == b"#"), width, fill)
        texts = pair_up(texts) if kind == "c" else texts
    return from_strings(texts, tensor.shape)


def _padded(texts: Strings, width: int, flag: bytes) -> Strings:
    return pad(texts, max(width, 0), flag) if width > 0 or flag else texts


def string_to_hash_bucket_strong(strings: Tensor, num_buckets: int, key: tuple[int, ...]) -> Tensor:
    return adopt(keyed_buckets_of(strings._strings, num_buckets, *key).reshape(strings.shape))
