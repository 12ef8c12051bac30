"""The page in headless Chromium."""

import base64
import re
import shlex
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from queue import Queue
from urllib.parse import urlsplit

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect

import isp
from firmware_sim.live.snapshots import Note
from isp.cli import main
from isp.metrics import angular_error
from isp.sources.recording import RecordingWriter
from tests.photographs import shoot
from tests.tunings import ALGORITHMS

SMALL_FAKE = "fake:scene=patches,mode=320x240,fps=4"
NEVER = 0.01  # frames a second, at which the next file comes only when it is asked for
PHONE = {"viewport": {"width": 360, "height": 640}, "is_mobile": True, "has_touch": True}
own_clock = pytest.mark.parametrize("page", [{}], indirect=True)  # a window keeps the one that is installed


def painted(page, canvas):
    uri = page.locator(f"#{canvas}").evaluate("canvas => canvas.toDataURL()")
    png = np.frombuffer(base64.b64decode(uri.partition(",")[2]), np.uint8)
    return cv2.imdecode(png, cv2.IMREAD_COLOR)[..., ::-1].astype(float)


def fact(page, name):
    return page.locator(f"#facts td:text-is('{name}') + td")


def row(page, table, name):
    return page.locator(f'#{table} td:text-is("{name}") ~ td').all_inner_texts()


def gains_on(page):
    return [*map(float, row(page, "lights", "gains"))]


def is_dimmed(page):
    return float(page.locator("#refined").evaluate("canvas => getComputedStyle(canvas).opacity")) < 0.5


def press(page, name):
    page.get_by_role("button", name=name).click()


def downloaded(page, name):
    with page.expect_download() as download:
        page.get_by_role("link", name=name).click()
    return Path(download.value.path()).read_bytes()


def test_it_shows_the_loop_and_its_controls_work(serve, page):
    session, address = serve("fake:scene=photo,paced=no,fault=drop,after=5")
    page.goto(address)
    expect(page.locator("#stages")).to_contain_text("total")
    shown = session.latest.record.result.image
    assert np.abs(painted(page, "refined") - shown).mean() < 6  # JPEG's loss
    assert painted(page, "grey").std() > 20
    assert np.abs(painted(page, "segments") - shown).mean() > 10 < painted(page, "segments").std()
    assert len(np.unique(painted(page, "plane"))) > 100

    gains = [session.step().gains for _ in range(4)][-1]
    expect(fact(page, "frames")).to_have_text("5")
    expect(fact(page, "dropped")).to_have_text("1")
    assert gains_on(page) == pytest.approx(gains, abs=1e-4)
    assert row(page, "exposure", "exposure time") == [
        f"{session.latest.frame.metadata['ExposureTime'] / 1000:.2f} ms"
    ]
    drawn = painted(page, "histogram")[40:]  # below the legend
    assert all(
        (drawn[..., channel] > drawn.sum(axis=-1) - drawn[..., channel]).sum() > 500 for channel in range(3)
    )

    with page.expect_response("**/lock?*"):
        page.get_by_label("Lock the gains").click()
    with page.expect_response("**/estimator*"):
        page.get_by_label("Estimator").select_option("max-rgb")
    record = session.step()
    assert (record.locked, record.gains) == (True, gains)
    assert (
        record.result.initial_illuminant
        == isp.Pipeline("max-rgb").process(session.latest.frame).initial_illuminant
    )

    session.set_locked(False)  # as another page would
    expect(page.get_by_label("Lock the gains")).not_to_be_checked()


def test_it_shows_which_regions_pulled_the_light(serve, page):
    linear = np.kron(np.random.default_rng(0).uniform(0.1, 0.5, (12, 16, 1)), np.ones((20, 20, 3)))
    linear[:144] = 0.04, 0.08, 0.5  # gray-world's light is too blue, so the greys pull it towards amber
    with RecordingWriter("blue.isprec") as writer:
        writer.write(shoot(linear))
    page.goto(serve("blue.isprec")[1])
    expect(page.locator("#pull-map-caption")).to_contain_text("Why the light moved")
    assert float(row(page, "pulls", "regions tinted amber")[-1][:-1]) > 1
    red, _, blue = painted(page, "pull-map")[150:].mean(axis=(0, 1))
    assert red > blue + 60

    page.goto(serve("blue.isprec", model="paper")[1])
    expect(fact(page, "frames")).to_have_text("1")
    expect(page.locator("#pull-map")).to_be_hidden()


