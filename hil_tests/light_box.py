"""The user's own command that sets a light box to a lamp."""

import os
import shlex
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from isp.errors import IspError

PLACE = "{lamp}"


@dataclass(frozen=True)
class LightBox:
    """A command's words, with `PLACE` for the name of a lamp. Without a command there are no words."""

    words: tuple[str, ...]
    lamps: tuple[str, ...]

    @staticmethod
    def of(command: str | None, lamps: str) -> "LightBox":
        """Read `--light-command` and `--lamps`. The lamp's name comes last unless the command places it."""
        names = tuple(name.strip() for name in lamps.split(","))
        if len(names) != 2 or len(set(names) - {""}) != 2:
            raise IspError(f"--lamps is {lamps!r}. Give two different names, such as D65,A.")
        if command is None:
            return LightBox((), names)
        try:
            words = shlex.split(command)
        except ValueError as error:
            raise IspError(f"--light-command is {command!r} ({error}). Quote it as for a shell.") from None
        if not (words and shutil.which(words[0])):
            raise IspError(f"--light-command {command!r} starts with no program. Check its path and mode.")
        return LightBox((*words, *[PLACE] * (PLACE not in command)), names)

    @contextmanager
    def switching(self, lamp: str, seconds: float) -> Iterator[Callable[[], bool]]:
        """Start the command, and yield a call that tells whether it has ended. Frames can go on meanwhile.

        That call raises if the command has failed, or has taken more than `seconds`.
        """
        if not self.words:
            yield lambda: True
            return
        words, deadline = [word.replace(PLACE, lamp) for word in self.words], time.monotonic() + seconds
        named = f"the light command {shlex.join(words)}"

        def has_ended() -> bool:
            if (code := process.poll()) is None and time.monotonic() > deadline:
                raise IspError(f"{named} took over {seconds:g} s. Mend it, or raise lamp_change.timeout.")
            if code:
                output.seek(0)
                said = " ".join(output.read().decode(errors="replace").split())[-200:] or "no output"
                raise IspError(f"{named} exited with {code} ({said}). Try it by hand.")
            return code == 0

        with tempfile.TemporaryFile() as output:
            try:
                process = subprocess.Popen(
                    words, stdin=subprocess.DEVNULL, stdout=output, stderr=output, process_group=0
                )
            except OSError as error:
                raise IspError(f"{named} does not start ({error.strerror}). Try it by hand.") from None
            try:
                yield has_ended
            finally:
                _stop(process)


def _stop(process: subprocess.Popen[bytes]) -> None:
    """End a command that still runs, with all that it started: that could set a lamp during a later check."""
    if process.poll() is None:
        with suppress(PermissionError):  # it runs as another user
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
