"""Huge inputs, under a cap of 2 GB on the address space."""

import json
import os
import resource
import struct
import subprocess
import sys
import zipfile
import zlib

import numpy as np
import pytest
import tifffile
from PIL import Image

from isp.sources.recording import MAGIC
from tests.raw_files import png, write_dng

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="RLIMIT_AS")

SIDE = 30000
# A thread's stack and heap count as address space, so the cap would otherwise depend on the cores.
ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OPENCV_FOR_THREADS_NUM": "1"}


def capped(folder, *words, cap=2 << 30):
    done = subprocess.run(
        [sys.executable, *words],
        cwd=folder,
        env=os.environ | ONE_THREAD,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (cap, cap)),
        capture_output=True,
        text=True,
    )
    return done, [line for line in done.stderr.splitlines() if line.startswith(("error", "Traceback"))]


def sparse(path, start, length):
    path.write_bytes(start)
    os.truncate(path, len(start) + length)


def write_huge_frames(folder):
    (folder / "a.png").write_bytes(png(SIDE, SIDE, []))
    (folder / "a.ppm").write_bytes(b"P6 %d %d 65535\n" % (SIDE, SIDE))
    Image.new("RGB", (48, 32)).save(folder / "a.jpg")
    sizes = struct.pack(">HH", 32, 48), struct.pack(">HH", SIDE, SIDE)
    (folder / "a.jpg").write_bytes((folder / "a.jpg").read_bytes().replace(*sizes, 1))
    tifffile.imwrite(folder / "a.tif", np.zeros((32, 48, 3), np.uint16))
    for path in (folder / "a.tif", write_dng(folder / "a.dng")):
        with tifffile.TiffFile(path, mode="r+b") as file:
            for tag in ("ImageWidth", "ImageLength"):
                file.pages[0].tags[tag].overwrite(SIDE)
    np.lib.format.open_memmap(folder / "a.npy", "w+", np.uint16, (SIDE, SIDE, 3))
    sparse(folder / "a.raw", b"", 2 * SIDE**2)
    header = {"version": 1, "format": "SRGGB16", "dtype": "uint16", "window": {}, "sensor": {"name": "a"}}
    header |= {"size": [SIDE, SIDE], "shape": [SIDE, SIDE]}
    sparse(folder / "a.isprec", MAGIC + json.dumps(header).encode() + b"\n", 2 * SIDE**2 + 4096)


def test_a_frame_past_the_limit_is_refused_from_its_header(tmp_path):
    write_huge_frames(tmp_path)
    dump = ["--size", f"{SIDE}x{SIDE}", "--format", "SRGGB16", "--black", "0"]
    _, errors = capped(tmp_path, "-m", "isp", "run", ".", *dump)
    assert errors == [
        f"error: {name}: {SIDE}x{SIDE} is over the limit of 250 megapixels. Crop or bin it."
        for name in sorted(os.listdir(tmp_path))
    ]


def test_200_megapixels_are_accepted_and_a_lack_of_memory_is_one_line(tmp_path):
    sparse(tmp_path / "a.raw", b"", 16320 * 12288 * 5 // 4)
    words = ["-m", "isp", "run", "a.raw", "--size=16320x12288", "--format=SRGGB10_CSI2P", "--black=0"]
    done, _ = capped(tmp_path, *words, "--json")
    assert json.loads(done.stdout)["source"]["size"] == [16320, 12288]
    done, errors = capped(tmp_path, *words, "--full", "-o", "a.tiff", cap=1 << 30)
    assert (done.returncode, errors) == (2, ["error: a.raw: too large for the free memory. Crop or bin it."])


def test_a_lack_of_memory_in_the_encoder_is_one_line(tmp_path):
    code = "import numpy, isp.io.images as i; i.write_image('a.tiff', numpy.zeros((20000, 20000, 3), 'u1'))"
    assert "IspError: a.tiff: too large for the free memory" in capped(tmp_path, "-c", code)[0].stderr


@pytest.mark.parametrize("stated, cause", [(3 << 30, "over the limit"), (200, "damaged")])
def test_a_zip_bomb_is_not_unpacked(tmp_path, stated, cause):
    # After a full flush, deflate blocks stand alone, so one can be repeated.
    packer = zlib.compressobj(wbits=-15)
    megabyte = packer.compress(bytes(1 << 20)) + packer.flush(zlib.Z_FULL_FLUSH)
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive:
        archive.writestr("header.npy", megabyte * 3072)
        (member,) = archive.infolist()
        member.compress_type, member.file_size = zipfile.ZIP_DEFLATED, stated
    done, _ = capped(tmp_path, "-c", "import isp; isp.Model.load('a.npz')")
    assert done.stderr.splitlines()[-1].startswith("isp.errors.IspError: a.npz") and cause in done.stderr
