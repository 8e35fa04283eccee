"""The oldest supported release of each optional library, and the checks that refuse older ones.

An old release may silently give wrong results: polars 1.2 rounds the integers of a column that has
a null. No check imports a library, and each library's version is read once.
"""

import functools
import re
import sys
from collections.abc import Callable
from typing import Final

from mapkit.errors import FailedPreconditionError

# .ci/platforms installs these, and a test checks that the docs and the extras agree with them.
OLDEST: Final = {
    "ml_dtypes": "0.7",  # earlier ones turn some arithmetic on bfloat16 into float32
    "pandas": "2.2.2",  # the first for NumPy 2
    "polars": "1.33.1",  # earlier ones cannot export dates or categories as an Arrow stream
    "pyarrow": "18",  # earlier ones have no `fields` on a struct's type
    "ray": "2.40",
    "scikit-learn": "1.9",  # earlier ones miss the names of polars 2's columns, and so their order
    "scipy": "1.15",  # earlier ones have no sparse arrays of rank 3 or more
    "torch": "2.6",  # earlier ones cannot save the uint16 counters of a state dict
}
_MODULES: Final = {"scikit-learn": "sklearn"}  # where the name to import is not pip's


@functools.cache
def is_supported(library: str) -> bool:
    """Whether the release of `library`, which must be imported already, is new enough.

    A pre-release or a local build counts as its release. A build with no release number, such as
    "0+unknown", is accepted.
    """
    if library not in OLDEST:
        return True
    release = re.match(r"\d+(\.\d+)+", _version_of(library))
    return release is None or _as_numbers(release[0]) >= _as_numbers(OLDEST[library])


def require_release(library: str, error: type[Exception] = FailedPreconditionError) -> None:
    """Raise `error` if `library`, which must be imported already, is too old."""
    if not is_supported(library):
        raise error(
            f"mapkit needs {library} {OLDEST[library]} or later, but {_version_of(library)} is "
            f"installed; upgrade it with `pip install --upgrade {library}`"
        )


def _require_release_of(kind: type) -> None:
    """Raise if the class `kind`, or a base of it, belongs to a library that is too old."""
    for base in kind.__mro__:
        library = str(base.__module__).partition(".")[0]
        if library in sys.modules:
            require_release(library)


# The cache is bounded, since a program may make classes without end.
require_release_of: Callable[[type], None] = functools.lru_cache(256)(_require_release_of)


def _version_of(library: str) -> str:
    return str(getattr(sys.modules[_MODULES.get(library, library)], "__version__", ""))


def _as_numbers(release: str) -> tuple[int, ...]:
    return tuple(map(int, release.split(".")))
