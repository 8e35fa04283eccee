"""The methods that keep an embedding in shape over a long run."""

from typing import Any

from mapkit._base import attrs
from mapkit._base.dtypes import Array
from mapkit._base.messages import warn_user
from mapkit._lookup.mutable import WritableTable
from mapkit._tensor.inference import is_inferring
from mapkit.errors import FailedPreconditionError, InvalidArgumentError
from mapkit.generated import embedding_upkeep as upkeep

# The constructor's arguments that go straight to AnonymousEmbedding, and the reader of each.
SETTINGS = {
    "init_std": attrs.read_float,
    "seed": attrs.read_int,
    "min_count": attrs.read_int,
    "max_size": lambda value, name: None if value is None else attrs.read_int(value, name),
    "counters": attrs.read_int,
}
_STATS = ("size", "lookups", "misses", "admitted", "evicted")


class Stats(dict[str, int]):
    """A dict whose items are its attributes too. A copy of it is a plain dict."""

    def __getattr__(self, name: str) -> int:
        if name not in self:
            raise AttributeError(f"The stats have no {name!r}; they are {', '.join(self)}")
        return self[name]

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


class BoundedRows(WritableTable):
    """A base class of Embedding."""

    __slots__ = ("_settings",)
    _settings: dict[str, Any]

    def stats(self) -> Any:
        """Count the rows, and what has happened since the embedding was made or loaded.

        Returns
        -------
        dict
            `size`; `lookups`, the keys read; `misses`, those of them that had no row; `admitted`;
            and `evicted`. They are its attributes too.

        Examples
        --------
        >>> emb = mk.Embedding(4, optimizer=mk.optimizers.SGD(), min_count=2)
        >>> rows = emb([7, 7, 8])
        >>> emb.stats()
        {'size': 1, 'lookups': 3, 'misses': 1, 'admitted': 1, 'evicted': 0}
        """
        return Stats(zip(_STATS, upkeep.EmbeddingStats(self._handle).numpy().tolist(), strict=True))

    def set_bounds(self, *, min_count: Any = ..., max_size: Any = ...) -> None:
        """Change `min_count`, `max_size` or both. The rows that stay keep their moments.

        Parameters
        ----------
        min_count : int, optional
            For the keys that have no row yet.
        max_size : int or None, optional
            Beyond it, the least recently used keys are evicted now. None is no limit.

        Raises
        ------
        InvalidArgumentError
            If a bound is out of range.
        FailedPreconditionError
            If the embedding is read-only.

        Examples
        --------
        >>> emb = mk.Embedding(4, optimizer=mk.optimizers.SGD())
        >>> rows = emb([7, 8, 9])
        >>> emb.set_bounds(max_size=2)
        >>> emb.contains([7, 8, 9])
        array([False,  True,  True])
        """
        given = {"min_count": min_count, "max_size": max_size}
        bounds: dict[str, Any] = self._bounds() | {
            k: SETTINGS[k](v, k) for k, v in given.items() if v is not ...
        }
        check_max_size(bounds["max_size"])
        upkeep.EmbeddingSetBounds(self._handle, **bounds)
        if not is_inferring():
            self._settings |= bounds

    def _bounds(self) -> dict[str, Any]:
        return {name: self._settings[name] for name in ("min_count", "max_size")}

    def decay_counts(self, factor: float = 0.5) -> None:
        """Forget old occurrences, so that `min_count` goes on keeping rare keys out.

        Parameters
        ----------
        factor : float, default 0.5
            From 0 to 1. Every count is multiplied by it, and rounded down.

        Raises
        ------
        InvalidArgumentError
            If `factor` is out of range.
        FailedPreconditionError
            If the embedding is read-only.
        """
        upkeep.EmbeddingDecayCounts(self._handle, factor)

    def evict(self, unused_for: int) -> Array:
        """Remove the keys that training has not used lately. It needs `track_changes`.

        Parameters
        ----------
        unused_for : int
            A key stays if it was used in this many of the latest steps, or since.

        Returns
        -------
        numpy.ndarray
            The keys that were removed.

        Raises
        ------
        InvalidArgumentError
            If `unused_for` is negative.
        FailedPreconditionError
            If the embedding does not track changes, or is read-only.

        Examples
        --------
        >>> emb = mk.Embedding(1, optimizer=mk.optimizers.SGD(), track_changes=True)
        >>> for key in (7, 8, 9):
        ...     emb.apply_gradients(mk.SparseGradient([key], emb([key])))
        >>> emb.evict(unused_for=2)
        array([7])
        """
        self._require_unmapped()
        keys = upkeep.EmbeddingEvict(self._handle, self._keys.dtype, unused_for)
        removed: Array = self._keys.to_array(keys)
        return removed

    def _require_unmapped(self) -> None:
        if hasattr(self, "_file"):
            raise FailedPreconditionError(
                f"{self._store.source} is mapped read-only; use lookup(), or eval() in torch"
            )

    def _warn_if_crowded(self) -> None:
        store = self._handle.store
        if store.is_crowded:
            store.is_crowded = False
            warn_user(
                "The counters behind min_count are nearly full, so many rare keys are being "
                "admitted. Call decay_counts(0.5) now and then, or use more counters."
            )


def check_max_size(max_size: Any) -> None:
    if max_size == -1:  # which the ops would read as no limit
        raise InvalidArgumentError("max_size must be at least 1, or None; got -1")
