"""The gradient rules of the differentiable ops.

Each rule is named after its op's kernel, and each module after a spec file. A rule takes the op's
result and its kernel's arguments, and returns a backward function (see `_native.recorder`). The
gradient of a map is a map and that of a list is a list, where an absent entry means zero.
"""

import importlib

from mapkit._native.recorder import rules
from mapkit.generated.differentiable import KERNELS

for _family, _kernel in KERNELS:
    rules[_kernel] = getattr(importlib.import_module(f"{__name__}.{_family}"), _kernel)
