"""Progress on standard error."""

import sys
import time
from collections.abc import Iterable, Iterator


def with_progress[T](episodes: Iterable[T], total: int) -> Iterator[T]:
    """Passes the episodes through. A terminal gets one changing line, a log an occasional one."""
    on_terminal = sys.stderr.isatty()
    period, ending = (0.2, "\x1b[K\r") if on_terminal else (5.0, "\n")
    start = shown = time.monotonic()
    try:
        for done, episode in enumerate(episodes, start=1):
            now = time.monotonic()
            if now - shown >= period or done == total:
                shown, rate = now, done / (now - start)
                left = (total - done) / rate
                line = f"{done}/{total} episodes, {rate:.1f} a second, {left:.0f} s left"
                print(line, end=ending, file=sys.stderr, flush=True)
            yield episode
    finally:
        if on_terminal:
            print("\x1b[K", end="", file=sys.stderr, flush=True)
