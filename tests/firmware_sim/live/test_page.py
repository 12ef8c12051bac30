"""The page in headless Chromium."""

import base64
import os
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

import isp
from isp.sources.recording import RecordingWriter
from tests.photographs import shoot

PATIENCE_MS = 120_000
expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("no chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"])


@pytest.fixture
def page(serve, browser):
    """Closes before the server does, and no script may have failed."""
    page, errors = browser.new_page(), []
    page.set_default_timeout(PATIENCE_MS)
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    page.close()
    assert not errors


def painted(page, canvas):
    uri = page.locator(f"#{canvas}").evaluate("canvas => canvas.toDataURL()")
    png = np.frombuffer(base64.b64decode(uri.partition(",")[2]), np.uint8)
    return cv2.imdecode(png, cv2.IMREAD_COLOR)[..., ::-1].astype(float)


def fact(page, name):
    return page.locator(f"#facts td:text-is('{name}') + td")


def test_it_shows_the_loop_and_its_controls_work(serve, page):
    session, address = serve("fake:scene=photo,paced=no,fault=drop,after=5")
    page.goto(address)
    expect(page.locator("#status")).to_have_text("Live")
    expect(page.locator("#stages")).to_contain_text("front_end")
    shown = session.latest.record.result.image
    assert np.abs(painted(page, "refined") - shown).mean() < 6  # JPEG's loss
    assert painted(page, "grey").std() > 20
    assert np.abs(painted(page, "segments") - shown).mean() > 10 < painted(page, "segments").std()
    assert len(np.unique(painted(page, "plane"))) > 100

    gains = [session.step().gains for _ in range(4)][-1]
    expect(fact(page, "frames")).to_have_text("5")
    expect(fact(page, "dropped")).to_have_text("1")
    assert [*map(float, fact(page, "gains").inner_text().split())] == pytest.approx(gains, abs=1e-4)

    with page.expect_response("**/lock"):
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

    page.get_by_role("button", name="Snapshot").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="snapshot-0001.png").click()
    assert cv2.imread(str(download.value.path())).shape == (480, 640, 3)

    page.route("**/*", lambda route: route.abort())
    expect(page.locator("#status")).to_contain_text("Stopped")


def test_it_shows_which_regions_pulled_the_light(serve, page):
    linear = np.kron(np.random.default_rng(0).uniform(0.1, 0.5, (12, 16, 1)), np.ones((20, 20, 3)))
    linear[:144] = 0.04, 0.08, 0.5  # gray-world's light is too blue, so the greys pull it towards amber
    with RecordingWriter("blue.isprec") as writer:
        writer.write(shoot(linear))
    page.goto(serve("blue.isprec")[1])
    expect(page.locator("#pulls tbody tr").first).to_contain_text("regions tinted amber")
    expect(page.locator("#pull-caption")).to_be_visible()
    red, _, blue = painted(page, "pull-map")[150:].mean(axis=(0, 1))
    assert red > blue + 60

    page.goto(serve("blue.isprec", model="paper")[1])
    expect(page.locator("#status")).to_have_text("Live")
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
    assert response.value.status == 403 and not session.loop.locked
