"""EmbeddingCollection: the embeddings of many features, as one module."""

from __future__ import annotations

import functools
import hashlib
import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
import torch

from mapkit._base import attrs, dtypes
from mapkit._base.dtypes import Array, DTypeLike
from mapkit._embedding import interface
from mapkit._embedding.interface import (
    Embedding,
    Padding,
    Pooling,
    check_bags,
    key_layout,
    request_of,
    splits_of,
)
from mapkit._inputs.purpose import Purpose
from mapkit._inputs.ragged import Ragged, as_ragged
from mapkit._inputs.reading import opened
from mapkit._lookup.layout import Layout
from mapkit._stores.reading import Request
from mapkit.errors import InvalidArgumentError
from mapkit.torch._base import EmbeddingModule, is_plain_tensor
from mapkit.torch._compat import outside_the_graph
from mapkit.torch._features import escape_name, feature_of, refuse_inverse_indices
from mapkit.torch._modules import check_mode, is_ids, read_input
from mapkit.torch._tables import (
    float_dtype,
    new_seed,
    new_table,
    own_dtype,
    padding_of,
    with_padding,
)


class _Form(NamedTuple):
    """How a feature's rows are arranged, in a result that is a dict."""

    shape: tuple[int, ...]  # without the rows' own axis
    splits: Array | None = None  # for a jagged result


class _Batch(NamedTuple):
    """A batch, with a dict in which `_make_requests` records the form of each feature."""

    columns: Any
    forms: dict[str, _Form]


