"""One call of a module: reads the tables, and later computes the anchors' gradients."""

import copy
from collections.abc import Callable
from typing import Any, Self

from mapkit._base.dtypes import Array
from mapkit._embedding import interface
from mapkit._embedding.interface import Embedding
from mapkit._stores.reading import Read, Request
from mapkit.errors import FailedPreconditionError
from mapkit.torch._anchor import Anchor, ties
from mapkit.torch._row_gradient import Gradients, RowGradient, gradient_of


class ModuleRead:
    _reads: list[tuple[Read, list[int]]]  # each read, with the positions of its tables
    _counts: list[int]  # the number of result rows from each table

    def __init__(
        self,
        tables: list[Embedding],
        anchors: list[Anchor],
        learn: list[bool],
        split: Callable[[Array, list[int]], list[Array]],
        is_training: bool,
    ) -> None:
        """`anchors` and `learn` have an item for each table. `split` cuts a gradient by table."""
        self._tables, self._table_anchors, self._split = tables, anchors, split
        self._is_training = is_training
        self.anchors = list({id(anchor): anchor for anchor in anchors}.values())
        self.learning = [number for number, learns in enumerate(learn) if learns]

    def run(
        self,
        features: list[list[Request]],
        outs: list[Array],
        mode: str,
        is_training: bool,
        admit: bool,
        is_counted: bool,
        weights_learn: bool,
    ) -> None:
        tables, learning, self._counts = self._tables, self.learning, list(map(len, outs))
        requests = [
            each[0] if len(each) == 1 else interface.joined(table, each, len(out) // len(each))
            for table, each, out in zip(tables, features, outs, strict=True)
        ]
        how = {"is_counted": is_counted, "weights_learn": weights_learn}
        is_shared = is_training and any(ties(each).ranks() is not None for each in self.anchors)
        admit = admit and is_training
        if len(learning) == len(tables) and not is_shared:
            read = interface.read(tables, requests, outs, mode, admit=admit, learns=True, **how)
            self._reads = [(read, learning)]
            return
        admitted = self._admit_everywhere(features, admit) if is_shared else set()
        kinds: dict[tuple[bool, bool], list[int]] = {}
        for n in range(len(tables)):
            kinds.setdefault((n in learning, n in admitted), []).append(n)
        self._reads = []
        for (learns, is_admitted), numbers in sorted(kinds.items()):
            some, asked = [tables[n] for n in numbers], [requests[n] for n in numbers]
            own = {"admit": admit and learns and not is_admitted, "holds_rows": not is_admitted}
            places = [outs[n] for n in numbers]
            read = interface.read(some, asked, places, mode, learns=learns, **own, **how)
            self._reads.append((read, numbers))

    def _admit_everywhere(self, features: list[list[Request]], admit: bool) -> set[int]:
        """Have each rank admit every rank's keys. Return the positions of the tables concerned.

        Without `admit`, the ranks still keep those keys' rows from eviction, so that all ranks
        evict the same rows.
        """
        by_ranks: dict[Any, list[int]] = {}
        for n in self.learning:
            if (ranks := ties(self._table_anchors[n]).ranks()) and interface.is_local(
                self._tables[n]
            ):
                by_ranks.setdefault(ranks, []).append(n)
        for ranks, numbers in by_ranks.items():
            sent = [n for n in numbers if admit or interface.store_of(self._tables[n]).max_size]
            if sent:
                ranks.admit({self._tables[n]: [x.keys for x in features[n]] for n in sent}, admit)
        return {n for numbers in by_ranks.values() for n in numbers}

    def has_absent_keys(self) -> bool:
        pairs = ((read, at) for read, numbers in self._reads for at in range(len(numbers)))
        return any(read.absent(at) is not None for read, at in pairs)

    def copy_keeping_alive(self, other: object) -> Self:
        """A shallow copy of this read, with a reference to `other`."""
        twin = copy.copy(self)
        vars(twin)["_kept"] = other
        return twin

    def weights_gradient(self, gradient: Array) -> Array:
        return self._reads[0][0].weights_gradient(0, self._split_gradient(gradient)[0])

    def _split_gradient(self, gradient: Array) -> list[Array]:
        pairs = zip(self._split(gradient, self._counts), self._tables, strict=True)
        return [part.astype(table.dtype, copy=False) for part, table in pairs]

    def gradients(self, gradient: Array) -> list[RowGradient | None]:
        """The gradient of each of `anchors`, given the gradient of the results."""
        if not self._is_training:
            self._refuse_if_empty()
        parts, holds = self._split_gradient(gradient), []
        by_anchor: dict[int, Gradients] = {}
        for read, numbers in self._reads:
            if numbers[0] in self.learning:  # the tables of one read all learn, or none does
                found: list[Any] = read.gradients([parts[n] for n in numbers])
                holds += read.holds
                for n, each in zip(numbers, found, strict=True):
                    by_anchor.setdefault(id(self._table_anchors[n]), {})[self._tables[n]] = each
        for anchor in self.anchors:
            if (ranks := ties(anchor).ranks()) is not None:
                ranks.note_backward()
        return [
            gradient_of(anchor, by_anchor[id(anchor)], holds) if id(anchor) in by_anchor else None
            for anchor in self.anchors
        ]

    def _refuse_if_empty(self) -> None:
        if self.learning and not any(len(self._tables[n]) for n in self.learning):
            raise FailedPreconditionError(
                "A mapkit module admits no keys in eval() mode, and this one has no rows, so it "
                "could never learn. Call train(), or freeze it with requires_grad_(False)"
            )
