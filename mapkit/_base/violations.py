"""How a kernel reports a broken constraint without knowing its message."""


class Violation(Exception):
    """Report that an op's data breaks one of its `kernel` constraints.

    A kernel or a reference raises `Violation(constraint, *values)`, with the constraint's name and
    the values that the spec lists for it. The generated wrapper turns it into the spec's error.

    Examples
    --------
    >>> from mapkit.extend import Violation
    >>> Violation("in_range", 7).args
    ('in_range', 7)
    """