class EmbeddingCollection(EmbeddingModule):
    """The embeddings of many features, which are read, differentiated and stepped in one call each.

    It admits keys and is trained as `mapkit.torch.Embedding` is.

    Parameters
    ----------
    features : mapping
        For each feature's name, the width of its rows, or a `mapkit.Embedding`. Features may share
        an embedding.
    key_dtype : dtype or mapping, default int64
        The dtype of the keys of the tables that are made from a width; or one for each of those.
    mode : {"mean", "sum", "sqrtn", "max"} or mapping, default "mean"
        How the rows of a bag are combined; or a mode for each feature, with "mean" for those left
        out. None for a feature leaves its rows unpooled, and the result is then a dict.
    padding_idx : key, optional
        The key that marks padding, in every table whose keys are of its kind.
    device : torch.device, optional
        The device of the results. The rows stay in host memory.
    dtype : torch.dtype, optional
        The float dtype of the results; by default, torch's.
    seed : int, optional
        A table that is made from a width gets a seed that depends on this and on its name. The
        default is drawn from torch's generator.
    rows_in_state_dict : bool, default True
        False leaves the rows of every table out of `state_dict`, because you save them apart. A
        sharded table needs that.
    **settings
        The keyword arguments of `mapkit.Embedding`, for the tables that are made from a width.

    Raises
    ------
    InvalidArgumentError
        If there is no feature, a name, width, dtype or setting is invalid, or no table would take a
        setting.

    Examples
    --------
    >>> features = mk.torch.EmbeddingCollection({"user": 4, "tags": 2})
    >>> features({"user": [7, 8], "tags": [[1, 2], []]}).shape
    torch.Size([2, 6])
    >>> len(features.tables["tags"])
    2
    >>> features = mk.torch.EmbeddingCollection({"tags": 2, "seen": 4}, mode={"seen": None})
    >>> features({"tags": [[1, 2]], "seen": np.array([[7, 8, 9]])})["seen"].shape
    torch.Size([1, 3, 4])
    """

    def __init__(
        self,
        features: Mapping[str, int | Embedding],
        *,
        key_dtype: Any = dtypes.int64,
        mode: Pooling | Mapping[str, str | None] = "mean",
        padding_idx: Any = None,
        device: Any = None,
        dtype: DTypeLike | torch.dtype | None = None,
        seed: int | None = None,
        rows_in_state_dict: bool = True,
        **settings: Any,
    ) -> None:
        super().__init__()
        if not (
            isinstance(features, Mapping) and features and all(isinstance(n, str) for n in features)
        ):
            raise InvalidArgumentError("features must map at least one name to a width or a table")
        self.mode = _checked_modes(mode, features)
        self.padding_idx, floats = padding_idx, float_dtype(dtype)
        _refuse_ignored(features, key_dtype, settings | ({} if seed is None else {"seed": seed}))
        seed = new_seed() if seed is None else attrs.read_int(seed, "seed")
        self._by_name: dict[str, Embedding] = {}
        for name, given in features.items():
            if isinstance(given, torch.nn.Module):
                raise InvalidArgumentError(
                    f"The feature {name!r} is a module; give a width, or a mapkit module's .table"
                )
            if not isinstance(given, Embedding):
                if isinstance(key_dtype, Mapping) and name not in key_dtype:
                    raise InvalidArgumentError(f"key_dtype has no dtype for the feature {name!r}")
                keys = key_dtype[name] if isinstance(key_dtype, Mapping) else key_dtype
                own = settings | {"seed": _seed_of(name, seed)}
                given = new_table(
                    attrs.read_int(given, f"the width of {name!r}"), keys, floats, own
                )
                given = with_padding(given, _padding_if_it_fits(given, padding_idx))
            self._by_name[name] = given
        self._assign_columns()
        if padding_idx is not None and not any(self._paddings):
            padding_of(
                self._distinct_tables()[0], padding_idx
            )  # raises, and says why it does not fit
        self._set_up(device, floats)
        self._set_rows_in_state_dict(rows_in_state_dict)

    def _assign_columns(self) -> None:
        """Work out, for each table, its features and their columns in the result."""
        self._names: dict[Embedding, list[str]] = {}
        self._columns: dict[Embedding, list[tuple[slice, slice]]] = {}
        ends = list(itertools.accumulate((each.dim for each in self._by_name.values()), initial=0))
        for (name, table), span in zip(
            self._by_name.items(), itertools.pairwise(ends), strict=True
        ):
            self._names.setdefault(table, []).append(name)
            self._columns.setdefault(table, []).append((slice(None), slice(*span)))
        self._width = ends[-1]
        self._paddings = [_padding_if_it_fits(table, self.padding_idx) for table in self._names]

    def _attach(self, like: torch.Tensor) -> None:
        super()._attach(like)
        # The compiler cannot look inside a table. With columns, a tensor's last axis is one key.
        self._dims = {name: table.dim for table, names in self._names.items() for name in names}
        self._has_scalar_keys = all(key_layout(table).width is None for table in self._names)

    def _mode_of(self, name: str) -> str | None:
        return self.mode if isinstance(self.mode, str) else self.mode.get(name, "mean")

    def _gives_dict(self) -> bool:
        return not isinstance(self.mode, str) and None in list(self.mode.values())

    @property
    def tables(self) -> Mapping[str, Embedding]:
        """The embedding of each feature."""
        return MappingProxyType(self._by_name)

    @property
    def embedding_dim(self) -> int:
        """The sum of the features' widths, which is the result's width unless it is a dict."""
        return self._width

    def _distinct_tables(self) -> list[Embedding]:
        return list(self._names)

    def _saved_tables(self) -> dict[str, Any]:
        """Name each table after its first feature."""
        return {f"tables.{escape_name(names[0])}": table for table, names in self._names.items()}

    def extra_repr(self) -> str:
        """Describe the tables and the mode, for the module's repr."""
        lines = [f"{', '.join(names)}: {table!r}" for table, names in self._names.items()]
        return "\n".join([*lines, f"mode={self.mode!r}"])

    def forward(self, batch: Any, *, admit: bool = True) -> Any:
        """Look up every feature of a batch.

        Parameters
        ----------
        batch : mapping, DataFrame, Arrow batch or KeyedJaggedTensor
            For each feature, a vector with one key for each example; or bags, as a matrix or ragged
            rows. Anything else in it is ignored. TorchRec's weights are those of the bags' keys.
        admit : bool, default True
            With False the rows still learn, but no key is added, counted or marked as used.

        Returns
        -------
        torch.Tensor or dict
            A row for each example: its features' rows, side by side, in the order of the features.
            If a mode is None, it is a dict with a tensor for each feature. An unpooled one has a
            row for each key, and is jagged if the keys are ragged rows.

        Raises
        ------
        InvalidArgumentError
            If a feature is missing or does not fit its table, or the features differ in length.
        """
        if not self._gives_dict():
            return self._look_up(batch, None, None, admit)
        if not torch.compiler.is_compiling() or self._graph_inputs(batch, None) is None:
            return outside_the_graph(self._look_up_by_feature, batch, admit)
        return self._by_feature(self._look_up(batch, None, None, admit), self._traced_shapes(batch))

    def _look_up_by_feature(self, batch: Any, admit: bool) -> dict[str, torch.Tensor]:
        forms: dict[str, _Form] = {}
        flat = self._look_up_eagerly(_Batch(batch, forms), None, None, admit)
        found = self._by_feature(flat, {name: form.shape for name, form in forms.items()})
        # Jagged tensors have the same shape only if they share one offsets object.
        jagged = {name: form.splits for name, form in forms.items() if form.splits is not None}
        offsets = {x.tobytes(): torch.tensor(x, device=flat.device) for x in jagged.values()}
        for name, splits in jagged.items():
            if _has_offsets(column := batch[name], offsets[splits.tobytes()]):
                own = column.offsets()
            else:
                own = offsets[splits.tobytes()]
            found[name] = torch.nested.nested_tensor_from_jagged(found[name], own)
        return found

    def _by_feature(self, flat: torch.Tensor, shapes: dict[str, Any]) -> dict[str, torch.Tensor]:
        """Cut up a vector that has the features' results one after another, table by table."""
        # Copies, since PyTorch lets no view that `split` gives be changed in place.
        copies = [part.clone() for part in torch.split(flat, self._sizes(shapes))]
        parts = dict(zip(self._dims, copies, strict=True))
        return {name: parts[name].view(*shapes[name], self._dims[name]) for name in self._by_name}

    def _sizes(self, shapes: dict[str, Any]) -> list[int]:
        return [math.prod(shapes[name]) * dim for name, dim in self._dims.items()]

    def _traced_shapes(self, batch: dict[str, torch.Tensor]) -> dict[str, Any]:
        return {
            name: batch[name].shape[: 2 if self._mode_of(name) is None else 1]
            for name in self._by_name
        }

    def _graph_inputs(
        self, input: Any, offsets: Any
    ) -> tuple[list[torch.Tensor], list[int]] | None:
        if not isinstance(input, dict):
            return None
        tensors: list[Any] = [input.get(name) for name in self._by_name]
        if not all([is_plain_tensor(each) and each.ndim > 0 for each in tensors]):
            return None
        if not self._gives_dict():
            return tensors, [tensors[0].shape[0], self._width]
        if not self._has_scalar_keys:
            return None
        return tensors, [sum(self._sizes(self._traced_shapes(input)))]

    def _from_tensors(self, tensors: Sequence[torch.Tensor]) -> Any:
        return dict(zip(self._by_name, tensors, strict=True))

    def _make_requests(
        self, input: Any, offsets: Any, weights: Any, admit: Sequence[bool]
    ) -> tuple[list[list[Request]], tuple[int, ...]]:
        input, forms = input if type(input) is _Batch else (input, {})
        requests, examples, has_modes = [], None, not isinstance(self.mode, str)
        refuse_inverse_indices(input)
        for (table, names), padding, admits in zip(
            self._names.items(), self._paddings, admit, strict=True
        ):
            parts, padding, keys = [], padding or interface.padding_of(table), key_layout(table)
            takes_ids = padding is None and keys.dtype is dtypes.int64 and keys.is_plain
            for name in names:
                column = feature_of(input, name)
                if takes_ids and is_ids(column) and 0 < (ids := column.numpy(force=True)).ndim < 3:
                    request, count = Request(ids, None if ids.ndim == 1 else ids.shape[1]), len(ids)
                else:
                    request, count = _feature_request(
                        name, table, column, self._mode_of(name), padding, admits
                    )
                if count != examples and examples is not None:
                    raise InvalidArgumentError(
                        f"The feature {name!r} has {count} examples, but those before it {examples}"
                    )
                examples = count
                if has_modes:
                    request, forms[name] = _apply_mode(request, count, self._mode_of(name))
                parts.append(request)
            requests.append(parts)
        if self._gives_dict():
            return requests, (sum(self._sizes({name: x.shape for name, x in forms.items()})),)
        return requests, (count, self._width)

    def _output_matrices(
        self, result: Array, features: list[list[Request]]
    ) -> tuple[list[Array], Callable[[], None] | None]:
        outs, apart = [], list[tuple[Any, Array]]()
        if result.ndim == 1:
            counts = [sum(len(x.modes) for x in parts if x.modes is not None) for parts in features]
            for table, place in zip(self._names, self._split_by_table(result, counts), strict=True):
                outs.append(
                    place if table.dtype == result.dtype else np.empty_like(place, table.dtype)
                )
                if outs[-1] is not place:
                    apart.append((place, outs[-1]))
            return outs, functools.partial(_copy_over, apart)
        for table, spans in self._columns.items():
            if len(spans) == 1 and table.dtype == result.dtype:
                outs.append(result[spans[0]])
            else:  # the table's features are read one after another, and then copied into place
                outs.append(np.empty((len(spans) * len(result), table.dim), table.dtype))
                places = (result[span] for span in spans)
                apart += zip(places, np.split(outs[-1], len(spans)), strict=True)
        return outs, functools.partial(_copy_over, apart)

    def _split_by_table(self, gradient: Array, counts: list[int]) -> list[Array]:
        if gradient.ndim == 1:
            shapes = [(count, table.dim) for count, table in zip(counts, self._names, strict=True)]
            parts = np.split(
                gradient, np.cumsum([count * dim for count, dim in shapes[:-1]], dtype=int)
            )
            return [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]
        return [
            gradient[spans[0]] if len(spans) == 1 else np.concatenate([gradient[s] for s in spans])
            for spans in self._columns.values()
        ]


