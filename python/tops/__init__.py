"""Run TOPS robot policies, and use the method with any network."""

from tops._library import Error, InstructionError, ObservationError
from tops.flow import Diagnostics, Flow, FlowTask, reverse
from tops.policy import Policy

__all__ = [
    "Diagnostics",
    "Error",
    "Flow",
    "FlowTask",
    "InstructionError",
    "ObservationError",
    "Policy",
    "reverse",
]
