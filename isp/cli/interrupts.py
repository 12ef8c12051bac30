"""Signals that end a command."""

import signal
import threading

_LIKE_CTRL_C = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


class Interrupts:
    """In the block, SIGTERM and SIGHUP unwind as Ctrl-C does, so that scratch files and workers go."""

    def __init__(self) -> None:
        self.exit_code = 128 + signal.SIGINT
        is_main = threading.current_thread() is threading.main_thread()
        # One that is ignored, as under nohup, stays so.
        self._signals = [
            each for each in _LIKE_CTRL_C if is_main and signal.getsignal(each) == signal.SIG_DFL
        ]

    def __enter__(self) -> None:
        for each in self._signals:
            signal.signal(each, self._interrupt)

    def __exit__(self, *_: object) -> None:
        for each in self._signals:
            signal.signal(each, signal.SIG_DFL)

    def _interrupt(self, number: int, _: object) -> None:
        self.exit_code = 128 + number
        raise KeyboardInterrupt
