"""Damaged files and senseless arguments: what loads is then processed."""

import io
import json
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import tifffile
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from PIL import Image, ImageCms

import isp
from isp.sources.inputs import expand
from isp.sources.recording import MAGIC, NOTE_BYTES, RecordingWriter
from tests.fuzz.binary import EDITS, JUNK, NUMBERS, damaged, places, use, works_or_says_why
from tests.raw_files import gain_map, opcode_list, png, write_dng

DEEP = np.random.default_rng(0).integers(0, 65536, (16, 24, 3), np.uint16)
FORMATS = st.sampled_from(
    [
        "SRGGB8",
        "SGRBG10",
        "SBGGR16",
        "SGBRG10_CSI2P",
        "SRGGB12_CSI2P",
        "BGGR_PISP_COMP1",
        "RGGB",
        "pREE",
        "SRGGB12_BE",
    ]
)
LEVELS = st.none() | st.floats(0, 300) | st.lists(st.floats(0, 65535), min_size=4, max_size=4)
MANY = settings(max_examples=90)


@cache
def pipeline(backend="auto"):
    return isp.Pipeline(backend=backend)


def use_all(path, capfd, **options):
    for item in expand(path, **options)[:3]:
        with works_or_says_why(capfd, path):
            use(pipeline(), item.read())


@MANY
@given(
    st.integers(2, 70),
    st.integers(2, 40),
    FORMATS,
    st.none() | st.integers(-1, 200),
    st.sampled_from([1, 1, 1, 2, 2.5, 0.5]),
    st.sampled_from([1, 4, 256]),
    LEVELS,
    LEVELS,
)
def test_any_description_of_a_dump(tmp_path, capfd, width, height, format, stride, frames, top, black, white):
    length = int(frames * height * max(stride or isp.frame.Layout.parse(format).row_bytes(width), 1))
    np.random.default_rng(length).integers(0, top, length, np.uint8).tofile(tmp_path / "a.raw")
    levels = {"black": black or 0, "white": white}
    use_all(tmp_path / "a.raw", capfd, size=(width, height), format=format, stride=stride, **levels)


@pytest.mark.parametrize("name", ["path", "sensor", "size", "format", "stride", "black", "white"])
@given(
    value=JUNK | st.sampled_from(["a\0", b"a.raw", "4x4x0", "4x4x9", (4, 4, 4), (4.0, 4), np.ones(2), print])
)
def test_any_argument_of_read(tmp_path, monkeypatch, capfd, name, value):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.raw").write_bytes(bytes(range(32)))
    options = {"path": "a.raw", "size": "4x4", "format": "SRGGB16", "black": 0} | {name: value}
    assume(repr(value) != repr("x\ny"))  # a file's name is quoted as it is; the command escapes it
    with works_or_says_why(capfd):
        use(pipeline(), isp.read(**options))


@pytest.mark.parametrize("backend", ["auto", "numba"])
@settings(max_examples=180)
@given(
    arrays.arrays(
        st.sampled_from(["u1", "<u2", ">u2", "i1", "i8", "u8", "f2", "f8", "?", "c8", "U1", "m8[s]"]),
        st.sampled_from([(4, 10), (3, 7), (2, 2), (4, 5, 3), (1, 9), (0, 4), (4,), (), (2, 2, 4)]),
    ),
    st.sampled_from([np.asarray, np.transpose, np.flip, np.ndarray.tolist]),
    st.none() | FORMATS,
    st.sampled_from([None, None, (4, 4), (5, 4), "2x3"]),
    st.just(0) | LEVELS | NUMBERS,
    st.none() | LEVELS | NUMBERS,
)
def test_any_array(capfd, backend, pixels, form, format, size, black, white):
    with works_or_says_why(capfd, "array: "):
        use(pipeline(backend), isp.Frame.from_array(form(pixels), format, None, size, black, white))


@cache
def sound_file(name):
    stream, suffix = io.BytesIO(), name.rpartition(".")[2]
    if name == "phone.dng":
        maps = [gain_map(np.full((2, 2), 2), (y, x, 46, 60), pitch=2) for y, x in np.ndindex(2, 2)]
        areas = (50829, "I", 4, (1, 3, 47, 63)), (50719, "2I", 2, (1, 1, 2, 1)), (50720, "H", 2, (56, 40))
        write_dng(stream, extra=[opcode_list(2, *maps), *areas], preview=True)
    elif name == "linear.dng":
        write_dng(stream, DEEP.repeat(2, axis=0) >> 6, photometric=34892)
    elif suffix == "dng":
        write_dng(stream)
    elif suffix == "npy":
        np.save(stream, DEEP)
    elif name == "deep.png":
        stream.write(png(24, 16, DEEP))
    elif name == "deep.ppm":
        stream.write(b"P6 24 16 1023\n" + (DEEP >> 6).astype(">u2").tobytes())
    elif name == "deep.tiff":
        tifffile.imwrite(stream, DEEP, photometric="rgb", compression="zlib")
    else:
        exif = Image.Exif()
        exif[274] = 6
        Image.fromarray((DEEP >> 8).astype(np.uint8)).save(stream, suffix, exif=exif)
    return stream.getvalue()


@pytest.mark.parametrize(
    "name",
    [
        *("a.dng", "phone.dng", "linear.dng", "a.npy", "a.png", "a.jpeg", "a.tiff", "a.bmp", "a.webp"),
        *("deep.png", "deep.ppm", "deep.tiff"),
    ],
)
@settings(max_examples=48)
@given(edits=EDITS, reach=st.sampled_from([40, 130, 600, 1500, None]))
def test_a_damaged_file(tmp_path, capfd, name, edits, reach):
    (tmp_path / name).write_bytes(damaged(sound_file(name), edits, reach))
    use_all(tmp_path / name, capfd)


@given(EDITS)
def test_a_damaged_colour_profile(tmp_path, capfd, edits):
    icc = damaged(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes(), edits)
    Image.fromarray((DEEP >> 8).astype(np.uint8)).save(tmp_path / "a.png", icc_profile=icc)
    assert use(pipeline(), isp.read(tmp_path / "a.png")) and capfd.readouterr() == ("", "")


@MANY
@given(st.data())
def test_a_recording_with_any_value_in_its_header_or_its_notes(tmp_path, capfd, data):
    path = tmp_path / "a.isprec"
    sensor = isp.Sensor("s", 64, ccm=np.eye(3), shading={"gains": np.full((3, 2, 2), 1.5)})
    frame = isp.Frame.from_array(DEEP[..., 0] >> 6, "SRGGB10", sensor)
    with RecordingWriter(path) as writer:
        for time in (0, 10**9):
            metadata = {"SensorTimestamp": time, "FrameDuration": 33333}
            writer.write(replace(frame, metadata=metadata, baseline_exposure=0.5))
    header, _, records = path.read_bytes().removeprefix(MAGIC).partition(b"\n")
    header, note = json.loads(header), json.loads(records[-NOTE_BYTES:])
    container, key = data.draw(st.sampled_from([*places(header), *places(note)]))
    container[key] = data.draw(JUNK)
    ending = json.dumps(note).encode().ljust(NOTE_BYTES)
    path.write_bytes(MAGIC + json.dumps(header).encode() + b"\n" + records[:-NOTE_BYTES] + ending)
    use_all(path, capfd)
    with works_or_says_why(capfd, path):
        isp.record(path, tmp_path / "copy.isprec")
