"""An argument of a table's method, once it has been converted."""

from typing import Any, NamedTuple

import numpy as np

from mapkit._base.dtypes import Array, is_bfloat16_class
from mapkit._base.times import is_time
from mapkit._inputs.column import Column, any_of
from mapkit._native.categories import spread, tally
from mapkit._native.tensor import Tensor
from mapkit._tensor.selection import select
from mapkit.errors import InvalidArgumentError


class Batch(NamedTuple):
    """A flat or dense tensor. `spread` leads from results for it back to the form that was given.

    If it was read by category, the tensor holds the categories.
    """

    tensor: Any  # a Tensor; under eval_shape, it may be a TensorSpec
    absent: Array | None = None  # where `tensor` has only a placeholder
    source: Column | None = None  # what it was made from, unless it took the compiled path
    fields: tuple["Batch", ...] = ()  # instead, the columns that were joined into it
    rows: Any = None  # the Ragged or SparseTensor whose values it holds

    @property
    def codes(self) -> Array | None:
        """Each row's category, if it was read by category."""
        return None if self.source is None else self.source.codes

    @property
    def nulls(self) -> Array | None:
        """Those of the absent elements that are null. The dtype cannot hold the others."""
        own = None if self.source is None else self.source.nulls
        return any_of(own, *(field.nulls for field in self.fields))

    def spread(self, results: Any) -> Any:
        """Turn a result for each element of `tensor` into one for each key, as those were given."""
        if self.codes is not None:
            results = spread(results, self.codes)
        return results if self.rows is None else self.rows._with_values(results)

    def whole(self, name: str) -> Any:
        """The tensor of every row, for a use that cannot pass over an absent element."""
        batch = self.decoded()
        batch.require_present(name)
        return batch.tensor

    def require_present(self, name: str, skipped: Array | None = None) -> None:
        """Raise an error that names the first absent element, apart from any that are skipped."""
        for number, field in enumerate(self.fields):
            field.require_present(f"column {number} of {name}", skipped)
        if self.absent is None or self.source is None:
            return
        absent, nulls = self.absent, self.source.nulls
        if skipped is not None:
            counts = ~skipped.reshape(skipped.shape + (1,) * (absent.ndim - skipped.ndim))
            absent, nulls = absent & counts, None if nulls is None else nulls & counts
        if nulls is not None and nulls.any():
            place = first_flagged(nulls)
            raise InvalidArgumentError(f"{name}{place} is null, which a table cannot store")
        if absent.any():
            value = np.asarray(self.source.data)[absent][0]
            is_float = isinstance(value, float | complex | np.inexact)
            is_exact = not (is_float or is_bfloat16_class(type(value)))  # a float may round
            is_huge = isinstance(value, int) and value.bit_length() > 256
            dtype = self.source.data.dtype
            raise InvalidArgumentError(
                f"{name}{first_flagged(absent)} is {'huge' if is_huge else value}, which "
                f"{'its unit' if is_time(dtype) else self.tensor.dtype} cannot hold"
                + " exactly"
                * is_exact
            )

    def tally(self, name: str) -> tuple[Tensor, Array, Array]:
        """The categories that occur, in order of first sight; their positions; and their counts.

        As for `whole`, none of them may be absent.
        """
        assert self.codes is not None
        positions, counts = tally(self.codes, len(self.tensor))
        if self.absent is not None and self.absent[positions].any():
            self.whole(name)  # raises an error that names the first such row
        return select(self.tensor, positions), positions, counts

    def decoded(self) -> "Batch":
        """The same batch, with an element for each row."""
        if self.source is None or self.codes is None:
            return self
        rows, source = Column(self.tensor, self.absent).at(self.codes), self.source.decoded()
        source = source._replace(nulls=_if_any(source.nulls))
        return Batch(rows.data, _if_any(rows.nulls), source, rows=self.rows)

    def present(self, key_shape: tuple[int, ...]) -> Array:
        """For each key, whether it has no absent part."""
        assert self.absent is not None
        return np.asarray(~self.absent.any(axis=-1) if key_shape else ~self.absent)

    def only(self, kept: Array) -> Tensor:
        """The keys, or the values, that `kept` marks, along one axis."""
        positions = np.arange(self.tensor.size).reshape(self.tensor.shape)
        return select(self.tensor, positions[kept])


def first_flagged(flags: Array) -> str:
    """The position of the first flag that is set, as an index; nothing for a scalar."""
    return str([int(each) for each in np.unravel_index(flags.argmax(), flags.shape)] or "")


def _if_any(flags: Array | None) -> Array | None:
    return flags if flags is not None and flags.any() else None
