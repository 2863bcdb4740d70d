"""Loading the C library, and turning its failures into exceptions."""

import ctypes
import os
from collections.abc import Callable
from typing import Any

_library = ctypes.CDLL(os.environ.get("TOPS_LIBRARY", "libtops.so"))

SOLVERS = ("schedule", "euler", "midpoint")  # in the order of tops_solver
Message = ctypes.c_char * 1024  # tops_error


class Error(Exception):
    """Whatever tops refuses or fails to do. The message names the cause."""


class ObservationError(Error):
    """An input is missing, misshapen, not finite, or far outside the demonstrations."""


class InstructionError(Error):
    """The instruction selects no task."""


_ERRORS = {7: ObservationError, 8: InstructionError}  # by tops_status


def function(name: str, result: Any, *arguments: Any) -> Callable[..., Any]:
    """A C function that cannot fail. Calls release the GIL."""
    return ctypes.CFUNCTYPE(result, *arguments)((name, _library))


def checked(name: str, *arguments: Any) -> Callable[..., None]:
    """A C function that returns a tops_status and takes a tops_error last."""
    call = function(name, ctypes.c_int, *arguments, ctypes.c_char_p)

    def raising(*values: Any) -> None:
        message = Message()
        if status := call(*values, message):
            raise _ERRORS.get(status, Error)(message.value.decode(errors="replace"))

    return raising


def solver_number(name: str) -> int:
    if name not in SOLVERS:
        raise Error(f"unknown solver {name!r}: choose from {', '.join(SOLVERS)}")
    return SOLVERS.index(name)
