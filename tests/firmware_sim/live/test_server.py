import base64
import json
import socket
import threading
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import cv2
import numpy as np
import pytest

import isp
from firmware_sim.live.server import own_names
from firmware_sim.live.viewer import histogram
from isp.context import Viewfinder
from isp.metrics import angular_error


def request(address, path, method="GET", **headers):
    """As the page itself would send it, but for `headers`; None leaves one out."""
    place = urlsplit(address).netloc
    headers = {"Host": place, "Origin": f"http://{place}"} | headers
    connection = HTTPConnection(place, timeout=120)
    try:
        connection.request(method, path, headers={k: v for k, v in headers.items() if v})
        response = connection.getresponse()
        return response.status, response.read(), response.headers
    finally:
        connection.close()


def snapshot(address):
    return Path("snapshots", json.loads(request(address, "/snapshot", "POST")[1])["saved"] + ".png")


def decoded(text):
    return cv2.imdecode(np.frombuffer(base64.b64decode(text), np.uint8), cv2.IMREAD_UNCHANGED)


def test_the_default_is_loopback(tmp_path):
    addresses = []
    summary = isp.live("fake:paced=no", 1, port=0, ready=lambda _, address: addresses.append(address))
    assert addresses[0].startswith("http://127.0.0.1:") and not summary.warnings


def test_the_state_shows_the_frame_that_the_loop_made(serve):
    session, address = serve(awb="manual:r=3,b=1")
    state = json.loads(request(address, "/state")[1])
    shown, grey = (decoded(state[name])[..., ::-1].astype(float) for name in ("refined", "grey"))
    assert np.abs(shown - session.latest.record.result.image).mean() < 6  # JPEG's loss
    expected = isp.Pipeline(refine=False).process(session.latest.frame).image
    assert np.abs(grey - expected).mean() < 6 and np.abs(grey - shown).mean() > 20
    assert ["gains", "3.0000", "1.0000", "1.0000"] in state["tables"]["lights"]
    timed = {name for name, *_ in state["tables"]["stages"]}
    assert {"front_end", "segment"} <= timed and not {"levels", "metering"} & timed


def test_the_overlay_is_the_segments(serve):
    session, address = serve()
    found = session.latest.record.result.categories.values()
    segments = [
        cv2.resize(np.uint8(c.segment), (320, 240), interpolation=0) for c in found if c.segment is not None
    ]
    state = json.loads(request(address, "/state")[1])
    assert segments and np.array_equal(decoded(state["segments"])[..., 3] > 0, np.any(segments, axis=0))


def test_the_pulls_are_of_the_frames_own_estimate_and_no_users_function_runs_for_them(serve):
    threads = set()

    def mine(*_):
        threads.add(threading.current_thread())
        return 1, 1, 0.3

    session, address = serve(awb=mine)
    session.set_estimator("gray-world")  # after the frame, and before the page asks for it
    result = session.latest.record.result
    pulls = json.loads(request(address, "/state")[1])["tables"]["pulls"]
    strongest, way = max((float(by[:-1]), way) for _, way, _, by in pulls if way)
    step = angular_error(result.illuminant, result.initial_illuminant)
    assert threads == {threading.current_thread()}
    assert way == "blue" and strongest == pytest.approx(step, rel=0.3)


def test_a_black_frame_has_a_state(serve):
    _, address = serve("fake:capped,paced=no")
    status, body, _ = request(address, "/state")
    assert status == 200 and json.loads(body)["warnings"]


@pytest.mark.parametrize("path", ["/lock", "/estimator?name=max-rgb", "/snapshot"])
def test_only_the_page_presses_a_control(serve, path):
    session, address = serve()
    port = urlsplit(address).port
    for headers in (
        {"Origin": "http://elsewhere.test"},
        {"Origin": f"http://127.0.0.1:{port + 1}"},
        {"Origin": "null"},
        {"Origin": None},
        {"Host": f"elsewhere.test:{port}", "Origin": f"http://elsewhere.test:{port}"},
    ):
        assert request(address, path, "POST", **headers)[0] == 403, headers
    assert request(address, path)[0] == 405
    assert (session.locked, session.estimator, Path("snapshots").exists()) == (
        False,
        "gray-world",
        False,
    )
    assert request(address, path, "POST")[0] == 200


def test_a_foreign_name_sees_nothing_and_a_forwarded_port_works(serve):
    _, address = serve()
    for host in ("elsewhere.test", "localhost.elsewhere.test", "127.0.0.1.elsewhere.test"):
        assert request(address, "/state", Host=host)[0] == 403
    for host in ("localhost:9000", "[::1]:9000"):
        assert request(address, "/lock", "POST", Host=host, Origin=f"http://{host}")[0] == 200
    assert "frame-ancestors 'none'" in request(address, "/")[2]["Content-Security-Policy"]


def test_the_machines_name_counts_only_on_a_network():
    local = f"{socket.gethostname().lower()}.local"
    assert local in own_names("0.0.0.0", False) and local not in own_names("127.0.0.1", True)


def test_the_page_cannot_name_a_python_file(serve):
    session, address = serve()
    Path("own.py").write_text("open('ran', 'w')")
    status, body, _ = request(address, "/estimator?name=own.py:light", "POST")
    assert status == 400 and b"no estimator is called" in body
    assert not Path("ran").exists() and session.estimator == "gray-world"


