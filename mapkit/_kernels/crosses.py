import numpy as np

from mapkit._base import dtypes
from mapkit._base.dtypes import Array, DType
from mapkit._kernels.sparse_entries import require_inside
from mapkit._native.sparse.crossing import Crossing
from mapkit._native.tensor import Tensor, adopt, from_strings
from mapkit._native.text.fingerprint import buckets_of
from mapkit._native.text.parse_numbers import write_integers
from mapkit._native.text.siphash import keyed_buckets_of
from mapkit._native.text.strings import Strings, borrow
from mapkit._tensor.selection import select

_Outputs = tuple[Tensor, Tensor, Tensor]


class _Features:
    """The inputs of a cross. The values of each sparse input are sorted by row."""

    def __init__(
        self, indices: list[Tensor], values: list[Tensor], shapes: list[Tensor], dense: list[Tensor]
    ) -> None:
        self.values, self.batch, rows_of = [*values, *dense], len(dense[0]) if dense else 0, []
        for which, (places, shape) in enumerate(zip(indices, shapes, strict=True)):
            # The compiled loops trust the rows, so copy them before another thread can change them.
            own, sizes = places._array.copy(), shape._array.copy()
            sizes[0] = self.batch = self.batch if dense or which else int(sizes[0])
            require_inside(own, sizes, which)
            rows = np.ascontiguousarray(own[:, 0])
            if (rows[1:] < rows[:-1]).any():
                order = np.argsort(rows, kind="stable")
                rows, self.values[which] = rows[order], select(values[which], order)
            rows_of.append(rows)
        widths = [each.shape[1] for each in dense]
        if rows_of:  # only rows that have entries, since the batch may be huge
            used = rows_of[0][np.diff(rows_of[0], prepend=-1) > 0]
            runs = [(rows.searchsorted(used), rows.searchsorted(used, "right")) for rows in rows_of]
            self.crossing = Crossing(used, [*runs, *widths])
        else:
            self.crossing = Crossing(self.batch if all(widths) else 0, [*widths])

    def joined(self, separator: bytes) -> _Outputs:
        texts = [
            each._strings if each.dtype is dtypes.string else write_integers(each._array.ravel())
            for each in self.values
        ]
        joined = self.crossing.joined(texts, separator)
        return self._outputs(from_strings(joined, (len(joined),)))

    def hashed(self, hashes: list[Array], key: int | None, num_buckets: int) -> _Outputs:
        return self._outputs(adopt(self.crossing.hashed(hashes, key, num_buckets)))

    def _outputs(self, values: Tensor) -> _Outputs:
        shape = np.array([self.batch, self.crossing.widest], np.int64)
        return adopt(self.crossing.indices), values, adopt(shape)


def _plain_hashes(values: Tensor) -> Array:
    is_text = values.dtype is dtypes.string
    return buckets_of(values._strings, 0) if is_text else values._array.ravel()


def _hashed_bytes(values: Tensor) -> Strings:
    if values.dtype is dtypes.string:
        return values._strings
    low_bytes = values._array.ravel().astype(np.int32).view(np.uint8)
    return borrow(low_bytes, np.arange(0, len(low_bytes) + 1, 4))


def sparse_cross_v2(
    indices: list[Tensor],
    values: list[Tensor],
    shapes: list[Tensor],
    dense: list[Tensor],
    sep: Tensor,
) -> _Outputs:
    return _Features(indices, values, shapes, dense).joined(sep._strings[0])


def sparse_cross(
    indices: list[Tensor],
    values: list[Tensor],
    shapes: list[Tensor],
    dense: list[Tensor],
    num_buckets: int,
    hash_key: int,
    out_type: DType,
    internal_type: DType,
) -> _Outputs:
    features = _Features(indices, values, shapes, dense)
    if out_type is dtypes.string:
        return features.joined(b"_X_")
    return features.hashed(list(map(_plain_hashes, features.values)), hash_key, num_buckets)


def sparse_cross_hashed(
    indices: list[Tensor],
    values: list[Tensor],
    shapes: list[Tensor],
    dense: list[Tensor],
    num_buckets: Tensor,
    strong_hash: Tensor,
    salt: Tensor,
) -> _Outputs:
    features, key = _Features(indices, values, shapes, dense), salt._array.ravel().tolist()
    if strong_hash._array.item():
        hashes = [keyed_buckets_of(_hashed_bytes(each), 0, *key) for each in features.values]
    else:
        hashes = [buckets_of(_hashed_bytes(each), 0) for each in features.values[: len(values)]]
        hashes += map(_plain_hashes, dense)
    return features.hashed(hashes, None, num_buckets._array.item())
