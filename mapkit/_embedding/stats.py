"""The result of `Embedding.stats`."""

from typing import TYPE_CHECKING, Any

from mapkit.generated.embedding_upkeep import EmbeddingStats

_COUNTS = ("size", "lookups", "misses", "admitted", "evicted")


class Stats(dict[str, Any]):
    """A dict whose items are its attributes too. A copy of it is a plain dict."""

    size: int
    lookups: int
    misses: int
    admitted: int
    evicted: int
    # Only an embedding in a chain of deltas has these three.
    steps: int
    delta_number: int
    save_id: int | None

    if not TYPE_CHECKING:  # type checkers allow any attribute once they see __getattr__

        def __getattr__(self, name: str) -> Any:
            if name not in self:
                raise AttributeError(f"The stats have no {name!r}; they are {', '.join(self)}")
            return self[name]

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


def stats_of(handle: Any) -> Stats:
    counts, position = EmbeddingStats(handle).numpy().tolist(), handle.store.position()
    return Stats(zip(_COUNTS, counts, strict=True), **(position._asdict() if position else {}))
