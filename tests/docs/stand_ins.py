"""Small made-up files for the names that the manual's examples use. A new name needs a line in `MAKERS`."""

import json
import shutil

import cv2
import numpy as np

import isp
from isp.sources.readout import Readout
from isp.sources.scenes import Scene
from isp.sources.virtual import VirtualSensor
from tests.charts import chart_scene
from tests.photographs import CCM, DAYLIGHT
from tests.raw_files import write_dng
from tests.stripes import write_stripes
from tests.tunings import ALGORITHMS

READOUT = Readout(black=61.5)  # the middle of the levels that `write_dng` states
WALL = Scene.lifted(np.full((240, 320, 3), 0.7))
COLOURS = {"sky": (0.3, 0.45, 0.8), "foliage": (0.15, 0.3, 0.08)}


def dng(path, scene=None, light="D65", red=1, **how):
    camera = VirtualSensor(VirtualSensor().sensitivities * [[red], [1], [1]], READOUT)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_dng(path, camera.expose(scene or chart_scene(), light, **how).pixels)


def shots(folder):
    for light in ("D65", "A"):
        dng(folder / f"{light}.dng", light=light)


def unit(folder, red):
    for light in ("D65", "A"):
        dng(folder / f"{light}.dng", light=light, red=red)
    dng(folder / "dark.dng", exposure=0)
    dng(folder / "flat.dng", WALL, red=red)


def units(folder):
    for number, red in enumerate((1, 1.02, 0.97, 1.01, 0.99), 1):
        unit(folder / f"{number:04}", red)


def grey_cards(folder):
    folder.mkdir()
    write_dng(folder / "card.dng", np.tile(np.uint16([[260, 460], [460, 360]]), (616, 820)))


def packed_dump(path):
    np.random.default_rng(0).integers(40, 200, (1080, 2400), np.uint8).tofile(path)


def dataset(folder):
    """Coloured blocks from two sensors. In turn a frame has a band of each category, or none."""
    categories = [*COLOURS]
    rng, lines = np.random.default_rng(0), ["file,sensor,r,g,b,split,boxes"]
    for name in "ab":
        isp.Sensor(name, 0, 65535, CCM, DAYLIGHT).save(folder / "sensors" / f"{name}.json")
    (folder / "categories.json").write_text(json.dumps(dict(enumerate(categories, 1))))
    for i in range(42):
        linear, box = np.kron(rng.uniform(0.15, 0.5, (6, 8, 3)), np.ones((8, 8, 1))), ""
        if i % 3 < len(categories):
            linear[:24] = COLOURS[categories[i % 3]] * rng.uniform(0.7, 1, (24, 64, 1))
            box = f"{categories[i % 3]}:0,0,64,24"
        r, g, b = light = DAYLIGHT * rng.uniform(0.9, 1.1, 3)
        pixels = (linear @ np.linalg.inv(CCM).T * light * 50000).astype(np.uint16)
        cv2.imwrite(str(folder / f"{i}.png"), pixels[..., ::-1])
        lines.append(f'{i}.png,{"ab"[i % 2]},{r},{g},{b},{"train" if i < 36 else "test"},"{box}"')
    (folder / "frames.csv").write_text("\n".join(lines))


def classes(folder):
    for label in ("blue", "red"):
        for i in range(10):
            write_stripes(folder / label / f"{i}.png", label, i)


def dumps(folder):
    """Those of a device that agrees with the latest export."""
    shutil.copytree("export", folder, ignore=shutil.ignore_patterns("*.json"))


def profile(path):
    dng(shot := path.with_suffix(".dng"))
    path.write_text(json.dumps({"version": 1, **isp.profile(shot, frames=2).as_dict()}))


MAKERS = {
    **dict.fromkeys(["shot.dng", "chart.dng"], dng),
    "flat.dng": lambda path: dng(path, WALL),
    "dump.raw": packed_dump,
    "walk.isprec": lambda path: isp.record("fake:mode=320x240,paced=no", path, frames=3),
    "shots": shots,
    "units": units,
    "captures": grey_cards,
    **dict.fromkeys(["my-frames", "scenes", "tau"], dataset),
    "photos": classes,
    "imx219.json": lambda path: path.write_text(json.dumps(ALGORITHMS)),
    **dict.fromkeys(["board.json", "speed.json"], profile),
    "dumps": dumps,
}
