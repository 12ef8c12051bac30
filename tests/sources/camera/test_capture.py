import errno
import gc
import json
import pickle
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import isp
from isp import Camera, IspError, Sensor
from isp.metrics import angular_error
from isp.sources.camera import capture, fake, system
from isp.sources.camera.controls import choose_mode, ranges_of
from isp.sources.camera.options import CameraOptions
from isp.sources.inputs import expand
from isp.stages.unpack import LOSSY, samples_of

QUICK = "fake:paced=no,mode=320x240"
DAYLIGHT = 0.5, 1, 0.68  # the fake's grey at 6500 K


@pytest.fixture(scope="module")
def pipeline():
    return isp.Pipeline(model="paper", refine=False)


@pytest.fixture
def devices(monkeypatch):
    """Every fake that gets opened."""
    opened, open_one = [], fake.FakePicamera2.__init__

    def noting(self, *arguments, **keywords):
        open_one(self, *arguments, **keywords)
        opened.append(self)

    monkeypatch.setattr(fake.FakePicamera2, "__init__", noting)
    return opened


def red_gain(frame):
    return isp.Pipeline(model="paper", refine=False).process(frame).gains[0]


def signal(frame):
    return samples_of(frame).mean() - frame.black[0]


@pytest.mark.parametrize(
    "options, format, stride, black, white",
    [
        ("mode=320x240", "SBGGR10", 640, 64, 1023),
        ("bits=8", "SBGGR8", 640, 16, 255),
        ("bits=12", "SBGGR12", 2048, 256, 4095),
        ("mode=1640x1232", "SBGGR10", 3296, 64, 1023),
        ("mode=1640x1232,board=pi5", "SBGGR16", 3328, 4096, 1023 * 64),
        ("bits=8,board=pi5", "SBGGR16", 1280, 4096, 255 * 256),
        ("fault=compressed", "BGGR_PISP_COMP1", 640, 4096, 65024),
    ],
)
def test_the_granted_stream_is_read_back_and_gives_the_true_light(
    pipeline, options, format, stride, black, white
):
    with Camera(f"fake:paced=no,kelvin=6500,{options}") as camera:
        frame = camera.capture()
    assert (frame.layout.name, camera.stride, frame.black[0], frame.white[0]) == (
        format,
        stride,
        black,
        white,
    )
    result = pipeline.process(frame)
    assert result.illuminant == pytest.approx(DAYLIGHT, rel=0.01)
    assert result.warnings == ([LOSSY] if "PISP" in format else [])


@pytest.mark.parametrize(
    "hflip, vflip, order", [(0, 0, "BGGR"), (1, 0, "GBRG"), (0, 1, "GRBG"), (1, 1, "RGGB")]
)
def test_red_stays_red_under_flips(pipeline, hflip, vflip, order):
    frame = isp.read(f"fake:paced=no,hflip={hflip},vflip={vflip}")
    image = pipeline.process(frame).image[:: -1 if vflip else 1, :: -1 if hflip else 1]
    red, green, blue = image[:60, :80].mean(axis=(0, 1))
    assert (frame.layout.order, *frame.window[4:]) == (order, hflip, vflip)
    assert red > 1.3 * green > 1.3 * blue


@pytest.mark.parametrize("brightness", [1, 4])
def test_low_and_high_justified_samples_render_alike_clipped_or_not(pipeline, brightness):
    pi4, pi5 = (
        pipeline.process(isp.read(f"{QUICK},board={b},brightness={brightness}")) for b in ("pi4", "pi5")
    )
    # The two boards' shading grids differ a little.
    assert np.abs(pi4.image.astype(int) - pi5.image).mean() < 0.5
    assert pi5.illuminant == pytest.approx(pi4.illuminant, rel=0.005)


def test_the_crop_of_the_mode_is_kept():
    assert isp.read(QUICK).window[:4] == (0.25, 0.25, 0.5, 0.5)


def test_black_is_the_cameras_when_there_is_no_tuning_and_can_be_overridden(monkeypatch):
    monkeypatch.setattr(fake.optics, "fake_sensor", lambda board: Sensor())
    frames = isp.read(QUICK), isp.read(QUICK, black=60), isp.read(QUICK, sensor=Sensor(black_level=61))
    assert [(f.black[0], f.black_source) for f in frames] == [
        (64, "camera"),
        (60, "argument"),
        (61, "sensor"),
    ]