def test_names_stay_text(serve, page):
    name = "<img src=x onerror=alert(1)><b>é"
    Path(name).mkdir()
    Path(name, f"0{name}.png").write_text("no image")
    isp.record("fake:paced=no", Path(name, "clip.isprec"), sensor=isp.Sensor(name))
    page.goto(serve(name)[1])
    expect(page.locator("#source")).to_have_text(name)
    expect(fact(page, "sensor")).to_have_text(name)
    expect(page.locator("#warnings")).to_contain_text(f"0{name}.png")
    press(page, "Snapshot")
    expect(page.locator("#snapshots")).to_contain_text(name)
    assert page.locator("b, img[src=x]").count() == 0


def test_a_page_of_another_origin_cannot_press_a_control(serve, page):
    session, address = serve()
    page.goto(address.replace("127.0.0.1", "localhost") + "setup")  # the same server, but another origin
    with page.expect_response("**/lock") as response:
        page.evaluate(
            "action => document.body.appendChild(Object.assign("
            "document.createElement('form'), {action, method: 'post'})).submit()",
            f"{address}lock",
        )
    assert response.value.status == 403 and not session.locked


def test_a_stalled_camera_is_named_and_dimmed_until_frames_return(play, page):
    session, address = play(f"{SMALL_FAKE},after=2,timeout=600")
    page.goto(address)
    expect(page.locator("#status")).to_have_text("Live")
    session.feed.camera.rig.fault = frozenset({"stall"})
    try:
        expect(page.locator("#status")).to_contain_text(
            re.compile(r"No frame for \d+ s: the camera sends nothing")
        )
        assert is_dimmed(page) and "fps" not in page.inner_text("header").partition("No frame")[2]
        expect(page.locator("#advice")).to_contain_text("cable")
    finally:
        session.feed.camera.rig.fault = frozenset()
    page.wait_for_selector("body[data-kind=running]:has(#advice:empty) #rate:has-text('of 4 fps')")


@own_clock
@pytest.mark.parametrize(
    "silent, cause", [("**/*", "the server does not answer"), ("**/state/*", "slow to arrive")]
)
def test_within_a_second_of_the_pages_own_clock_it_sees_that_nothing_comes(play, page, silent, cause):
    """A suspended server takes requests and does not answer them."""
    page.clock.install()
    page.goto(play(SMALL_FAKE)[1])
    expect(page.locator("#status")).to_have_text("Live")
    unanswered = []
    page.route(silent, lambda route: unanswered.append(route))
    if silent == "**/*":
        while len(unanswered) < 2:  # its status and its frame
            page.wait_for_timeout(20)
        page.clock.run_for(900)
        assert cause in page.inner_text("#status")
    expect(page.locator("#status")).to_contain_text(re.compile(rf"No frame for \d+ s: .*{cause}"))
    assert is_dimmed(page)
    page.route(silent, lambda route: route.continue_())
    for route in unanswered:
        route.continue_()
    expect(page.locator("#status")).to_have_text("Live")


def test_stills_are_named_and_stepped_through_and_each_gets_the_result_of_isp_run(play, page, stills):
    ran = isp.run(stills)
    page.goto(play(stills, fps=NEVER)[1])
    expect(page.locator("#status")).to_have_text("Playing")
    for button, number in (
        ("Pause", 0),
        ("Next", 1),
        ("Next", 2),
        ("Next", 0),
        ("Back", 2),
        ("Back", 1),
        ("Play", 2),
    ):
        press(page, button)
        expect(page.locator("#file")).to_have_text(f"{number + 1} of 3: {Path(ran[number].file).name}")
        expect(page.locator("#status")).to_have_text("Playing" if button == "Play" else "Paused")
        result = ran[number].result
        assert gains_on(page) == pytest.approx(result.gains, abs=1e-4)
        for name, found in result.categories.items():
            verdict, score, _ = row(page, "detections", name)
            assert (verdict != "no", score) == (found.detected, f"{found.score:+.2f}")

    page.get_by_label("Estimator").select_option("max-rgb")  # which does not wait for the next file
    expect(fact(page, "estimator")).to_have_text("max-rgb")
    assert gains_on(page) == pytest.approx(isp.run(ran[2].file, awb="max-rgb")[0].result.gains, abs=1e-4)


