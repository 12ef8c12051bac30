"""The `isp` command: a table of subcommands, and the one place where errors become exit codes."""

import atexit
import gc
import io
import os
import signal
import sys
import threading
from collections.abc import Sequence
from functools import cache
from importlib import import_module

import click

from isp import __version__
from isp.cli.output import complain, discard
from isp.cli.progress import announce_compiling
from isp.errors import IspError

_LIKE_CTRL_C = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
# Each is the `command` of the module of that name, which is imported only when it is asked for.
COMMANDS = {
    "demo": "Run the whole path on a built-in scene.",
    "run": "Turn frames into previews and lights.",
    "evaluate": "Score white balance and recognition on datasets.",
    "profile": "Time each stage of the pipeline.",
    "simulate": "Run the frame loop on a target, in simulated time.",
    "precision": "Find how few bits each signal needs.",
    "export": "Write tables and golden vectors, or check a device's dumps.",
    "train": "Learn a model from datasets.",
    "train-awb": "Learn the weights of the learned estimator from datasets.",
    "compare": "Rank descriptors and kernel combinations by mean average precision.",
    "vary": "Study how units of a sensor differ, and what calibration saves.",
    "calibrate": "Turn chart shots into a sensor file.",
    "label": "Turn grey-card shots into a dataset.",
    "live": "Show the frame loop on a camera or a recording in a browser.",
    "record": "Record a camera's raw frames with their metadata.",
    "info": "Show versions, the CPU and the backend in use.",
}
BAD_INPUT, INTERRUPTED = 2, 130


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


@cache
def _load(name: str) -> click.Command:
    command = import_module(f"isp.cli.{name.replace('-', '_')}").command
    command.callback = announce_compiling()(command.callback)
    return command


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        if cmd_name not in COMMANDS:
            raise IspError(f"no command is called {cmd_name!r}. Use {', '.join(COMMANDS)}.")
        return _load(cmd_name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(__version__, message="viewfinder-isp %(version)s")
def _isp() -> None:
    """A fixed-point model of a phone camera's viewfinder pipeline."""


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command line. Returns 0, 1 after a failed check or a bad file in a batch, or 2 for bad input.

    After Ctrl-C, SIGTERM or SIGHUP it returns 128 plus the signal's number.
    """
    atexit.register(gc.freeze)  # collecting Numba's objects on the way out takes a fifth of a short run
    sys.stdout = sys.stdout or open(os.devnull, "w")  # noqa: SIM115  (None when the shell closed it)
    sys.stderr = sys.stderr or open(os.devnull, "w")  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    words = list(sys.argv[1:] if arguments is None else arguments)
    interrupts = Interrupts()
    try:
        with interrupts:
            return _isp.main(words or ["--help"], "isp", standalone_mode=False) or 0
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "isp"
        complain(f"{' '.join(error.format_message().split())} See '{command} --help'.")
    except IspError as error:
        complain(str(error))
    except MemoryError:
        complain("out of memory. Give smaller or fewer frames, or fewer --jobs.")
    except OSError as error:  # Readers and writers name their own files; this is what they do not cover.
        place = error.filename or "standard output or the cache"
        complain(f"{place}: {error.strerror or error}. Check the disk and its free space.")
        _drop_unwritten_results()
    except (click.Abort, KeyboardInterrupt):
        return interrupts.exit_code
    return BAD_INPUT


def _drop_unwritten_results() -> None:
    """Discard output that cannot be written, or Python would retry at exit and print its own error."""
    try:
        sys.stdout.flush()
    except OSError:
        discard(sys.stdout)