def test_levels_on_the_wrong_scale_are_flagged():
    assert "the camera reports 4096" in isp.read(f"{QUICK},board=pi5", black=64).warnings[0]
    assert "far below the black level" in isp.read(QUICK, black=512).warnings[0]
    assert "far above the white level" in isp.read(f"{QUICK},board=pi5", black=64, white=1023).warnings[0]


def test_injected_drops_are_counted_exactly():
    with Camera(f"{QUICK},fault=drop,after=5") as camera:
        frames = [camera.capture() for _ in range(17)]
    assert camera.dropped == 4  # of the sensor's first 21 frames
    assert frames[-1].metadata["SensorTimestamp"] - frames[0].metadata["SensorTimestamp"] == 20 * 33_333_000


def test_a_change_of_frame_rate_is_no_drop():
    with Camera(QUICK) as camera:
        for period in (100_000, 10_000):
            camera.set_controls(FrameDurationLimits=(period, period))
            assert [camera.capture() for _ in range(12)][-1].metadata["FrameDuration"] == period
        assert camera.dropped == 0


def test_a_paced_camera_waits_for_its_frames_and_a_slow_reader_loses_some(monkeypatch):
    clock = SimpleNamespace(now=0.0)
    sleep = lambda seconds: setattr(clock, "now", clock.now + seconds)  # noqa: E731
    monkeypatch.setattr(fake, "time", SimpleNamespace(monotonic=lambda: clock.now, sleep=sleep))
    with Camera("fake:mode=320x240,fps=10") as camera:
        for _ in range(3):
            camera.capture()
        assert (clock.now, camera.dropped) == (pytest.approx(0.2), 0)
        sleep(0.45)
        camera.capture()
        assert camera.dropped == 3


def test_a_stall_is_an_error_and_closes_the_camera():
    camera = Camera(f"{QUICK},fault=stall,after=2")
    kept = camera.capture(), camera.capture()
    with pytest.raises(IspError, match=r"no frame came within 2\.03 s, after 2 that did"):
        camera.capture()
    assert not camera.device.is_open and signal(kept[0]) > 0
    with pytest.raises(IspError, match="closed"):
        camera.capture()


def test_a_request_is_released_whatever_goes_wrong(monkeypatch):
    requests = []

    def interrupt(request):
        requests.append(request)
        raise KeyboardInterrupt

    monkeypatch.setattr(fake.FakeRequest, "get_metadata", interrupt)
    camera = Camera(QUICK)
    with pytest.raises(KeyboardInterrupt):
        camera.capture()
    assert [request.released for request in requests] == [True] and not camera.device.is_open


def test_settling_skips_frames_until_the_metadata_shows_the_controls():
    with Camera(f"{QUICK},exposure=4000") as camera:
        before = camera.capture()
        after, captures = camera.settle(ExposureTime=8010, AnalogueGain=1.5)
        assert captures == 6 + 3
        assert (before.metadata["ExposureTime"], after.metadata["ExposureTime"]) == (4000, 8000)
        assert signal(after) / signal(before) == pytest.approx(3, rel=0.01)
        assert camera.settle(ColourGains=(2, 1.5))[1] == 6 + 1


def test_controls_that_never_arrive_or_do_not_exist_are_errors():
    with Camera(f"{QUICK},fault=deaf") as camera:
        with pytest.raises(IspError, match="after 15 frames, ExposureTime is 10000 and not 500"):
            camera.settle(15, ExposureTime=500)
        with pytest.raises(IspError, match="Zoom"):
            camera.set_controls(Zoom=2)


# From each sensor's gain law in libcamera, at the ends of its codes.
GAINS = {
    "ov5647": (1, 63.9375),
    "imx219": (1, 10.6667),
    "imx477": (1, 22.2609),
    "imx708": (1.1228, 16),
    "imx296": (1, 15.6675),
}


