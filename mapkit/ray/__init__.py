"""Tables and embeddings whose entries are spread over Ray actors. Needs the extra `ray`."""

from mapkit._base.releases import require_release as _require_release

try:
    import ray as _ray  # noqa: F401
except ModuleNotFoundError as _error:
    raise ImportError("mapkit.ray needs Ray: install mapkit's extra 'ray'") from _error
else:
    _require_release("ray", ImportError)

from mapkit.ray._tables import ShardedEmbedding, ShardedTable

__all__ = ["ShardedEmbedding", "ShardedTable"]

for _class in (ShardedEmbedding, ShardedTable):
    _class.__module__ = __name__
