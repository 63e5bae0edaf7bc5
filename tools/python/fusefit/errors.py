"""Failures that Python has no exception for. Bad input is a ValueError or a TypeError, a job that does not
fit is a MemoryError, and a failure of the driver or the file system is an OSError."""


class UnavailableError(RuntimeError):
    """The device or kernel variant that was asked for is not there."""


class NumericalError(ArithmeticError):
    """Training diverged, or no factorisation succeeded."""


class CancelledError(RuntimeError):
    """A progress callback ended a call that had no result yet."""
