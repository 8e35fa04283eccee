"""The base of the embedding modules. It manages their anchors, and turns `forward` into a read."""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
import torch
from torch.autograd.forward_ad import unpack_dual

from mapkit._base import attrs, dtypes
from mapkit._base.dtypes import Array
from mapkit._base.memory_errors import translates_memory_errors
from mapkit._embedding import interface
from mapkit._embedding.interface import Embedding
from mapkit._native.support.threads import share_openmp_threads
from mapkit._stores.reading import Request
from mapkit.errors import FailedPreconditionError, UnimplementedError
from mapkit.torch import _compat, _wrappers
from mapkit.torch._anchor import Anchor, ties
from mapkit.torch._autograd import AttachLookup, Link, Reader, attach_op, read_op
from mapkit.torch._checkpoint import TableModule
from mapkit.torch._reading import ModuleRead
from mapkit.torch._registry import anchors_of, holders_of, register, tables_of
from mapkit.torch._replays import Replays
from mapkit.torch._stepping import watch_optimizers

_NO_WEIGHT = (
    "A mapkit module has no weight: its rows are in its .table. Read them with table.lookup(keys) "
    "or table.export(), and set them with table.assign(keys, rows)"
)
# Attributes that a copy rebuilds. The last three occur only in pickles of 0.1.0 and 0.2.0.
_DERIVED = ("_like", "_link", "_token", "_replays", "_reader", "_pending", "_id", "_copied_at")