@pytest.mark.parametrize("model", GAINS)
def test_controls_are_held_to_the_sensors_ranges(model):
    with Camera(f"{QUICK},model={model},gain=1,exposure=1") as camera:
        first, (least, most) = camera.capture().metadata, GAINS[model]
        assert first["AnalogueGain"] == pytest.approx(least, abs=1e-4)
        assert first["ExposureTime"] == camera.device.camera_controls["ExposureTime"][0]
        assert camera.settle(AnalogueGain=most)[0].metadata["AnalogueGain"] == pytest.approx(most, abs=1e-4)
        assert camera.settle(AnalogueGain=1.0)[0].metadata["AnalogueGain"] == first["AnalogueGain"]
        with pytest.raises(IspError, match=rf"^fake:.*AnalogueGain cannot reach 80 .* to {round(most, 3)}"):
            camera.settle(AnalogueGain=80)
        camera.set_controls(ColourGains=(50, 2), FrameDurationLimits=(1, 1))
        last = [camera.capture() for _ in range(9)][-1].metadata
        assert (last["ColourGains"], last["FrameDuration"]) == ((32, 2), 5000)


def test_the_longest_exposure_gets_the_longest_frame():
    with Camera(f"{QUICK},model=imx219,exposure=1238765") as camera:
        assert camera.capture().metadata["FrameDuration"] == 1_238_841 == round(1e6 / camera.fps)


def test_a_longest_exposure_of_0_is_no_limit():
    assert ranges_of({"ExposureTime": (134, 0, None)})["ExposureTime"].clamp(20_000) == 20_000


def test_a_full_heap_is_named(devices, monkeypatch):
    def configure(*_):
        raise OSError(errno.ENOMEM, "Cannot allocate memory")

    monkeypatch.setattr(fake.FakePicamera2, "configure", configure)
    with pytest.raises(IspError, match=r"DMA heap has no room.*smaller mode"):
        Camera(QUICK)
    assert not devices[0].is_open


def test_a_long_exposure_slows_the_frame_rate():
    assert isp.read(f"{QUICK},exposure=200000").metadata["ExposureTime"] == 200_000


def test_colour_gains_reach_the_processed_stream_and_never_the_raw_one():
    with Camera(f"{QUICK},scene=grey,kelvin=6500") as camera:
        before, grey = camera.capture_with_main()
        camera.settle(ColourGains=(3, 1 / 0.68))
        after, red = camera.capture_with_main()
    assert grey.shape == (240, 320, 3) and np.ptp(grey.mean(axis=(0, 1))) < 1
    assert red[..., 0].mean() > grey[..., 0].mean() + 20
    assert signal(after) == pytest.approx(signal(before), rel=0.002)


def test_the_fakes_own_white_balance_follows_the_light_until_gains_are_set():
    def gains_after(frames):
        return [camera.capture() for _ in range(frames)][-1].metadata["ColourGains"]

    with Camera(f"{QUICK},kelvin=6500") as camera:
        assert_allclose(gains_after(1), (1 / 0.5, 1 / 0.68))
        camera.rig.kelvin = 3000
        assert_allclose(gains_after(40), (1 / 0.83, 1 / 0.42), 0.001)
        camera.settle(ColourGains=(1, 1))
        assert gains_after(10) == (1, 1)
        camera.set_controls(ColourGains=(0, 0))
        assert_allclose(gains_after(50), (1 / 0.83, 1 / 0.42), 0.001)


@pytest.mark.parametrize(
    "options, measure, sound, faulty",
    [
        ("capped,fault=wrong-black", lambda c: samples_of(c.capture()).mean(), 64, 96),
        ("fault=slow", lambda c: c.capture().metadata["FrameDuration"], 33_333, 66_666),
        ("fault=late", lambda c: c.settle(ExposureTime=5000)[1], 9, 29),
        ("fault=nonlinear", lambda c: signal(c.capture()) / signal(c.settle(ExposureTime=2500)[0]), 4, 2),
        ("fault=stuck-gain", lambda c: signal(c.capture()) / signal(c.settle(AnalogueGain=1.5)[0]), 2 / 3, 1),
        ("fault=wrong-awb", lambda c: c.capture().metadata["ColourGains"][0], 2, 2.8),
        ("fault=wrong-order", lambda c: red_gain(c.capture()), 2, 1.47),
        ("fault=stuck-colour-gains", lambda c: np.ptp(c.capture_with_main()[1].mean(axis=(0, 1))) > 20, 0, 1),
    ],
)  # fmt: skip
def test_each_fault_shows(options, measure, sound, faulty):
    for text, expected in ((options.partition("fault")[0], sound), (options, faulty)):
        with Camera(f"{QUICK},scene=grey,kelvin=6500,{text}") as camera:
            assert float(measure(camera)) == pytest.approx(expected, rel=0.02)


