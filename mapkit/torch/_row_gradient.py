"""RowGradient: the gradient of the rows, as a tensor that autograd sums, keeps and zeroes.

To PyTorch it has one element, as its anchor has. It stands for the gradient of the whole table, and
holds only the keys that were read. It refuses an op that would need the other rows.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NoReturn, TypeAlias

import numpy as np
import torch

from mapkit._embedding.interface import Embedding, store_of, summed
from mapkit._stores.holds import Hold, Unbounded
from mapkit._stores.reading import Gradient
from mapkit.errors import UnimplementedError
from mapkit.torch import _compat
from mapkit.torch._registry import anchors_of

Gradients: TypeAlias = dict[Embedding, Gradient]

_MOST_PARTS = 32  # a gradient that accumulates over more passes than this sums its parts
_ALIASES = {"detach", "alias", "view", "_unsafe_view", "_reshape_alias", "unsqueeze", "squeeze"}
_SUMS = {"linalg_vector_norm", "norm", "sum", "cat"}  # these depend on the number of rows
_REDUCTIONS = {*_SUMS, "max", "min", "amax", "amin", "any", "all"}
_LINEAR = {"add", "sub", "mul", "div", "neg", "fill"}  # these commute with a sum of gradients
_UNSCALE = "_amp_foreach_non_finite_check_and_unscale_"


@dataclass(slots=True)
class _Contents:
    """What a gradient shares with its aliases. The parts' arrays are never written."""

    parts: Sequence[Gradients]  # the gradient is their sum
    holds: Sequence[object] = ()  # references that keep the rows from eviction
    others: float = 0  # the value in every row that was not read
    is_unscaled: bool = False
    found_inf: torch.Tensor | None = None  # a GradScaler's, which says to skip the step
    is_agreed: bool = False  # whether every rank is known to have this very gradient