def test_a_snapshot_is_the_frame_on_the_screen_and_its_command_makes_it_again(play, page, stills):
    page.goto(play(stills, fps=30, awb="max-rgb", skip="tone")[1])
    expect(page.locator("#status")).to_have_text("Playing")
    press_and_read = """() => {
        document.getElementById("snapshot").click();
        const cells = document.querySelectorAll("#facts td + td, #lights td + td");
        return [...cells].map((cell) => cell.textContent);
    }"""
    for number in range(1, 4):
        cells, saved = page.evaluate(press_and_read), Path(f"snapshots/snapshot-{number:04}.isprec")
        expect(page.locator("#snapshots li")).to_have_count(number)
        (file,) = [cell for cell in cells if cell.endswith(".isprec")]
        np.testing.assert_array_equal(isp.read(saved).pixels, isp.read(file).pixels)
    listed = page.locator("#snapshots li").first
    expect(listed).to_contain_text("Light R {} G {} B {}".format(*cells[3:6]))
    assert main([*shlex.split(listed.locator("code").inner_text())[1:], "-o", "again.png"]) == 0
    np.testing.assert_array_equal(cv2.imread("again.png"), cv2.imread("snapshots/snapshot-0003.png"))
    assert Note.load(saved.with_suffix(".json")).frame == file


def test_the_fake_moves_and_shows_the_refinement(serve, page):
    session, address = serve("fake:paced=no,fps=5")
    page.goto(address)
    expect(page.locator("#segments-caption")).to_contain_text("foliage")
    assert page.locator("#lights th").all_inner_texts() == ["R", "G", "B"]
    initial, refined = (
        angular_error([*map(float, row(page, "lights", name))], session.feed.camera.device.light)
        for name in ("initial light", "refined light")
    )
    assert refined < initial / 2 and "from the ring to the dot" in page.inner_text("main")
    first = painted(page, "grey")
    for _ in range(15):
        session.step()
    expect(fact(page, "frames")).to_have_text("16")
    assert np.abs(painted(page, "grey") - first).mean() > 20


def test_no_caption_speaks_of_a_mark_that_is_absent(serve, page):
    page.goto(serve("fake:scene=grey,paced=no", refine=False)[1])
    expect(page.locator("#segments-caption")).to_have_text("Segments: nothing detected")
    text = page.inner_text("main")
    assert "No region pulled" in text and "the ring" not in text and "is tinted" not in text


def test_the_page_draws_the_step_of_the_report(serve, page, stills):
    file = stills / "c-pagoda.isprec"
    (ran,) = isp.run(file, explained=1)
    with page.expect_response("**/state?*") as response:
        page.goto(serve(file)[1])
    steps = [segment.step for segment in ran.explanation.segments.values()]
    assert steps
    np.testing.assert_array_equal(response.value.json()["plane"]["steps"], steps)
    expect(page.locator("#plane-caption")).to_contain_text("median")
    assert (painted(page, "plane") == (220, 20, 60)).all(axis=-1).sum() > 40  # crimson


def test_an_estimator_that_a_later_sensor_refuses_is_given_up_and_the_run_goes_on(play, page, stills):
    tuned = isp.Sensor.from_dict(ALGORITHMS, "tuned")
    with RecordingWriter(stills / "0.isprec") as writer:
        writer.write(replace(isp.read(stills / "a-trees.isprec"), sensor=tuned))
    session, address = play(stills, fps=NEVER)
    page.goto(address)
    page.get_by_label("Estimator").select_option("bayes")
    expect(fact(page, "estimator")).to_have_text("bayes")
    press(page, "Next")
    expect(page.locator("#reply")).to_contain_text(re.compile("a-trees.*no curve of greys"))
    expect(page.locator("#file")).to_contain_text("2 of 4")
    expect(page.get_by_label("Estimator")).to_have_value("gray-world")

    page.get_by_label("Estimator").select_option("bayes")  # now of the frame on the screen
    expect(page.locator("#reply")).to_contain_text(re.compile("Refused.*no curve of greys"))
    expect(page.get_by_label("Estimator")).to_have_value("gray-world")
    press(page, "Next")
    expect(page.locator("#file")).to_contain_text("3 of 4")
    assert not session.summary().problems


