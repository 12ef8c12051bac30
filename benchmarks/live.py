"""`isp live` on a 1640×1232 recording, with Chromium watching: python benchmarks/live.py [SECONDS]"""

import json
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
from common import SENSOR, mosaics, table
from playwright.sync_api import sync_playwright

import isp
from isp.sources.recording import RecordingWriter

FPS, SAMPLES = 30, 10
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


def watch(page, server, seconds):
    page.wait_for_selector("#facts td", timeout=120_000)
    page.evaluate(COUNT_DRAWS)
    row = table("seconds", "loop, frames/s", "page, frames/s", "isp live, MB", "Chromium's pages, MB")
    first = last = page.evaluate(READ_COUNTS)
    for _ in range(SAMPLES):
        page.wait_for_timeout(1000 * seconds / SAMPLES)
        counts = page.evaluate(READ_COUNTS)
        elapsed, processed, drawn = (now - before for now, before in zip(counts, last, strict=True))
        renderers = [p for p in psutil.Process().children(True) if "--type=renderer" in " ".join(p.cmdline())]
        resident = (sum(p.memory_info().rss for p in group) / 1e6 for group in ([server], renderers))
        figures = counts[0] - first[0], processed / elapsed, drawn / elapsed, *resident
        row(*(f"{figure:.1f}" for figure in figures))
        last = counts


def main(seconds=300):
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        recording = Path(folder, "clip.isprec")
        with RecordingWriter(recording) as writer:
            for mosaic in mosaics((1640, 1232), FPS):
                writer.write(isp.Frame.from_array(mosaic, "SRGGB10", SENSOR))
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        command = [sys.executable, "-m", "isp", "live", recording, "--port", "0", "--json"]
        with psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as server:
            try:
                page.goto(next(found[0] for line in server.stderr if (found := re.search(r"http\S+", line))))
                watch(page, server, float(seconds))
            finally:
                server.send_signal(signal.SIGINT)
            summary = json.loads(server.stdout.read())
    print("\n{frames} frames at {fps:.2f} a second; {late} took longer than a period.".format(**summary))


if __name__ == "__main__":
    # Started in the background, this would inherit an ignored SIGINT and pass that on to the server.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    main(*sys.argv[1:])
