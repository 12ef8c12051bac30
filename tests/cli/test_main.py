import itertools
import os
import subprocess
import sys

import numba
import pytest

from isp.cli import COMMANDS, progress
from isp.cli.progress import announce_compiling
from isp.fixed.jit import OPTIONS

ISP = [sys.executable, "-m", "isp"]


def test_help_lists_the_commands_and_imports_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *ISP[1:], "--help"], capture_output=True, text=True
    )
    assert done.returncode == 0
    assert all(f"  {name} " in done.stdout for name in COMMANDS)
    assert not {"numpy", "numba", "rich"} & set(done.stderr.split())


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_help_and_takes_json(isp_command, name):
    ran = isp_command(name, "--help")
    assert ran.code == 0
    assert "--json" in ran.out


@pytest.mark.parametrize(
    "words, cause",
    [
        (["rnu"], "run"),
        (["run"], "INPUT"),
        (["run", "a.dng", "--nonsense"], "isp run --help"),
        (["run", "a.dng", "--black", "dark"], "--black"),
        (["run", "a.dng", "--backend", "gpu"], "numba"),
        (["run", "missing\n.dng"], "missing\\n.dng"),
    ],
)
def test_bad_input_is_one_line_and_exit_2(isp_command, words, cause):
    assert cause in isp_command(*words).refusal()


def test_an_interrupt_ends_quietly(isp_command, monkeypatch):
    def interrupt():
        raise KeyboardInterrupt

    monkeypatch.setattr("isp.studies.profiling.machine.info", interrupt)
    ran = isp_command("info")
    assert ran.code == 130
    assert not any(ran.messages)


def test_a_closed_pipe_ends_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*ISP, "info"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")


def test_names_that_the_locale_cannot_encode_are_escaped(flat_png, tmp_path):
    name = flat_png(os.fsdecode("é空".encode() + b"\xff.png"))
    words = [*ISP, "run", name, "--csv", "rows.csv"]
    done = subprocess.run(
        words, cwd=tmp_path, env=os.environ | {"PYTHONIOENCODING": "ascii"}, capture_output=True
    )
    assert done.returncode == 0, done.stderr
    assert rb"\udcff.png" in done.stdout
    assert (tmp_path / "previews" / name).exists()


def test_compiling_is_announced_once_and_only_when_it_happens(capsys):
    first, second = numba.njit(**OPTIONS)(lambda: 1), numba.njit(**OPTIONS)(lambda: 2)
    for announcements in (1, 0):
        with announce_compiling():
            first(), second()
        assert capsys.readouterr().err.count("Compiling") == announcements


@pytest.mark.parametrize("on_terminal", [False, True])
def test_progress_goes_to_standard_error(capsys, monkeypatch, on_terminal):
    monkeypatch.setattr(progress, "monotonic", itertools.count(0, 60).__next__)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: on_terminal)
    monkeypatch.setenv("TERM", "xterm")
    with progress.show_progress() as show:
        show("[/bold]", 3, 7)
    out, err = capsys.readouterr()
    assert out == ""
    assert "[/bold]" in err
    assert "3/7" in err
