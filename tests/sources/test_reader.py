import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from isp.errors import IspError
from isp.sources import read


@pytest.mark.parametrize(
    "name, content, cause",
    [
        ("a.dng", None, "No such file"),
        ("a.dng", b"", "empty"),
        ("a.raw", b"", "empty"),
        ("a.nef", b"text" * 99, "LibRaw knows|damaged"),
        ("a.png", b"text", "unknown type"),
        ("a.npy", b"text", r"not a \.npy"),
        ("a.txt", b"text", "unknown type"),
    ],
)
def test_a_bad_file_is_named_once_with_the_cause(tmp_path, capfd, name, content, cause):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(IspError, match=cause) as caught:
        read(tmp_path / name)
    assert str(caught.value).count(str(tmp_path / name)) == 1
    assert capfd.readouterr() == ("", "")


def test_a_folder_is_not_a_frame(tmp_path):
    with pytest.raises(IspError, match="a folder"):
        read(tmp_path)


def test_an_array_outlives_its_file(tmp_path):
    np.save(tmp_path / "a.npy", np.full((2, 3, 3), 7, np.uint16))
    frame = read(tmp_path / "a.npy")
    np.save(tmp_path / "a.npy", np.zeros((2, 3, 3), np.uint16))
    assert (frame.size, frame.pixels.min()) == ((3, 2), 7)


def test_pickled_arrays_are_refused(tmp_path):
    np.save(tmp_path / "a.npy", np.full((2, 2), None))
    with pytest.raises(IspError, match="array of numbers"):
        read(tmp_path / "a.npy")


def test_decoders_are_imported_only_when_used():
    decoders = {"cv2", "rawpy", "PIL", "numba", "tifffile"}
    code = f"import sys, isp.sources.inputs; assert not {decoders} & {{*sys.modules}}"
    subprocess.run([sys.executable, "-c", code], check=True, cwd=Path(__file__).parents[2])


@pytest.mark.parametrize("form", [np.asfortranarray, lambda a: a.astype(">u2"), lambda a: a.astype(int)])
@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_an_array_in_any_order_and_version(tmp_path, form, version):
    mosaic = np.arange(24, dtype=np.uint16).reshape(4, 6) * 40
    with open(tmp_path / "a.NPY", "wb") as file:
        np.lib.format.write_array(file, form(mosaic), version)
    np.testing.assert_array_equal(read(tmp_path / "a.NPY", format="SRGGB10", black=0).pixels, mosaic)
