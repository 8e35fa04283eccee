"""What ops raise: TensorFlow's error classes, each also the fitting built-in."""

__all__ = [
    "AbortedError",
    "AlreadyExistsError",
    "CancelledError",
    "DataLossError",
    "DeadlineExceededError",
    "FailedPreconditionError",
    "InternalError",
    "InvalidArgumentError",
    "NotFoundError",
    "OpError",
    "OutOfRangeError",
    "PermissionDeniedError",
    "ResourceExhaustedError",
    "UnauthenticatedError",
    "UnavailableError",
    "UnimplementedError",
    "UnknownError",
]


class OpError(Exception):
    """The base of every error that an op raises."""

    @property
    def message(self) -> str:
        return str(self)


class InvalidArgumentError(OpError, ValueError):
    """An argument has the wrong dtype, shape or value."""


class FailedPreconditionError(OpError, RuntimeError):
    """A table or a file is not in the state that the op needs."""


class AbortedError(OpError, RuntimeError):
    """The op gave up before it began."""


class InternalError(OpError, RuntimeError):
    """Inputs that should have come from one computation contradict each other."""


class NotFoundError(OpError, FileNotFoundError):
    """A file does not exist."""


class DataLossError(OpError, OSError):
    """A file is damaged."""


class ResourceExhaustedError(OpError, MemoryError):
    """Memory ran out, or a size is beyond a limit."""


class UnimplementedError(OpError, NotImplementedError):
    """This kind of table does not support the op."""


class UnavailableError(OpError, ConnectionError):
    """A shard is dead, or has lost its entries."""


class DeadlineExceededError(OpError, TimeoutError):
    """A shard gave no answer in time."""


# No op raises the rest. They let ported code keep its `except` clauses.


class AlreadyExistsError(OpError, FileExistsError): ...


class CancelledError(OpError, RuntimeError): ...


class OutOfRangeError(OpError, IndexError): ...


class PermissionDeniedError(OpError, PermissionError): ...


class UnauthenticatedError(OpError, PermissionError): ...


class UnknownError(OpError, RuntimeError): ...