def test_the_fake_is_seeded_and_noisy():
    first, same, other = (samples_of(isp.read(f"{QUICK},seed={seed}")) for seed in (1, 1, 2))
    assert_array_equal(first, same)
    assert (first != other).mean() > 0.5


@pytest.mark.parametrize(
    "options, cause",
    [
        ("fault=absent", "there is no camera 0. Check the cable with rpicam-hello"),
        ("1", "there is no camera 1"),
        ("fault=busy", "busy.*Stop the program"),
        ("fault=no-heap", "no DMA heap"),
        ("gain=40", "AnalogueGain cannot reach 40.0 on this sensor. Give 1.0 to 16.0"),
        ("model=imx219,exposure=2000000", "ExposureTime cannot reach 2000000 .* 75 to 1238765"),
        ("model=imx219,fps=0.5", "fps=0.5 is too slow .* 1.23884 s"),
        ("model=imx999", "imx708"),
        ("fault=mono", "monochrome"),
        ("fault=usb", "USB"),
        ("mode=100x100", "no such mode. Use mode=320x240,bits=10 up to fps=200;"),
        ("mode=1640x1232,fps=60", "no such mode"),
        ("fps=100,exposure=20000", "does not fit fps=100"),
        ("gian=2", "no option is called 'gian'"),
        ("gain=nan", "gain is 'nan'. Give a number from 1"),
        ("exposure=10ms", "microseconds"),
        ("fault=smoke", "some of absent, busy"),
        ("gain=2,gain=3", "twice"),
    ],
)
def test_refusals_name_the_camera_and_leave_it_closed(devices, options, cause):
    with pytest.raises(IspError, match=f"^fake:{options}: .*{cause}"):
        Camera(f"fake:{options}")
    assert not any(device.is_open for device in devices)


def test_the_default_mode_is_the_smallest_with_the_whole_view_at_video_rate():
    imx219 = [
        ((640, 480), 207, 1280),
        ((1640, 1232), 42, 3280),
        ((1920, 1080), 48, 1920),
        ((3280, 2464), 21, 3280),
    ]
    modes = [
        {"size": size, "fps": fps, "crop_limits": (0, 0, seen, seen), "bit_depth": bits, "unpacked": "SRGGB"}
        for size, fps, seen in imx219
        for bits in (8, 10)
    ]
    chosen = [choose_mode(modes, CameraOptions(fps=fps)) for fps in (None, 45, 100)]
    assert [(m["size"][0], m["bit_depth"]) for m in chosen] == [(1640, 10), (1920, 10), (640, 10)]


def test_a_burst_opens_the_camera_once_and_releases_it(devices):
    items = pickle.loads(pickle.dumps(expand(f"{QUICK},frames=3")))
    assert not devices
    times = [item.read().metadata["SensorTimestamp"] for item in items]
    assert np.diff(times).tolist() == [33_333_000] * 2
    assert [device.is_open for device in devices] == [False]


def test_an_abandoned_burst_releases_the_camera(devices):
    expand(f"{QUICK},frames=3")[0].read()
    gc.collect()
    assert [device.is_open for device in devices] == [False]


def test_a_file_of_a_cameras_name_comes_first(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "fake").mkdir()
    with pytest.raises(IspError, match="no frames"):
        expand("fake")[0].read()
    assert expand("fake:0")[0].read().size == (640, 480)


