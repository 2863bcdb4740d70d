"""Closed-loop evaluation in the public simulators: `python -m tops.eval --help`."""