class RowGradient(torch.Tensor):
    contents: _Contents
    __torch_function__ = _compat.NO_TORCH_FUNCTION

    def __new__(cls, contents: _Contents, dtype: torch.dtype, device: torch.device) -> RowGradient:
        self: RowGradient = _compat.new_wrapper(cls, dtype, device)
        self.contents = contents
        return self

    def by_table(self) -> Gradients:
        """Each table's distinct keys, and the gradients of their rows."""
        contents = self.contents
        if len(contents.parts) != 1:
            contents.parts = [sum_gradients(contents.parts)]
        return contents.parts[0]

    @property
    def data(self) -> torch.Tensor:
        return self.detach()

    @data.setter
    def data(self, value: torch.Tensor) -> None:
        if not isinstance(value, RowGradient):
            _refuse("Setting .data to a plain tensor")
        _compat.set_data(self, value)
        self.contents = value.contents

    def __repr__(self) -> str:  # type: ignore[override, unused-ignore]
        count = sum(len(rows) for _, rows in self.by_table().values())
        return f"<the gradient of {count} rows of a mapkit module>"

    def __deepcopy__(self, memo: object) -> torch.Tensor:
        return self.clone()

    def __reduce_ex__(self, protocol: object) -> NoReturn:
        _refuse("pickle")

    @classmethod
    def __torch_dispatch__(  # type: ignore[override, unused-ignore]
        cls, op: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        name, first, kwargs = op.overloadpacket.__name__, args[0], kwargs or {}
        if name in _ALIASES:
            return RowGradient(first.contents, first.dtype, first.device)
        if name == "clone":
            return RowGradient(replace(first.contents), first.dtype, first.device)
        if name in ("add", "add_") and type(first) is type(args[1]) and not kwargs:
            return _make_result(name, first, _sum(first, args[1]), first.dtype)
        if name in ("zero_", "zeros_like"):
            return _make_result(name, first, _Contents(()), kwargs.get("dtype") or first.dtype)
        if name == "copy_" and type(first) is type(args[1]):
            return _make_result(name, first, replace(args[1].contents), first.dtype)
        if name == "_to_copy":
            return _convert(first, kwargs.get("dtype"), kwargs.get("device"))
        if name == _UNSCALE:
            return _unscale(op, *args)
        if name.startswith("_foreach_"):
            return _run_foreach(op, name, args, kwargs)
        if torch.Tag.pointwise in op.tags or name in ("masked_fill_", "fill_"):
            return _pointwise(op, name, args, kwargs)
        if name in _REDUCTIONS:
            return _reduce(op, name, args, kwargs)
        if name == "new_empty_strided" and _compat.backward_pass() >= 0:  # autograd copying `.grad`
            raise UnimplementedError(
                "backward(create_graph=True) cannot keep a graph for the rows of a mapkit module. "
                "First call backward(inputs=anchors, retain_graph=True), with each parameter p for "
                "which isinstance(p, mapkit.torch.Anchor), so that the rows get their gradient. "
                "Then call backward(inputs=others, create_graph=True), with the other parameters"
            )
        _refuse(name)


_compat.allow_in_foreach(RowGradient)


def _refuse(name: str) -> NoReturn:
    raise UnimplementedError(
        f"{name} cannot be done to the gradient of a mapkit module's rows, which has only the keys "
        "that were read. Pass over each parameter p for which isinstance(p, mapkit.torch.Anchor)"
    )


def gradient_of(
    anchor: torch.Tensor, gradients: Gradients, holds: Sequence[object] = ()
) -> RowGradient:
    return RowGradient(_Contents([gradients], holds), anchor.dtype, anchor.device)


def row_gradients_of(gradient: torch.Tensor | None) -> Gradients:
    """The keys and row gradients in an anchor's `.grad`. Refuses a gradient with a dense part."""
    if isinstance(gradient, RowGradient):
        if not _is_nonzero(gradient.contents.others):
            return gradient.by_table()
    elif gradient is None or not gradient.any():
        return {}
    raise UnimplementedError(
        "A dense gradient, such as noise or a constant, was added to that of a mapkit module, "
        "whose rows have no fixed number. Pass over each parameter p for which "
        "isinstance(p, mapkit.torch.Anchor)"
    )


def _is_nonzero(others: float) -> bool:
    """NaN counts as zero: it is 0 times a NaN or an infinity, which shows in the read rows too."""
    return others != 0 and not math.isnan(others)


def sum_gradients(parts: Iterable[Gradients]) -> Gradients:
    by_table: dict[Embedding, list[Gradient]] = {}
    for part in parts:
        for table, gradient in part.items():
            by_table.setdefault(table, []).append(gradient)
    return {table: summed(table, each) for table, each in by_table.items()}


def _make_result(name: str, first: Any, contents: _Contents, dtype: torch.dtype) -> RowGradient:
    """Return `contents` as a new gradient; or if the op `name` is in place, write it to `first`."""
    if not name.endswith("_"):
        return RowGradient(contents, dtype, first.device)
    if not isinstance(first, RowGradient):
        _refuse(f"Writing to a plain tensor with {name}")
    if len(contents.parts) > _MOST_PARTS:
        contents.parts = [sum_gradients(contents.parts)]
    if len(contents.holds) > _MOST_PARTS + sum(map(len, contents.parts)):
        contents.parts = [sum_gradients(contents.parts)]
        contents.holds = list(_holds_for(contents.parts[0]))
    for field in _Contents.__slots__:
        setattr(first.contents, field, getattr(contents, field))
    return first


def _holds_for(gradients: Gradients) -> Iterator[object]:
    """Yield one hold for each table, to replace the many that its reads made."""
    for table, (keys, _) in gradients.items():
        if (store := store_of(table)).max_size:
            hold: Hold | Unbounded = store.holds.add(keys, None)
        else:
            hold = Unbounded([store.holds], [keys])
        hold.await_step()
        yield hold


def _sum(first: RowGradient, second: RowGradient) -> _Contents:
    one, other = first.contents, second.contents
    if one.others or other.others:
        return _run_on_rows(torch.add, (first, second), {})[0]
    return _Contents([*one.parts, *other.parts], [*one.holds, *other.holds])


def _convert(first: RowGradient, dtype: Any, device: Any) -> RowGradient:
    """Implement `to`. From float to float, the rows stay on the host, in their table's dtype."""
    dtype, contents = dtype or first.dtype, replace(first.contents)
    if not (dtype.is_floating_point and first.dtype.is_floating_point):
        stored = torch.float64 if dtype.is_floating_point else dtype
        contents = _run_on_rows(torch.Tensor.to, (first, stored), {})[0]
    return RowGradient(contents, dtype, device or first.device)


def _require_whole(gradient: RowGradient, name: str) -> None:
    """Refuse the op `name` if another anchor holds a part of the same table's gradient.

    A table has two anchors if a module was made from it after a collection made it.
    """
    for table in gradient.by_table():
        gradients = {id(anchor): anchor.grad for anchor in anchors_of(table)}.values()
        if sum(isinstance(x, RowGradient) and table in x.by_table() for x in gradients) > 1:
            raise UnimplementedError(
                f"{name} would see only a part of a table's gradient, which two parameters hold: "
                "a module was made from a table that a collection had made. Make the module "
                "first, and give the collection its .table; or pass both parameters to torch's "
                "clip_grad_norm_ or clip_grad_value_, with foreach=True"
            )


def join_parts(gradients: Iterable[Any]) -> None:
    """If several `gradients` have parts of one table's gradient, move all parts to the first."""
    owners: dict[Embedding, RowGradient] = {}
    for each in gradients:
        if not isinstance(each, RowGradient) or each.contents.others:
            continue
        for table in list(each.by_table()):
            whole, part = owners.setdefault(table, each).contents, each.contents
            if whole is not part and _are_grads_of(table, whole, part):
                rest = dict(each.by_table())
                whole.parts, part.parts = [*whole.parts, {table: rest.pop(table)}], [rest]
                whole.holds = [*whole.holds, *part.holds]
                whole.is_agreed &= part.is_agreed


def _are_grads_of(table: Embedding, first: _Contents, second: _Contents) -> bool:
    held = {id(getattr(anchor.grad, "contents", None)) for anchor in anchors_of(table)}
    return {id(first), id(second)} <= held and first.is_unscaled == second.is_unscaled


def _pointwise(op: Any, name: str, args: Any, kwargs: dict[str, Any]) -> RowGradient:
    if "out" in kwargs:
        rest = {key: each for key, each in kwargs.items() if key != "out"}
        result = _pointwise(op.overloadpacket, name, args, rest)
        return _make_result("copy_", kwargs["out"], result.contents, result.dtype)
    ours = [each for each in args if isinstance(each, RowGradient)]
    first = max(ours, key=torch.Tensor.is_floating_point)
    if name.removesuffix("_") not in _LINEAR or (len(ours) > 1 and name.startswith(("mul", "div"))):
        _require_whole(first, name)
    contents, dtype = _run_on_rows(op, args, kwargs, name.endswith("_"))
    if dtype.is_floating_point and first.dtype.is_floating_point:
        dtype = first.dtype
    return _make_result(name, args[0] if name.endswith("_") else first, contents, dtype)


def _run_on_rows(
    op: Any, args: Any, kwargs: dict[str, Any], is_in_place: bool = False
) -> tuple[_Contents, torch.dtype]:
    """Run a pointwise op on each table's rows, and on the value of the rows that were not read."""
    ours = [each for each in args if isinstance(each, RowGradient)]
    args = [each if isinstance(each, RowGradient) else _on_host(each) for each in args]

    def run(values: Iterable[torch.Tensor]) -> torch.Tensor:
        rest = iter(values)
        given = [next(rest) if isinstance(each, RowGradient) else each for each in args]
        result: torch.Tensor = op(
            given[0].clone() if is_in_place else given[0], *given[1:], **kwargs
        )
        return result

    results: Gradients = {}
    for table in dict.fromkeys(table for each in ours for table in each.by_table()):
        keys, operands = _align_by_key(table, ours)
        results[table] = keys, run(map(torch.from_numpy, operands)).numpy()
    kinds = [torch.float64 if each.is_floating_point() else each.dtype for each in ours]
    pairs = zip(ours, kinds, strict=True)
    others = run(torch.full((1,), x.contents.others, dtype=kind, device="cpu") for x, kind in pairs)
    holds = [hold for each in ours for hold in each.contents.holds]
    changed: dict[str, Any] = {
        "parts": [results],
        "holds": holds,
        "others": others.item(),
        "is_agreed": False,
    }
    return replace(ours[0].contents, **changed), others.dtype


def _on_host(operand: Any) -> Any:
    if not isinstance(operand, torch.Tensor):
        return operand
    if operand.numel() != 1:
        _refuse("Arithmetic with a tensor of several numbers")
    return operand.cpu().reshape(())


def _align_by_key(table: Embedding, gradients: list[RowGradient]) -> tuple[Any, list[Any]]:
    """The keys that any of the gradients has in this table, and each one's rows for all those."""
    parts = [each.by_table().get(table) for each in gradients]
    given = [part for part in parts if part is not None]
    if all(part is not None and part[0] is given[0][0] for part in parts):
        return given[0][0], [rows for _, rows in given]
    # Each gradient gets a column, in which the sum by key leaves its rows' positions, from 1.
    columns = np.eye(len(parts))
    numbered = [
        (part[0], np.arange(1, len(part[1]) + 1)[:, None] * columns[number])
        for number, part in enumerate(parts)
        if part is not None
    ]
    keys, places = summed(table, numbered)
    aligned = []
    for gradient, part, at in zip(gradients, parts, places.T.astype(np.int64), strict=True):
        rows = np.zeros((0, table.dim), table.dtype) if part is None else part[1]
        others = np.full((1, table.dim), gradient.contents.others, rows.dtype)
        aligned.append(np.concatenate([others, rows])[at])
    return keys, aligned


def _flatten(gradient: Any, name: str) -> torch.Tensor:
    """A vector of every number in the read rows, and then the one value of all other rows."""
    if not isinstance(gradient, RowGradient):
        return gradient  # type: ignore[no-any-return, unused-ignore]
    _require_whole(gradient, name)
    if _is_nonzero(others := gradient.contents.others) and name in _SUMS:
        _refuse(f"{name} of a value that is not 0 in every other row")
    parts = [rows.reshape(-1) for _, rows in gradient.by_table().values()]
    last = np.full(1, others, parts[0].dtype if parts else np.float32)
    return torch.from_numpy(np.concatenate([*parts, last]))


def _reduce(op: Any, name: str, args: Any, kwargs: dict[str, Any]) -> torch.Tensor:
    if name == "cat":
        parts = [_flatten(each, name).to(each.device, each.dtype) for each in args[0]]
        return torch.cat(parts, *args[1:])
    if not isinstance(first := args[0], RowGradient) or "out" in kwargs:
        _refuse(name)
    numbers = _flatten(first, name)
    if name == "linalg_vector_norm" and kwargs.get("dtype"):
        numbers = numbers.to(kwargs["dtype"])
    if not isinstance(result := op(numbers, *args[1:], **kwargs), torch.Tensor):
        _refuse(f"{name} with indices")
    is_own = first.is_floating_point() and result.is_floating_point() and not kwargs.get("dtype")
    return result.to(first.device, first.dtype if is_own else result.dtype)


def _run_foreach(op: Any, name: str, args: Any, kwargs: dict[str, Any]) -> Any:
    """Run a foreach op: on all plain tensors in one call, and on each RowGradient by itself."""

    def taken(pick: Any) -> list[Any]:
        return [pick(each) if isinstance(each, list | tuple) else each for each in args]

    single = name.removeprefix("_foreach_").replace("norm", "linalg_vector_norm")
    results: dict[int, Any] = {}
    join_parts(args[0])
    for at in range(len(args[0])):
        given = taken(lambda each, at=at: each[at])
        if any(isinstance(each, RowGradient) for each in given):
            own = dict(kwargs, dtype=given.pop()) if len(given) == 3 and "norm" in name else kwargs
            results[at] = getattr(torch.ops.aten, single)(*given, **own)
    if plain := [at for at in range(len(args[0])) if at not in results]:
        done = op(*taken(lambda each: [each[at] for at in plain]), **kwargs)
        results.update(zip(plain, done or (), strict=False))
    return None if name.endswith("_") else [results[at] for at in range(len(args[0]))]


def _unscale(op: Any, gradients: Any, found_inf: torch.Tensor, inverse: torch.Tensor) -> None:
    if plain := [each for each in gradients if not isinstance(each, RowGradient)]:
        op(plain, found_inf, inverse)
    for gradient in gradients:
        if isinstance(gradient, RowGradient):
            if not all(np.isfinite(rows).all() for _, rows in gradient.by_table().values()):
                found_inf.fill_(1)
            unscale(gradient, float(inverse), found_inf)


def unscale(gradient: RowGradient, inverse: float, found_inf: torch.Tensor | None) -> None:
    """Undo a GradScaler's factor, and only once, though two optimizers may hold the anchor."""
    contents = gradient.contents
    if contents.found_inf is None or not contents.found_inf.item():
        contents.found_inf = found_inf
    if inverse != 1 and not contents.is_unscaled:
        with np.errstate(all="ignore"):
            scaled = {t: (keys, rows * inverse) for t, (keys, rows) in gradient.by_table().items()}
        contents.parts, contents.is_unscaled = [scaled], True
