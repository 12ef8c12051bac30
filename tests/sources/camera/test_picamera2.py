"""What we assume of picamera2, against its own code."""

import ast
import gc
import inspect
import os
import sys
from importlib import import_module
from importlib.util import find_spec
from itertools import product
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import MagicMock

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from isp import Camera, Frame, IspError
from isp.layout import ORDERS, Layout
from isp.sources.camera import capture, fake, system
from isp.sources.camera.fake_optics import flipped_order, grant_raw, raw_bytes
from isp.sources.camera.system import opening_failure
from isp.stages.unpack import samples_of

SYSTEM_MODULES = [
    "libcamera",
    "videodev2",
    "prctl",
    "pykms",
    "kms",
    "piexif",
    "simplejpeg",
    "pidng",
    "pidng.camdefs",
    "pidng.core",
    "av",
]


@pytest.fixture(scope="module")
def picamera2():
    if not find_spec("picamera2"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("pip install --no-deps -r tests/no-deps.txt")
    with pytest.MonkeyPatch.context() as patch:
        for name in SYSTEM_MODULES:
            patch.setitem(sys.modules, name, MagicMock())
        yield import_module("picamera2")
    for name in [name for name in sys.modules if name.partition(".")[0] == "picamera2"]:
        del sys.modules[name]


def decompressed(picamera2, rows):
    return picamera2.request.Helpers(None).decompress(rows).view(np.uint16)


@pytest.mark.parametrize(
    "form", ["S{}8", "S{}10", "S{}12", "S{}16", "S{}10_CSI2P", "S{}12_CSI2P", "{}_PISP_COMP1"]
)
def test_format_names(picamera2, form):
    for name in map(form.format, ORDERS):
        ours, theirs = Layout.parse(name), picamera2.SensorFormat(name)
        assert (ours.order, ours.bits, ours.is_packed) == (
            theirs.bayer_order,
            theirs.bit_depth,
            bool(theirs.packing),
        )
        assert ours.name == name and picamera2.formats.is_raw(name)


def test_only_colour_formats_start_with_s(picamera2):
    assert [picamera2.SensorFormat(n).unpacked for n in ("R10_CSI2P", "SRGGB10_CSI2P")] == ["R10", "SRGGB10"]


def test_flips(picamera2):
    for order, hflip, vflip in product(ORDERS, (False, True), (False, True)):
        theirs = picamera2.SensorFormat(f"S{order}10")
        theirs.transform(SimpleNamespace(hflip=hflip, vflip=vflip, transpose=False))
        assert flipped_order(order, hflip, vflip) == theirs.bayer_order


def test_pisp_comp1_on_random_words(picamera2):
    rows = np.random.default_rng(0).integers(0, 256, (400, 1024), np.uint8)
    frame = Frame.from_array(rows, "RGGB_PISP_COMP1", size=(1020, 400), black=4096)
    assert_array_equal(samples_of(frame), decompressed(picamera2, rows)[:, :1020])


def test_the_fakes_pisp_comp1_decodes_to_within_half_a_step(picamera2):
    mosaic = np.random.default_rng(0).integers(32, 1024, (64, 64), np.uint16)
    rows = raw_bytes(mosaic, 10, grant_raw("RGGB", (64, 64), 10, "pi5", packed=True))
    assert np.abs(decompressed(picamera2, rows).astype(int) - 64 * mosaic.astype(int)).max() <= 256


def test_every_call_binds_to_the_real_signature(picamera2, monkeypatch):
    called = set()

    def checked(name, ours, theirs):
        def call(*arguments, **keywords):
            inspect.signature(theirs).bind(*arguments, **keywords)
            called.add(name)
            return ours(*arguments, **keywords)

        return call

    pairs = (fake.FakePicamera2, picamera2.Picamera2), (fake.FakeRequest, picamera2.CompletedRequest)
    methods = [
        (a, b, n) for a, b in pairs for n, f in vars(a).items() if inspect.isfunction(f) and n[0] != "_"
    ]
    for ours, theirs, name in methods:
        monkeypatch.setattr(ours, name, checked(name, getattr(ours, name), getattr(theirs, name)))
    real = fake.fake_system
    opening = lambda rig: real(rig)._replace(open=checked("open", real(rig).open, picamera2.Picamera2))  # noqa: E731
    monkeypatch.setattr(capture, "fake_system", opening)
    with Camera("fake:paced=no,mode=320x240") as camera:
        camera.settle(AnalogueGain=2)
        camera.capture_with_main()
    assert called == {"open", *(name for *_, name in methods)}


def test_every_name_that_we_use_exists(picamera2):
    nodes = [n for m in (capture, system) for n in ast.walk(ast.parse(Path(m.__file__).read_text("utf-8")))]
    for variable, real in (("device", picamera2.Picamera2), ("request", picamera2.CompletedRequest)):
        used = {
            n.attr for n in nodes if isinstance(n, ast.Attribute) and ast.unparse(n.value).endswith(variable)
        }
        assert len(used) >= 3 and used <= set(dir(real))
    assert {platform.name.lower() for platform in picamera2.Platform} == {"vc4", "pisp"}
    assert picamera2.TimeoutError is TimeoutError


def test_our_configuration_passes_picamera2s_own_checks(picamera2, monkeypatch):
    real = object.__new__(picamera2.Picamera2)
    vars(real).update(
        camera=object(), camera_ctrl_info={}, sensor_format="SRGGB10_CSI2P", _preview=None, is_open=False
    )
    real._is_rpi_camera = lambda: True
    libcamera, configurations = sys.modules["libcamera"], []
    monkeypatch.setattr(libcamera._libcamera, "ColorSpace", object)
    monkeypatch.setattr(libcamera._libcamera, "Transform", fake.Transform)

    def create(_, **keywords):
        configurations.append(real.create_video_configuration(**keywords))
        return configurations[-1]

    monkeypatch.setattr(fake.FakePicamera2, "create_video_configuration", create)
    with Camera("fake:paced=no,mode=320x240,gain=2") as camera:
        assert camera.capture().metadata["AnalogueGain"] == 2
    real.check_camera_config(configurations[0])
    assert configurations[0]["raw"]["format"] == "SRGGB10"
    # Bytes in memory, as PIL names them.
    assert picamera2.request.Helpers(None)._get_pil_mode(configurations[0]["main"]["format"]) == "RGB"


@pytest.fixture
def board(picamera2, monkeypatch, tmp_path):
    """The real constructor on one mock camera, with no DMA heap. It gives that camera."""
    real, camera = picamera2.Picamera2, MagicMock()
    monkeypatch.delenv("LIBCAMERA_RPI_TUNING_FILE", raising=False)
    monkeypatch.setattr(picamera2.dma_heap, "heapNames", [str(tmp_path / "dma_heap")])
    monkeypatch.setattr(picamera2.picamera2, "CameraConfiguration", MagicMock())
    monkeypatch.setattr(real, "_cm", MagicMock())
    monkeypatch.setattr(real, "global_camera_info", staticmethod(lambda: [{"Num": 0}]))
    monkeypatch.setattr(real, "_initialize_camera", lambda self: setattr(self, "camera", camera))
    for kind in ("preview", "still", "video"):
        monkeypatch.setattr(real, f"create_{kind}_configuration", MagicMock())
    return camera


def test_no_camera_and_a_busy_one_are_told_apart(board):
    with pytest.raises(IspError, match=r"^pi:1: there is no camera 1"):
        Camera("pi:1")
    board.acquire.side_effect = RuntimeError("Failed to acquire camera: Device or resource busy")
    with pytest.raises(IspError, match=r"^pi: the camera is busy .*fuser"):
        Camera("pi")
    board.acquire.side_effect = RuntimeError("Failed to acquire camera: No such device")
    with pytest.raises(IspError, match=r"^pi: the camera does not start .*No such device"):
        Camera("pi")


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
def test_a_missing_heap_is_named_and_the_camera_released(board):
    with pytest.raises(IspError, match=r"^pi: the camera was found, but no DMA heap"):
        Camera("pi")
    gc.collect()
    board.release.assert_called_once()


def test_a_forbidden_heap_is_named_and_the_camera_released(board, picamera2, monkeypatch):
    denied = PermissionError(13, "Permission denied", "/dev/dma_heap/linux,cma")
    monkeypatch.setattr(picamera2.allocators.dmaallocator, "DmaHeap", MagicMock(side_effect=denied))
    with pytest.raises(IspError, match=r"may not open the DMA heap /dev/dma_heap/linux,cma.*video"):
        Camera("pi")
    board.release.assert_called_once()


def test_the_exceptions_of_older_releases_mean_the_same():
    unchained = RuntimeError("Camera __init__ sequence did not complete.")
    unchained.__context__ = RuntimeError("Failed to acquire camera: Device or resource busy")
    assert opening_failure(unchained, 0, None).startswith("the camera is busy")
    assert opening_failure(IndexError("list index out of range"), 0, None).startswith("there is no camera 0")