def _copy_over(pairs: list[tuple[Array, Array]]) -> None:
    for place, rows in pairs:
        place[...] = rows


def _checked_modes(mode: Any, features: Mapping[str, Any]) -> str | dict[str, str | None]:
    if not isinstance(mode, Mapping):
        return check_mode(mode)
    if unknown := [name for name in mode if name not in features]:
        raise InvalidArgumentError(f"mode names {unknown[0]!r}, which is no feature")
    modes = dict.fromkeys(features, "mean") | dict(mode)
    return {name: None if each is None else check_mode(each) for name, each in modes.items()}


def _apply_mode(request: Request, examples: int, mode: str | None) -> tuple[Request, _Form]:
    """A feature's request with its own mode, and the form of its result."""
    splits = request.splits
    if mode is not None or splits is None:
        return interface.with_mode(request, mode or "sum", examples), _Form((examples,))
    form = (
        _Form((examples, splits)) if isinstance(splits, int) else _Form((int(splits[-1]),), splits)
    )
    unpooled = request._replace(splits=None)
    return interface.with_mode(unpooled, "sum", math.prod(form.shape)), form


def _has_offsets(column: Any, offsets: torch.Tensor) -> bool:
    if not isinstance(column, torch.Tensor) or column.layout != torch.jagged:
        return False
    own = column.offsets()  # type: ignore[attr-defined, unused-ignore]
    return bool(own.device == offsets.device and torch.equal(own, offsets))


