"""Calls into the library: its statuses become exceptions, and its warnings Python's."""

import os
import queue
import re
import sys
import threading
import weakref
from typing import Any

from . import _abi, _errors
from ._progress import Progress

EXCEPTIONS: dict[int, type[Exception]] = {
    _abi.Status.BAD_OPTION: _errors.OptionError,
    _abi.Status.BAD_INPUT: _errors.InputError,
    _abi.Status.UNSUPPORTED: _errors.UnsupportedError,
    _abi.Status.NOT_MET: _errors.NotMetError,
    _abi.Status.IO_ERROR: _errors.FileError,
    _abi.Status.VELA_FAILED: _errors.VelaError,
    _abi.Status.NO_MEMORY: MemoryError,
}


def decode(text: bytes | None) -> str:
    return (text or b"").decode(errors="replace")


def memory_path(name: str) -> bytes:
    return (_abi.MEMORY + name).encode()


def _close(handle: int, process: int) -> None:
    if os.getpid() == process:  # a fork would wait for threads that it does not have
        _abi.function("wick_close")(handle)


def _with_keywords(message: str) -> str:
    """The library's cures name the options of the command line."""
    options = dict.fromkeys(re.findall(r"(?<= )--([a-z][a-z-]+)", " " + message))
    keywords = [f"--{option} is {option.replace('-', '_')}=" for option in options]
    return f"{message}\n(In Python, {' and '.join(keywords)}.)" if keywords else message


class Session:
    """A wick_session, open as long as anything refers to it."""

    def __init__(self, verbose: bool = False) -> None:
        messages: queue.SimpleQueue[tuple[int, bytes] | None] = queue.SimpleQueue()
        self._messages = messages
        self._listener = _abi.Listener(lambda _, severity, text: messages.put((severity, text)))
        self._verbose, self._progress = verbose, Progress()
        self.process = os.getpid()
        self.handle = _abi.function("wick_open")(self._listener, None)
        if not self.handle:
            raise MemoryError
        weakref.finalize(self, _close, self.handle, self.process).atexit = False

    def add_file(self, name: str, data: bytes) -> bytes:
        """Returns its path in the session's memory, which messages show as `name` alone."""
        path = memory_path(name)
        self.check(_abi.function("wick_add_file")(self.handle, path, data, len(data)))
        return path

    def call(self, name: str, *arguments: Any) -> None:
        """Runs a function on another thread. This one stays free to take Ctrl-C, and to raise a
        warning where the caller's filters apply; any exception cancels the session."""
        running = threading.Lock()
        outcome: list[Any] = []

        def work() -> None:
            with running:
                try:
                    outcome.append(_abi.function(name)(*arguments))
                except Exception as error:
                    outcome.append(error)
            self._messages.put(None)

        try:
            threading.Thread(target=work, name=name, daemon=True).start()
            while message := self._next_message():
                self._show(*message)
        except BaseException:
            _abi.function("wick_cancel")(self.handle)
            with running:  # until Vela has ended; a second Ctrl-C leaves the thread to finish alone
                raise
        finally:
            self._progress.clear()
        if isinstance(outcome[0], Exception):
            raise outcome[0]
        self.check(outcome[0])

    def check(self, status: int) -> None:
        if status == _abi.Status.OK:
            return
        message = self.text(_abi.function("wick_error")(self.handle))
        if status != _abi.Status.VELA_FAILED:  # which may quote Vela's own options
            message = _with_keywords(message)
        raise EXCEPTIONS.get(status, _errors.InternalError)(message)

    def text(self, text: bytes | None) -> str:
        return decode(text).replace(_abi.MEMORY, "")

    def _next_message(self) -> tuple[int, bytes] | None:
        while True:
            try:  # a signal that another thread receives would not end an endless wait
                return self._messages.get(timeout=0.1)
            except queue.Empty:
                pass

    def _show(self, severity: int, text: bytes) -> None:
        if severity == _abi.Severity.PROGRESS:
            self._progress.show(self.text(text))
            return
        self._progress.clear()
        if severity == _abi.Severity.WARNING:
            _errors.warn(self.text(text))
        elif severity == _abi.Severity.DETAIL and self._verbose:
            print(self.text(text), file=sys.stderr)
