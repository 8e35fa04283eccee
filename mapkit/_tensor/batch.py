"""An argument of a table's method, once it has been converted."""

from typing import Any, NamedTuple

import numpy as np

from mapkit._base.dtypes import Array
from mapkit._base.messages import naming_memory
from mapkit._native.categories import spread, tally
from mapkit._native.tensor import Tensor
from mapkit._tensor.column import Column, select
from mapkit.errors import InvalidArgumentError


class Batch(NamedTuple):
    """If it was read by category, it holds the categories, and `spread` leads back to the rows."""

    tensor: Any  # a Tensor; under eval_shape, it may be a TensorSpec
    absent: Array | None = None  # where `tensor` has only a placeholder
    source: Column | None = None  # what it was made from, unless it took the compiled path

    @property
    def codes(self) -> Array | None:
        """Each row's category, if it was read by category."""
        return None if self.source is None else self.source.codes

    def spread(self, results: Array) -> Array:
        """Turn a result for each element of `tensor` into one for each row that was given."""
        if self.codes is None:
            return results
        with naming_memory("making the result"):
            return spread(results, self.codes)

    def whole(self, name: str) -> Any:
        """The tensor of every row, for a use that cannot pass over an absent element."""
        if self.codes is not None:
            return self._decoded().whole(name)
        if self.absent is None:
            return self.tensor
        assert self.source is not None
        data, nulls = self.source.data, self.source.nulls
        if nulls is not None:
            place = first_flagged(nulls)
            raise InvalidArgumentError(f"{name}{place} is null, which a table cannot store")
        number = np.asarray(data)[self.absent][:1].item()
        shown = "huge" if isinstance(number, int) and number.bit_length() > 256 else number
        fault = "cannot hold" + " exactly" * isinstance(number, int)  # a float may round
        raise InvalidArgumentError(
            f"{name}{first_flagged(self.absent)} is {shown}, which {self.tensor.dtype} {fault}"
        )

    def tally(self, name: str) -> tuple[Tensor, Array, Array]:
        """The categories that occur, in order of first sight; their positions; and their counts.

        As for `whole`, none of them may be absent.
        """
        assert self.codes is not None
        with naming_memory("counting categories"):
            positions, counts = tally(self.codes, len(self.tensor))
            if self.absent is not None and self.absent[positions].any():
                self.whole(name)  # raises an error that names the first such row
            return select(self.tensor, positions), positions, counts

    def _decoded(self) -> "Batch":
        assert self.source is not None and self.codes is not None
        with naming_memory("reading categories"):
            rows, source = Column(self.tensor, self.absent).at(self.codes), self.source.decoded()
        return Batch(rows.data, _if_any(rows.nulls), source._replace(nulls=_if_any(source.nulls)))

    def present(self, key_shape: tuple[int, ...]) -> Array:
        """For each key, whether it has no absent part."""
        assert self.absent is not None
        return np.asarray(~self.absent.any(axis=-1) if key_shape else ~self.absent)

    def only(self, kept: Array) -> Tensor:
        """The keys that `present` marked, in a vector."""
        positions = np.arange(self.tensor.size).reshape(self.tensor.shape)
        return select(self.tensor, positions[kept])


def first_flagged(flags: Array) -> str:
    """The position of the first flag that is set, as an index; nothing for a scalar."""
    return str([int(each) for each in np.unravel_index(flags.argmax(), flags.shape)] or "")


def _if_any(flags: Array | None) -> Array | None:
    return flags if flags is not None and flags.any() else None