class EmbeddingModule(TableModule):
    """A subclass turns its input into requests, and says where each table's rows go."""

    anchor: Anchor
    mode: Any = "sum"  # or a mapping by feature, and then each request carries its mode
    _anchor_names: list[str]  # the name of each table's anchor
    _like: torch.Tensor  # a tensor with the device and the dtype of the results
    _composed = 0  # the number of FSDP modules at the last search for this module's wrapper

    def _distinct_tables(self) -> list[Embedding]:
        raise NotImplementedError

    def _anchors(self) -> list[Anchor]:
        parameters = _compat.parameters_of(self)
        return [parameters[name] for name in self._anchor_names]

    def _make_requests(
        self, input: Any, offsets: Any, weights: Any, admit: Sequence[bool]
    ) -> tuple[list[list[Request]], tuple[int, ...]]:
        """For each table, a request for each feature that reads it; and the shape of the result."""
        raise NotImplementedError

    def _output_matrices(
        self, result: Array, features: list[list[Request]]
    ) -> tuple[list[Array], Callable[[], None] | None]:
        """A matrix for each table's rows, and a function to copy any non-views into `result`."""
        return [result.reshape(-1, result.shape[-1])], None

    def _split_by_table(self, gradient: Array, counts: list[int]) -> list[Array]:
        """Split the result's gradient into a matrix for each table, of `counts` rows each."""
        return [gradient.reshape(-1, gradient.shape[-1])]

    def _graph_inputs(
        self, input: Any, offsets: Any
    ) -> tuple[list[torch.Tensor], list[int]] | None:
        """The tensors in `input` and the result's shape; None if `input` cannot be compiled."""
        raise NotImplementedError

    def _from_tensors(self, tensors: Sequence[torch.Tensor]) -> Any:
        return tensors[0]

    def __getattr__(self, name: str) -> Any:
        if name == "weight":
            raise AttributeError(_NO_WEIGHT)
        return super().__getattr__(name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "weight":
            raise UnimplementedError(_NO_WEIGHT)
        super().__setattr__(name, value)
        if name == "table" and "_like" in vars(self):
            self._attach(self._like)

    def _set_up(self, device: Any, dtype: torch.dtype | None) -> None:
        """Give each table an anchor. A subclass calls this once it has set its tables.

        A table keeps the anchor that another module gave it, unless that anchor also stands for
        tables outside this module. Of the other tables, those with their own optimizer share one
        new anchor, and those without share another.
        """
        tables, made, names = self._distinct_tables(), dict[Any, Anchor](), dict[int, str]()
        is_wide = any(table.dtype == dtypes.float64 for table in tables)
        dtype = dtype or (torch.float64 if is_wide else torch.float32)
        like, self._anchor_names = torch.zeros(1, device=device, dtype=dtype), []
        trained = [table for table in tables if not interface.store_of(table).is_for_serving]
        for table in tables:
            anchor = next((a for a in anchors_of(table) if tables_of(a, table) <= {*tables}), None)
            if anchor is None:
                # A serving copy shares the anchor of the first table that trains, if there is one.
                joins_trained = trained and interface.store_of(table).is_for_serving
                kind = (trained[0] if joins_trained else table).optimizer is None
                anchor = made[kind] = made[kind] if kind in made else Anchor(like, bool(trained))
            name = names.setdefault(id(anchor), f"anchor_{len(names)}" if names else "anchor")
            _compat.parameters_of(self)[name] = anchor
            self._anchor_names.append(name)
        self._attach(like)
        for name in {self._anchor_names[tables.index(table)] for table in trained}:
            self._set_trainable(name, True)

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Let this module's reads learn, or freeze them, whatever else shares its tables.

        Parameters
        ----------
        requires_grad : bool, default True
            Whether the rows learn from this module's reads.

        Returns
        -------
        torch.nn.Module
            This module.
        """
        for name in self._unsaved_names():
            self._set_trainable(name, requires_grad)
        return self

    def _set_trainable(self, name: str, learns: bool) -> None:
        """A shared anchor requires grad for as long as any of its modules learns."""
        anchor = _compat.parameters_of(self)[name]
        table = self._distinct_tables()[self._anchor_names.index(name)]
        holders = {m for m, its in holders_of(table) if _compat.parameters_of(m)[its] is anchor}
        frozen = set(ties(anchor).frozen_in) if anchor.requires_grad else holders
        frozen = frozen - {self} if learns else frozen | {self}
        anchor.requires_grad = not frozen >= holders and not anchor.is_inference()
        if frozen and anchor.requires_grad:
            ties(anchor).frozen_in = weakref.WeakSet(frozen)

    def _attach(self, like: torch.Tensor) -> None:
        _hook_into_torch()
        register(self, dict(zip(self._distinct_tables(), self._anchor_names, strict=True)))
        self._note_serving()
        anchors = self._distinct_anchors()
        self._replays, self._reader = Replays(), Reader(self._read_tensors)
        learn = [anchor.requires_grad for anchor in anchors]
        with torch.inference_mode(False), torch.enable_grad():
            self._like, self._token = torch.zeros_like(like), self._reader.new_token()
            for anchor in anchors:  # the link must reach a frozen anchor too, for when it thaws
                torch.Tensor.requires_grad_(anchor, not anchor.is_inference())
            self._link = Link.apply(self._reader.staged, self._like, *anchors)
            self._link.grad = torch.zeros_like(like)  # or the compiler warns on reading `.grad`
        for anchor, learns in zip(anchors, learn, strict=True):
            torch.Tensor.requires_grad_(anchor, learns and not anchor.is_inference())

    def _note_serving(self) -> None:
        """Flag the serving copies, and fix those that share an anchor with a trainable table.

        A fixed table gets no gradient. Any other serving copy refuses a step.
        """
        self._serves = [interface.store_of(t).is_for_serving for t in self._distinct_tables()]
        pairs = list(zip(self._anchor_names, self._serves, strict=True))
        mixed = {name for name, serves in pairs if not serves}
        self._is_fixed = [serves and name in mixed for name, serves in pairs]

    def _unsaved_names(self) -> list[str]:
        return list(dict.fromkeys(self._anchor_names))

    def _distinct_anchors(self) -> list[Anchor]:
        return [_compat.parameters_of(self)[name] for name in self._unsaved_names()]

    def __getstate__(self) -> dict[str, Any]:
        state = {
            name: each for name, each in super().__getstate__().items() if name not in _DERIVED
        }
        pairs = zip(self._anchor_names, self._anchors(), strict=True)
        frozen = [name for name, anchor in pairs if self in ties(anchor).frozen_in]
        return state | {"_like": self._like, "_frozen": frozen}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__({name: each for name, each in state.items() if name not in _DERIVED})
        # A pickle of 0.1.0 or 0.2.0 has a plain parameter in place of an Anchor. Optimizers in the
        # same pickle refer to that object, so it is converted in place.
        if (like := state.get("_like")) is None:
            self._anchor_names = ["anchor"] * len(self._distinct_tables())
            like = torch.zeros(1, dtype=self.anchor.dtype, device=self.anchor.device)
            self.anchor.grad = None
            torch.utils.swap_tensors(self.anchor, Anchor(like, self.anchor.requires_grad))
        self._attach(like)
        for name in self.__dict__.pop("_frozen", ()):
            self._mark_frozen(_compat.parameters_of(self)[name])

    def _mark_frozen(self, anchor: Anchor) -> None:
        ties(anchor).frozen_in = weakref.WeakSet([self, *ties(anchor).frozen_in])

    @torch.inference_mode(False)
    def _apply(self, fn: Callable[[torch.Tensor], torch.Tensor], recurse: bool = True) -> Self:
        """Move the anchors here, since `Module._apply` might replace them with other objects."""
        parameters = _compat.parameters_of(self)
        anchors = {name: parameters[name] for name in self._unsaved_names()}
        for anchor in anchors.values():
            fn(Anchor(anchor, False))  # raises if `fn` is share_memory_ or arithmetic
        parameters.update(dict.fromkeys(anchors))
        try:
            super()._apply(fn, recurse)
        finally:
            parameters.update(anchors)
        self._move(fn(self._like.clone()))
        return self

    def _move(self, like: torch.Tensor) -> None:
        parameters = _compat.parameters_of(self)
        tables = dict(zip(self._anchor_names, self._distinct_tables(), strict=True))
        for name, table in tables.items():
            anchor = parameters[name]
            if anchor.is_meta != like.is_meta:  # no move to or from meta works in place
                moved = (each for each in anchors_of(table) if each.is_meta == like.is_meta)
                parameters[name] = next(moved, Anchor(like, anchor.requires_grad))
                if self in ties(anchor).frozen_in:
                    self._mark_frozen(parameters[name])
            elif (anchor.dtype, anchor.device) != (like.dtype, like.device):
                gradient, anchor.grad = anchor.grad, None
                anchor.data = Anchor(like, False)
                anchor.grad = None if gradient is None else gradient.to(like.device, like.dtype)
        self._attach(like)

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        super()._save_to_state_dict(destination, prefix, keep_vars)
        for name in self._unsaved_names():
            del destination[prefix + name]

    def _note_load(self, has_new_entries: bool) -> None:
        if self._like.is_meta:  # a state dict has no anchors, so loading would leave them on meta
            self._move(torch.zeros_like(self._like, device="cpu"))
        if not has_new_entries:
            return
        served_before = self._serves
        self._note_serving()
        pairs = zip(self._distinct_tables(), self._anchors(), strict=True)
        for (table, anchor), serves, did in zip(pairs, self._serves, served_before, strict=True):
            ties(anchor).forget_optimizers()  # the moments are now the checkpoint's
            anchor.grad, causes = None, ties(anchor).frozen_by_load
            if serves != did and (causes or (serves and anchor.requires_grad)):
                (causes.add if serves else causes.discard)(id(table))
                torch.Tensor.requires_grad_(anchor, not causes)

    def _look_up(self, input: Any, offsets: Any, weights: Any, admit: bool) -> torch.Tensor:
        if not torch.compiler.is_compiling():
            return _compat.outside_the_graph(self._look_up_eagerly, input, offsets, weights, admit)
        _compat.refuse_capture()
        is_plain = (offsets is None or is_plain_tensor(offsets)) and (
            weights is None or is_plain_tensor(weights)
        )
        traced = (
            self._graph_inputs(input, offsets) if is_plain and isinstance(admit, bool) else None
        )
        if traced is None:
            return _compat.outside_the_graph(self._look_up_eagerly, input, offsets, weights, admit)
        is_on = torch.is_grad_enabled()
        learned = weights if is_on and weights is not None and weights.requires_grad else None
        given = traced[0], offsets, None if weights is None else weights.detach(), traced[1]
        found, ticket = read_op(self._token, self._like, *given, is_on, learned is not None, admit)
        attached: torch.Tensor = attach_op(found, self._link, ticket, learned) if is_on else found
        return attached

    def _read_tensors(self, tensors: Any, *arguments: Any) -> tuple[Array, ModuleRead]:
        return self._read(self._from_tensors(tensors), *arguments)

    def _look_up_eagerly(self, input: Any, offsets: Any, weights: Any, admit: Any) -> torch.Tensor:
        is_on, like = torch.is_grad_enabled(), self._like
        weights_learn = is_on and getattr(weights, "requires_grad", False)
        admit = admit is True or attrs.read_bool(admit, "admit")
        if isinstance(weights, torch.Tensor) and unpack_dual(weights).tangent is not None:
            raise UnimplementedError(
                "A mapkit module has no forward-mode derivative for per_sample_weights. Use "
                "backward() or torch.autograd.grad"
            )
        done = self._read(input, offsets, weights, is_on, weights_learn, admit)
        if weights_learn or (is_on and done[1].learning):
            learned = weights if weights_learn else None
            found: torch.Tensor = AttachLookup.apply(done, learned, *done[1].anchors)
        else:
            found = torch.from_numpy(done[0])
        return found if like.is_cpu and like.dtype is found.dtype else found.to(like)

    def _read(
        self,
        input: Any,
        offsets: Any,
        weights: Any,
        has_grad: bool,
        weights_learn: bool,
        admit: bool,
    ) -> tuple[Array, ModuleRead]:
        tables, anchors = self._distinct_tables(), self._anchors()
        if any(type(anchor) is not Anchor for anchor in anchors):
            raise FailedPreconditionError(
                "The parameter that stands for a mapkit module's rows was replaced, so they could "
                "not learn. Leave each mapkit.torch.Anchor in place; give those to fully_shard as "
                "ignored_params"
            )
        has_grad = has_grad or _compat.is_in_recorded_function()
        pairs = zip(anchors, self._is_fixed, strict=True)
        learn = [has_grad and anchor.requires_grad and not is_fixed for anchor, is_fixed in pairs]
        for anchor in self._distinct_anchors():
            if self in ties(anchor).frozen_in:
                learn = [x and its is not anchor for x, its in zip(learn, anchors, strict=True)]
        admits = learn if self.training and admit else [False] * len(tables)
        features, shape = self._make_requests(input, offsets, weights, admits)
        is_replay = _compat.backward_pass() >= 0  # an activation checkpoint is recomputing
        first = self._replays.find_original(features) if is_replay else None
        # Even a read that admits nothing may find more keys when it is run again.
        region = self._replays.region() if self.training and any(learn) else None
        if first is not None and first.results is not None and first.results.shape == shape:
            results, lookup = first.results.copy(), first.read
        else:
            # A reentrant checkpoint's first pass has no graph, though its replay will have.
            keeps_rows = weights_learn or (region is not None and isinstance(weights, torch.Tensor))
            is_training = self.training and not is_replay and any(learn)
            if is_training and self._composed != len(_compat.composed_states()):
                self._composed = _wrappers.notice_fsdp(self)
            lookup = ModuleRead(tables, anchors, learn, self._split_by_table, self.training)
            results = np.empty(shape, tables[0].dtype if len(tables) == 1 else self._array_dtype())
            outs, finish = self._output_matrices(results, features)
            mode = self.mode if isinstance(self.mode, str) else "sum"
            lookup.run(features, outs, mode, is_training, admit, not is_replay, keeps_rows)
            if finish is not None:
                finish()
        if region is not None:
            kept = results.copy() if lookup.has_absent_keys() else None
            steps = sum(interface.store_of(table).holds.steps for table in tables)
            lookup = lookup.copy_keeping_alive(
                self._replays.record(region, features, lookup, kept, steps)
            )
        return results, lookup

    def _array_dtype(self) -> Any:
        return np.float64 if self._like.dtype is torch.float64 else np.float32


@functools.cache
def _hook_into_torch() -> None:
    """Runs when the first module is made, so that importing mapkit.torch hooks no optimizer."""
    watch_optimizers()
    share_openmp_threads(_compat.COMPILED_LIBRARY)
    # A compiled forward may call these, and the compiler would mistranslate their NumPy code.
    for name in ("keys", "sample", "top_k", "export"):
        owner = next(kind for kind in Embedding.__mro__ if name in vars(kind))
        setattr(owner, name, translates_memory_errors(_compat.uncompiled(vars(owner)[name])))


def is_plain_tensor(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and not value.is_nested
