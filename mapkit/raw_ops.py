"""Every op of the spec, with the names, keywords and defaults of `tf.raw_ops`."""

from mapkit.generated.raw_ops import *  # noqa: F403
from mapkit.generated.raw_ops import __all__ as __all__