@own_clock
def test_snapshots_outlast_a_press_a_reload_and_a_restart_and_a_dead_server_changes_nothing(
    play, stack, page
):
    _, address = play(SMALL_FAKE)
    page.clock.install()
    page.goto(address)
    expect(page.locator("#status")).to_have_text("Live")
    press(page, "Snapshot")
    lock, picture = page.get_by_label("Lock the gains"), downloaded(page, "snapshot-0001.png")
    assert picture == Path("snapshots/snapshot-0001.png").read_bytes()
    with page.expect_response("**/lock?*"):
        lock.click()
    assert downloaded(page, "snapshot-0001.png") == picture
    page.reload()
    assert downloaded(page, "snapshot-0001.png") == picture
    expect(lock).to_be_checked()

    stack.close()
    expect(page.locator("#status")).to_contain_text("the server does not answer")
    lock.click()
    page.get_by_label("Estimator").select_option("max-rgb")
    expect(page.locator("#reply")).to_have_text("The server does not answer, so nothing was changed.")
    expect(lock).to_be_checked()
    expect(page.get_by_label("Estimator")).to_have_value("gray-world")
    page.clock.fast_forward(6000)
    expect(page.locator("#reply")).to_be_empty()

    play("fake:scene=grey,mode=320x240,fps=4", port=urlsplit(address).port)
    expect(page.locator("#status")).to_have_text("Live")
    expect(fact(page, "source")).to_contain_text("scene=grey")
    expect(lock).not_to_be_checked()
    assert downloaded(page, "snapshot-0001.png") == picture
    press(page, "Snapshot")
    expect(page.locator("#snapshots li").first).to_contain_text("snapshot-0002.png")


def test_the_keyboard_keeps_its_place(play, page, stills):
    session, address = play(stills, fps=NEVER)
    page.goto(address)
    expect(page.locator("#file")).to_contain_text("1 of 3")
    keys = {"back": "Enter", "pause": "Space", "next": "Enter", "estimator": "ArrowDown"}
    for control, key in (keys | {"snapshot": "Enter", "lock": "Space"}).items():
        page.keyboard.press("Tab")
        with page.expect_response(lambda response: response.request.method == "POST"):
            page.keyboard.press(key)
        expect(page.locator("#reply")).not_to_have_text("Working…")
        assert page.evaluate("document.activeElement.id") == control
    assert (session.estimator, session.locked, session.feed.paused) == ("max-rgb", True, True)


@pytest.mark.parametrize("page", [PHONE], indirect=True)
def test_on_a_phone_the_status_stays_in_view_the_controls_fit_a_finger_and_nothing_jumps(
    play, stack, page, stills
):
    with RecordingWriter(stills / f"d-{'long-name-' * 8}.isprec") as writer:
        writer.write(shoot(np.zeros((320, 240, 3))))  # upright, with a warning and nothing detected
    page.goto(play(stills, fps=NEVER)[1])
    expect(page.locator("#file")).to_contain_text("1 of 4")
    layout = """() => [...document.querySelectorAll("button, select, canvas, table, td, h2")].map(
        (each) => [each.offsetLeft, each.offsetTop, each.offsetWidth, each.offsetHeight])"""
    first = page.evaluate(layout)
    for number in 2, 3, 4:
        page.get_by_role("button", name="Next").tap()
        expect(page.locator("#file")).to_contain_text(f"{number} of 4")
        assert page.evaluate(layout) == first
    expect(page.locator("#warnings")).to_contain_text("nothing to measure")
    press(page, "Snapshot")
    expect(page.locator("#snapshots li")).to_have_count(1)
    for control in page.locator("button, select, input, a").all():
        assert min((box := control.bounding_box())["width"], box["height"]) >= 44

    stack.close()
    page.locator("#stages").scroll_into_view_if_needed()
    expect(page.locator("#status")).to_contain_text("No frame")
    expect(page.locator("#status")).to_be_in_viewport(ratio=1)
    assert page.evaluate(layout) == first
    assert page.evaluate("[document.documentElement.scrollWidth, scrollY > 640]") == [360, True]


@pytest.mark.parametrize(
    "fault, status, is_error",
    [
        ("", "Finished after 3 frames", False),
        (",fault=stall,after=4", "Stopped by an error after 2 frames", True),
    ],
)
def test_an_end_by_frames_is_no_error_and_another_end_names_its_cause(stack, page, fault, status, is_error):
    addresses, opened = Queue(), threading.Event()

    def ready(_, address):
        addresses.put(address)
        opened.wait(120)

    with ThreadPoolExecutor() as pool:
        run = pool.submit(isp.live, f"{SMALL_FAKE},paced=no{fault}", 3, port=0, ready=ready)
        with page.expect_response("**/setup?*"):
            page.goto(addresses.get(timeout=120))
        opened.set()
        expect(page.locator("#status")).to_have_text(status)
    with page.expect_event("requestfailed"):
        pass  # the page has now found the server gone
    expect(fact(page, "frames")).to_have_text(str(run.result().frames))
    assert page.inner_text("#status") == status
    assert is_dimmed(page) == is_error == ("no frame came" in page.inner_text("#advice"))
