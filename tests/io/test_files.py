import os
import stat
from pathlib import Path

import pytest

from isp.errors import IspError
from isp.io.files import OverwriteGuard, all_or_none, append_bytes, atomic_output, write_bytes


@pytest.fixture(autouse=True)
def in_a_folder_with_an_old_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("old").write_bytes(b"old")


def contents():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


def test_an_interrupt_keeps_the_old_file_and_leaves_no_other():
    with pytest.raises(KeyboardInterrupt), atomic_output("old") as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert contents() == {"old": b"old"}


def test_a_group_appears_at_its_end_or_not_at_all():
    with pytest.raises(IspError, match="old/below"), all_or_none():
        write_bytes("old", b"new")
        write_bytes("old/below", b"")
    assert contents() == {"old": b"old"}
    with all_or_none():
        write_bytes("old", b"new")
        write_bytes("other", b"a", b"b")
        assert Path("old").read_bytes() == b"old"
    assert contents() == {"old": b"new", "other": b"ab"}


def test_a_group_goes_on_without_a_file_whose_failure_was_handled():
    with all_or_none():
        with pytest.raises(IspError), atomic_output("old") as file:
            file.write(b"half")
            raise OSError("full")
        write_bytes("other", b"new")
    assert contents() == {"old": b"old", "other": b"new"}


def test_a_link_and_the_mode_outlive_the_contents():
    os.chmod("old", 0o600)
    os.symlink("old", "link")
    write_bytes("link", b"new")
    assert Path("link").is_symlink()
    assert (Path("old").read_bytes(), stat.S_IMODE(os.stat("old").st_mode)) == (b"new", 0o600)


def test_a_pipe_is_written_and_not_replaced():
    os.mkfifo("pipe")
    with open(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        OverwriteGuard([]).claim("pipe", "pipe")
        write_bytes("pipe", b"a")
        append_bytes("pipe", b"b")
        assert (reader.read(), Path("pipe").is_fifo()) == (b"ab", True)


def test_standard_output_keeps_its_order_when_it_is_a_file(capfd):
    os.symlink("/dev/fd/1", "stdout")
    os.write(1, b"before ")
    write_bytes("stdout", b"rows ")
    os.write(1, b"after")
    assert capfd.readouterr().out == "before rows after"


def test_an_input_is_known_by_any_name():
    os.link("old", "hard")
    os.symlink(".", "here")
    for name in ("hard", "here/old", "missing/../old"):
        with pytest.raises(IspError, match="is an input"):
            OverwriteGuard(["old"]).claim(name)
