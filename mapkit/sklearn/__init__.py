"""A scikit-learn transformer from columns of keys to ids. Needs the extra `sklearn`."""

from mapkit._base.releases import require_release as _require_release

try:
    import sklearn as _sklearn  # noqa: F401
except ModuleNotFoundError as _error:
    raise ImportError(
        "mapkit.sklearn needs scikit-learn: install mapkit's extra 'sklearn'"
    ) from _error
else:
    _require_release("scikit-learn", ImportError)

from mapkit.sklearn._encoder import IdEncoder

__all__ = ["IdEncoder"]

IdEncoder.__module__ = __name__
