"""`isp live` on a 1640×1232 recording, with Chromium watching: python benchmarks/live.py [SECONDS]"""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import psutil
from common import SENSOR, mosaics, table
from playwright.sync_api import sync_playwright

import isp
from isp.sources.recording import RecordingWriter

FPS, SAMPLES = 30, 10
QUIET = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
QUIET += ["--disable-background-networking", "--disable-component-update"]
COUNT_DRAWS = """
    window.drawn = 0;
    new MutationObserver(() => drawn++)  // the count of frames changes with each
        .observe(document.getElementById("facts"), {childList: true, subtree: true});
"""
READ_COUNTS = """[
    performance.now() / 1000,
    +[...document.getElementById("facts").rows]
        .find((row) => row.cells[0].textContent == "frames").cells[1].textContent,
    drawn,
]"""


@contextmanager
def plain_chromium(url, profile):
    """Yield a function that runs a script in the page. Playwright is attached only while it does.

    Left attached, it has the page keep a record of every request, which looks like a leak.
    """
    flags = [*QUIET, f"--user-data-dir={profile}", "--remote-debugging-port=0"]
    flags += ["--no-sandbox"] * (os.geteuid() == 0)
    with psutil.Popen(["chromium", *flags, url], stderr=subprocess.PIPE, text=True) as browser:
        try:
            address = first_address(browser.stderr, "ws")

            def evaluate(script):
                with sync_playwright() as playwright:
                    (page,) = playwright.chromium.connect_over_cdp(address).contexts[0].pages
                    page.wait_for_selector("#facts td", timeout=120_000)
                    return page.evaluate(script)

            yield evaluate
        finally:
            browser.terminate()


def first_address(lines, scheme):
    return next(found[0] for line in lines if (found := re.search(rf"{scheme}://\S+", line)))


def watch(evaluate, server, seconds):
    evaluate(COUNT_DRAWS)
    row = table("seconds", "loop, frames/s", "page, frames/s", "isp live, MB", "Chromium's pages, MB")
    first = last = evaluate(READ_COUNTS)
    for _ in range(SAMPLES):
        time.sleep(seconds / SAMPLES)
        renderers = [p for p in psutil.Process().children(True) if "--type=renderer" in " ".join(p.cmdline())]
        resident = [sum(p.memory_info().rss for p in group) / 1e6 for group in ([server], renderers)]
        counts = evaluate(READ_COUNTS)
        elapsed, processed, drawn = (now - before for now, before in zip(counts, last, strict=True))
        figures = counts[0] - first[0], processed / elapsed, drawn / elapsed, *resident
        row(*(f"{figure:.1f}" for figure in figures))
        last = counts


def main(seconds=300):
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        recording = Path(folder, "clip.isprec")
        with RecordingWriter(recording) as writer:
            for mosaic in mosaics((1640, 1232), FPS):
                writer.write(isp.Frame.from_array(mosaic, "SRGGB10", SENSOR))
        command = [sys.executable, "-m", "isp", "live", recording, "--port", "0", "--json"]
        with psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as server:
            try:
                with plain_chromium(
                    first_address(server.stderr, "http"), Path(folder, "profile")
                ) as evaluate:
                    watch(evaluate, server, float(seconds))
            finally:
                server.send_signal(signal.SIGINT)
            summary = json.loads(server.stdout.read())
    print("\n{frames} frames at {fps:.2f} a second; {late} took longer than a period.".format(**summary))


if __name__ == "__main__":
    # Started in the background, this would inherit an ignored SIGINT and pass that on to the server.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    main(*sys.argv[1:])