def test_every_listed_estimator_runs_or_is_refused_and_the_loop_goes_on(serve):
    cv2.imwrite("plain.png", np.random.default_rng(0).integers(50, 200, (48, 64, 3), np.uint8))
    session, address = serve("plain.png")
    for name in json.loads(request(address, "/setup")[1])["estimators"]:
        status = request(address, f"/estimator?name={name}", "POST")[0]
        assert status == (200 if session.estimator == name else 400)
        assert session.step().result


def test_a_snapshot_is_the_raw_frame_and_its_picture_under_new_names(serve):
    session, address = serve()
    Path("snapshots").mkdir()
    Path("snapshots/snapshot-0001.png").write_text("earlier")
    picture = snapshot(address)
    assert Path("snapshots/snapshot-0001.png").read_text() == "earlier"
    np.testing.assert_array_equal(
        isp.read(picture.with_suffix(".isprec")).pixels, session.latest.frame.pixels
    )
    full = cv2.imread(str(picture))[..., ::-1]
    # The two are demosaiced by different methods, so their finest detail is averaged out.
    saved, preview = (
        cv2.resize(image, (80, 60), interpolation=cv2.INTER_AREA).astype(float)
        for image in (full, session.latest.record.result.image)
    )
    assert full.shape == (480, 640, 3) and np.abs(saved - preview).mean() < 5
    assert request(address, f"/snapshots/{picture.name}")[1] == picture.read_bytes()


def test_of_the_folder_only_snapshots_are_served(serve):
    _, address = serve()
    Path("snapshots/snapshot-0003.png").mkdir(parents=True)
    for name in "snapshots/notes.txt", "snapshots/snapshot-0001.png", "outside.png":
        Path(name).write_text("text")
    Path("snapshots/snapshot-0002.png").symlink_to("../outside.png")
    Path("snapshots/snapshot-0001.json").write_text("[]")
    for name in (
        "notes.txt",
        "snapshot-0002.png",
        "snapshot-0003.png",
        "snapshot-0004.png",
        "..%2Foutside.png",
    ):
        assert request(address, f"/snapshots/{name}")[0] == 404
    (listed,) = json.loads(request(address, "/snapshots")[1])["snapshots"]
    assert listed["files"][0] == "snapshot-0001.png" and "snapshot-0001.json" in listed["lines"][0]


def test_a_snapshot_of_a_frame_that_is_gone_is_refused_and_no_other_is_saved(serve):
    session, address = serve()
    for _ in range(4):
        request(address, "/state?page=a")
        session.step()
    assert request(address, "/snapshot/0?page=a", "POST")[0] == 400
    assert request(address, "/snapshot/1?page=b", "POST")[0] == 400 and not Path("snapshots").exists()
    assert request(address, "/snapshot/1?page=a", "POST")[0] == 200


def test_a_camera_cannot_be_paused(serve):
    status, body, _ = request(serve()[1], "/pause", "POST")
    assert status == 400 and b"only files" in body


def test_the_histogram_counts_stops_below_the_white_level():
    levels = np.array([0.3, 1.5, -0.01])  # 1.74 stops below, above the range, and noise below black
    counts = histogram(Viewfinder(np.ones((3, 240, 320)) * levels[:, None, None] * 4096, None, 4096))
    assert counts.argmax(axis=1).tolist() == [int((10 - 1.74) * 6), 59, 0]
    assert counts.max(axis=1).tolist() == [120 * 160] * 3


def test_a_snapshot_gets_the_digital_gain_of_the_loop_and_not_its_own(serve):
    session, address = serve("fake:scene=patches,mode=320x240,paced=no,exposure=5000,gain=1")
    session.set_locked(True)
    session.feed.camera.rig.brightness = 0.25
    record, frame = session.step(), session.latest.frame
    picture = snapshot(address)
    wanted = isp.Pipeline().develop(frame, record.gains, exposure_gain=record.digital_gain)
    np.testing.assert_array_equal(cv2.imread(str(picture))[..., ::-1], wanted)
    assert isp.Pipeline().process(frame).exposure_gain > 2 * record.digital_gain


def test_a_snapshot_leaves_out_the_skipped_stages_under_any_estimator(serve):
    session, address = serve(skip="gamma")
    session.set_estimator("max-rgb")
    gains, frame = session.step().gains, session.latest.frame
    picture = snapshot(address)
    wanted = isp.Pipeline(skip="gamma").develop(frame, gains)
    np.testing.assert_array_equal(cv2.imread(str(picture))[..., ::-1], wanted)
    assert session.loop.pipeline.skip == {"gamma"}


def test_a_snapshot_that_cannot_be_written_is_a_message(serve):
    _, address = serve()
    Path("snapshots").write_text("a file")
    status, body, _ = request(address, "/snapshot", "POST")
    assert status == 400 and b"cannot write" in body


def test_a_stuck_viewer_does_not_hold_the_loop(serve, monkeypatch):
    session, address = serve()
    stuck, released, encode = threading.Event(), threading.Event(), cv2.imencode

    def slowly(*arguments):
        stuck.set()
        assert released.wait(120)
        return encode(*arguments)

    monkeypatch.setattr(cv2, "imencode", slowly)
    viewer = threading.Thread(target=request, args=(address, "/state"))
    viewer.start()
    assert stuck.wait(120)
    for _ in range(10):
        session.step()
    assert viewer.is_alive()
    released.set()
    viewer.join()
    assert json.loads(request(address, "/state/0")[1])["index"] == 10  # the newest, and no backlog