@pytest.mark.parametrize(
    "body, fix",
    [
        (
            "raise ModuleNotFoundError(name='picamera2')",
            "apt install python3-picamera2.*system-site-packages",
        ),
        ("raise ModuleNotFoundError(name='libcamera')", "libcamera is not installed.*system-site-packages"),
        ("raise ValueError('numpy.dtype size changed')", "upgrade simplejpeg.*numpy==1.24.2"),
        ("raise ImportError('libcamera.so.0.2: cannot open')", "apt full-upgrade"),
    ],
)
def test_each_import_failure_names_its_fix(tmp_path, monkeypatch, body, fix):
    (tmp_path / "picamera2.py").write_text(body)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "picamera2", raising=False)
    with pytest.raises(IspError, match=f"^pi: .*{fix}"):
        Camera("pi")


def test_files_and_the_fake_need_no_picamera2(tmp_path):
    script = (
        "import sys; sys.modules.update(picamera2=None, libcamera=None); import isp;"
        "isp.record('fake:mode=320x240,paced=no', 'a.isprec', 1);"
        "isp.Pipeline().process(isp.read('a.isprec'))"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


def test_a_pi_finds_its_tuning_file_and_honours_libcameras_variable(tmp_path, monkeypatch):
    given = []

    def open_pi(number, tuning):
        given.append(tuning)
        device = fake.FakePicamera2(capture.parse(QUICK)[1], number)
        device.platform = SimpleNamespace(name="PISP")
        return device

    monkeypatch.setitem(sys.modules, "picamera2", SimpleNamespace(Picamera2=open_pi))
    monkeypatch.setitem(sys.modules, "libcamera", SimpleNamespace(Transform=fake.Transform))
    monkeypatch.setattr(system, "TUNING_FOLDERS", (tmp_path / "none", tmp_path))
    monkeypatch.delenv("LIBCAMERA_RPI_TUNING_FILE", raising=False)
    (tmp_path / "pisp").mkdir()
    installed, own = tmp_path / "pisp" / "fake.json", tmp_path / "own.json"
    for path in (installed, own):
        path.write_text(json.dumps({"rpi.black_level": {}}))
    assert isp.read("pi").sensor.name == str(installed)
    monkeypatch.setenv("LIBCAMERA_RPI_TUNING_FILE", str(own))
    assert isp.read("pi").sensor.name == str(own)
    assert given == [None, str(own)]
    own.unlink()
    with pytest.raises(IspError, match=r"LIBCAMERA_RPI_TUNING_FILE is .*no file"):
        isp.read("pi")


@pytest.mark.parametrize("name, value", [("ColourGains", (1.25, 3.0)), ("AnalogueGain", 2.0)])
def test_a_control_that_was_lost_is_sent_again(name, value):
    with Camera(f"{QUICK},fault=forgetful") as camera:
        camera.set_controls(**{name: value})
        shown = [camera.capture().metadata[name] == value for _ in range(24)]
    assert not any(shown[:12]) and shown[-1]


def test_gains_that_were_handed_back_are_not_sent_again():
    with Camera(f"{QUICK},kelvin=6500") as camera:
        camera.set_controls(ColourGains=(1.0, 1.0))
        camera.set_controls(AwbEnable=True)
        *_, last = (camera.capture() for _ in range(40))
    assert last.metadata["ColourGains"] == pytest.approx((1 / DAYLIGHT[0], 1 / DAYLIGHT[2]), rel=0.01)


def test_a_stall_may_pass_and_its_frames_count_as_drops():
    with Camera(f"{QUICK},fault=stall,after=2,lasting=1.49") as camera:
        frames = [camera.capture() for _ in range(4)]
        assert (len(frames), camera.dropped) == (4, 45)
    with (
        Camera(f"{QUICK},fault=stall,after=2,lasting=3") as camera,
        pytest.raises(IspError, match="no frame"),
    ):
        list(camera)


def test_the_pan_shows_foliage_that_fools_gray_world_and_then_sky():
    with Camera("fake:paced=no,scene=pan,fps=1,timeout=20") as camera:
        frames, light = [camera.capture() for _ in range(10)], camera.device.light
    trees, sky = map(isp.Pipeline(preview=False).process, (frames[0], frames[-1]))
    assert trees.categories["foliage"].refined and sky.categories["sky"].refined
    assert angular_error(trees.illuminant, light) < 2 < 4 < angular_error(trees.initial_illuminant, light)