def _refuse_ignored(features: Mapping[str, Any], key_dtype: Any, settings: dict[str, Any]) -> None:
    """Refuse a setting that no table would take: only tables made from a width take any.

    A setting that every given table already has is allowed.
    """
    tables = {name: each for name, each in features.items() if isinstance(each, Embedding)}
    for name in key_dtype if isinstance(key_dtype, Mapping) else ():
        if name not in features or (
            name in tables and not _has_key_dtype(tables[name], key_dtype[name])
        ):
            raise InvalidArgumentError(f"key_dtype names {name!r}, which is not made from a width")
    if len(tables) < len(features):
        return
    had = [
        vars(interface.config_of(each))
        | {"optimizer": each.optimizer, "padding_key": each.padding_key}
        for each in tables.values()
    ]
    ignored = [k for k, v in settings.items() if any(repr(each.get(k)) != repr(v) for each in had)]
    is_one_dtype = not (key_dtype is dtypes.int64 or isinstance(key_dtype, Mapping))
    if is_one_dtype and not all(_has_key_dtype(each, key_dtype) for each in tables.values()):
        ignored.append("key_dtype")
    if ignored:
        raise InvalidArgumentError(
            f"No feature is made from a width, so nothing takes {', '.join(ignored)}. Give such "
            "settings to each mapkit.Embedding"
        )


def _has_key_dtype(table: Embedding, key_dtype: Any) -> bool:
    return bool(Layout.of(own_dtype(key_dtype), "key_dtype").kind == key_layout(table).kind)


def _feature_request(
    name: str, table: Embedding, column: Any, mode: str | None, padding: Padding | None, admit: bool
) -> tuple[Request, int]:
    try:
        weights = None
        if hasattr(type(column), "weights_or_none"):  # TorchRec's JaggedTensor
            splits = np.concatenate([[0], column.lengths().numpy(force=True).cumsum()])
            column, weights = Ragged(column.values(), splits), column.weights_or_none()
        if weights is not None:
            if mode is None:
                raise InvalidArgumentError("Weights are for bags, but its mode is None")
            check_bags(None, None, [1.0], mode)
        if interface.is_rows(key_layout(table), column := opened(column)):
            column = as_ragged(column, "keys", Purpose.KEYS)
        keys = read_input(table, column, admit)
        shape = keys.data.shape
        if len(shape) != 1 and (len(shape) != 2 or keys.holder is not None):
            raise InvalidArgumentError(
                f"Expected a vector, a matrix or ragged rows, got shape {shape}"
            )
        splits = splits_of(keys, None) if len(shape) == 1 else shape[1]
        count = shape[0] if keys.holder is None else len(splits) - 1
        if mode is not None:
            return request_of(table, keys, splits, weights, padding, admit), count
        return request_of(table, keys, None, None, padding, admit)._replace(splits=splits), count
    except InvalidArgumentError as error:
        raise InvalidArgumentError(f"The feature {name!r}: {error}") from None


def _seed_of(name: str, seed: int) -> int:
    digest = hashlib.blake2b(
        f"{seed} {name}".encode(errors="surrogatepass"), digest_size=8
    ).digest()
    return int.from_bytes(digest, "little", signed=True)


def _padding_if_it_fits(table: Embedding, padding_idx: Any) -> Padding | None:
    try:
        key_layout(table).storable(padding_idx, "padding_idx", Purpose.KEYS)
    except InvalidArgumentError:
        return None
    return padding_of(table, padding_idx)
