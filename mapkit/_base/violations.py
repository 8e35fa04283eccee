"""How a kernel reports a broken constraint without knowing its message."""


class Violation(Exception):
    """Raised as `Violation(constraint, *values)`, with the values that the spec lists.

    The generated wrapper turns it into the spec's error.
    """
