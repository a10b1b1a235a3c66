"""Lets SIGTERM and Ctrl-C end a run at a point where it can be saved."""

import signal
import threading
from types import FrameType
from typing import Any, NoReturn

from coldframe.console import log


class StopRequest:
    """Within `with`, the first signal is only noted in `signal`; a second acts at once."""

    def __init__(self) -> None:
        self.signal = 0
        self._previous: dict[int, Any] = {}

    def __enter__(self) -> "StopRequest":
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                self._previous[number] = signal.signal(number, self._note)
        return self

    def __exit__(self, *error: object) -> None:
        while self._previous:
            number, handler = self._previous.popitem()
            signal.signal(number, signal.SIG_DFL if handler is None else handler)

    def honour(self) -> NoReturn:
        """Ends the program as the signal would have."""
        if self.signal == signal.SIGINT:
            raise KeyboardInterrupt
        raise SystemExit(128 + self.signal)

    def _note(self, number: int, frame: FrameType | None) -> None:
        self.signal = number
        self.__exit__()
        log.info("Saving, then stopping. A second signal stops at once.")
