"""The names of a sharded table's columns."""

from mapkit._lookup.names import ColumnNames, Names, Role
from mapkit.ray._actors import Actors


class ShardedNames(ColumnNames):
    """Every shard keeps and saves the names. If handles claim different ones, shard 0 decides."""

    def __init__(self, actors: Actors) -> None:
        super().__init__()
        self._actors = actors

    def get(self, role: Role) -> Names | None:
        names: Names | None = self._actors.call("call_names", {0: ("get", role)})[0]
        return names

    def claim(self, role: Role, names: Names) -> tuple[Names, bool]:
        known, is_new = self._actors.call("call_names", {0: ("claim", role, names)})[0]
        if is_new:
            self._actors.call_all("call_names", "claim", role, known)
        return known, is_new

    def forget(self, role: Role) -> None:
        self._actors.call_all("call_names", "forget", role)
