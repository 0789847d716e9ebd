"""Shows on standard error how a long call is getting on, as the command line does."""

import sys
import time

WIDTH = 78  # a line that wraps cannot be replaced
SECONDS_OF_SILENCE = 30.0  # between lines in a log or a notebook


class Progress:
    def __init__(self) -> None:
        self._shown, self._silent_since = 0, time.monotonic()

    def show(self, text: str) -> None:
        """An empty text means that the work is done."""
        self.clear()
        if not text or not sys.stderr:
            return
        line = "".join(filter(str.isprintable, text))
        if sys.stderr.isatty():
            self._shown = sys.stderr.write(line[:WIDTH])
            sys.stderr.flush()
        elif time.monotonic() - self._silent_since >= SECONDS_OF_SILENCE:
            print(f"wick: {line}", file=sys.stderr, flush=True)
            self._silent_since = time.monotonic()

    def clear(self) -> None:
        """With spaces, as not every console takes escape sequences."""
        if self._shown:
            print(f"\r{' ' * self._shown}\r", end="", file=sys.stderr, flush=True)
        self._shown = 0
