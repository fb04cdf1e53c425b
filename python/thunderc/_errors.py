"""The exceptions, one for each way in which a library can fail."""


class Error(RuntimeError):
    """The base of all of thunderc's exceptions."""


class LoadError(Error):
    """The file is not a library that thunderc wrote, or it or its weights cannot be loaded."""


class ArgumentError(Error, TypeError, ValueError):
    """An argument has the wrong structure, dtype, sizes or device. Nothing was written."""


class GuardError(Error):
    """An argument is not the value that the trace was recorded for. Nothing was written."""


class IndexOutOfRangeError(Error, IndexError):
    """A tensor holds an index that is out of range."""


class DivisionByZeroError(Error, ZeroDivisionError):
    """An integer was divided by zero."""


class AssertionFailedError(Error, AssertionError):
    """An assertion in the trace does not hold."""


class OutOfMemoryError(Error, MemoryError):
    """The library could not allocate memory."""


class UnsupportedMachineError(Error):
    """This machine lacks the CPU features, or the driver and the GPU, that the library needs."""


class DeviceError(Error):
    """The GPU's driver or cuBLAS refused some work."""


class IncompleteCallError(Error):
    """A fault showed only once the program had started. It may have written to its arguments."""


class BusyError(Error):
    """Another call is using the same state. Nothing was written."""


class OperatorError(Error):
    """A custom operator is not bound, or has failed. Arguments may have been written."""


class CompileError(Error):
    """The compiler refused a trace, or was not found."""


class TraceError(Error):
    """A function does something that no trace can express."""


class SpeculationError(GuardError):
    """A function no longer does what it did when it was traced. Nothing was written."""


# By their thunderc_status.
_CLASSES = {
    1: ArgumentError,
    2: ArgumentError,
    3: GuardError,
    4: IndexOutOfRangeError,
    5: DivisionByZeroError,
    6: AssertionFailedError,
    7: OutOfMemoryError,
    8: UnsupportedMachineError,
    9: DeviceError,
    10: LoadError,
    11: IncompleteCallError,
    12: BusyError,
    13: OperatorError,
}


def class_of(status: int) -> type[Error]:
    return _CLASSES.get(status, Error)
