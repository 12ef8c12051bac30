"""Grey-card shots to a dataset: what `isp label` does."""

import hashlib
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Unpack

import cv2
import numpy as np

from isp.calibration.linear import LinearImage, balanced
from isp.errors import IspError, blame
from isp.frame import Frame
from isp.io.files import PathLike, all_or_none
from isp.options import Inputs, guard_inputs
from isp.parallel import Progress
from isp.sensor.description import SRGB, Sensor, Triple, as_light
from isp.sensor.srgb import to_display
from isp.sources.dataset import SPLITS
from isp.sources.inputs import Item, as_paths, expand, unique_names
from isp.sources.reader import ReadOptions
from isp.studies.batch import Failed
from isp.studies.labelling.dataset_writer import DatasetWriter

LONGEST = 640  # pixels: twice the viewfinder
_WHITE = 65535
_MARGIN = 0.5  # of the measured box, blanked on each side of it
_DARKEST, _BURNT_OUT, _MOST_CLIPPED, _MOST_UNEVEN = 0.005, 0.5, 0.02, 0.1

Rectangle = tuple[int, int, int, int]  # x, y, width, height
Region = tuple[slice, slice]


@dataclass(frozen=True, eq=False)
class Labelled:
    file: str
    output: Path
    light: Triple
    sensor: Sensor  # of the frame as written
    picture: np.ndarray | None = field(repr=False)  # balanced, with only the measured box left of the card

    def as_dict(self) -> dict[str, Any]:
        return {"file": self.file, "output": str(self.output), "light": self.light}


class Labeller:
    """`label` in two steps: the dataset is checked at once, and added to by `run`."""

    def __init__(
        self,
        captures: Inputs,
        output: PathLike,
        grey: Sequence[int] | str,
        *,
        blank: Sequence[int] | str | None = None,
        split: str | None = None,
        pictured: int = 0,
        **options: Unpack[ReadOptions],
    ) -> None:
        self.grey = _rectangle(grey, "--grey")
        self.blank = None if blank is None else _rectangle(blank, "--blank")
        if split not in (None, *SPLITS):
            raise IspError(f"the split is {split!r}. Use {' or '.join(SPLITS)}.")
        self.split, self.pictured = split, pictured
        paths = as_paths(captures)
        self.items = expand(paths, **options)
        self.names = unique_names([replace(item, path=_plain(item.path)) for item in self.items])
        self.guard = guard_inputs(paths, options)
        self.dataset = DatasetWriter(Path(output), self.guard)

    @all_or_none()
    def run(self, progress: Progress | None = None) -> list[Labelled | Failed]:
        """Label every shot and save the dataset's index. A shot that fails does not stop the others."""
        outcomes: list[Labelled | Failed] = []
        for item, name in zip(self.items, self.names, strict=True):
            try:
                outcomes.append(self._label(item, name, len(outcomes) < self.pictured))
            except IspError as error:
                outcomes.append(Failed(item.name, str(error)))
            if progress:
                progress("shots", len(outcomes), len(self.items))
        if any(isinstance(outcome, Labelled) for outcome in outcomes):
            self.dataset.save()
        return outcomes

    def _label(self, item: Item, name: str, pictured: bool) -> Labelled:
        frame = item.read()
        with blame(item.name):
            if frame.sensor == SRGB:
                raise IspError("an sRGB photograph, which is already white balanced. Give a raw shot.")
            x, y, width, height = self.grey
            if x + width > frame.size[0] or y + height > frame.size[1]:
                raise IspError(
                    "--grey reaches past the frame of {}x{}. Give a box inside it.".format(*frame.size)
                )
            image = LinearImage.of(frame, LONGEST)
            card = _region(image, self.grey)
            light = _light(image, card)
        codes = np.clip(np.rint(image.rgb * _WHITE), 1, _WHITE - 1).astype(np.uint16)
        # Averaging may have pulled a clipped pixel below the white level, which is what marks it.
        rows, columns = np.nonzero(~image.valid)
        lit = image.rgb[rows, columns].any(axis=1)
        codes[rows, columns, codes[rows, columns].argmax(axis=1)] = _WHITE
        codes[rows[~lit], columns[~lit]] = 0
        codes[card] = codes[
            _region(image, self.blank) if self.blank else _region(image, self.grey, _MARGIN)
        ] = 0
        picture = None
        if pictured:
            shown = codes.any(axis=-1)
            shown[card] = True
            picture = to_display(balanced(image.rgb, light) * shown[..., None])
        sensor = Sensor(
            "camera", 0, _WHITE, frame.sensor.ccm, frame.sensor.d65_white, tuning=frame.sensor.tuning
        )
        output = self.dataset.add(name, _shot_identity(item, frame), codes, light, sensor, self.split)
        return Labelled(item.name, output, light, sensor, picture)


class LabelOptions(ReadOptions, total=False):
    """The keywords of `label`."""

    blank: Sequence[int] | str | None
    split: str | None
    pictured: int


def label(
    captures: Inputs,
    output: PathLike,
    grey: Sequence[int] | str,
    *,
    progress: Progress | None = None,
    **options: Unpack[LabelOptions],
) -> list[Labelled | Failed]:
    """Measure each shot's light on a grey card, blank the card, and add it to the dataset in `output`.

    Parameters
    ----------
    grey
        x, y, width and height of a box on the card, in the frames' pixels.
    blank
        The box to blank. By default `grey` with half its size added on each side.
    split
        "train" or "test", for every row that has none yet.
    pictured
        How many of the first shots get the picture that a report shows.
    **options
        Also those of `isp.read`.
    """
    return Labeller(captures, output, grey, **options).run(progress)


def _shot_identity(item: Item, frame: Frame) -> str:
    """Return a hash of a shot's path and pixels. A name alone would not do, as cameras reuse theirs."""
    place = os.fsencode(f"{os.path.realpath(item.path)}:{item.index}")
    digest = hashlib.sha256(place)
    digest.update(np.ascontiguousarray(frame.pixels).data)
    return digest.hexdigest()[:32]


def _plain(path: Path) -> Path:
    """Return the file's name without characters that a CSV reader or another system would misread."""
    return Path(re.sub(r"[^\w .()+-]", "_", path.name))


def _rectangle(value: Sequence[int] | str, option: str) -> Rectangle:
    with suppress(TypeError, ValueError, OverflowError):
        x, y, width, height = map(int, value.replace(",", " ").split() if isinstance(value, str) else value)
        if min(x, y) >= 0 and min(width, height) > 0 and max(x, y, width, height) < 2**31:
            return x, y, width, height
    raise IspError(f"{option} is {value!r}. Give x,y,w,h in whole pixels, from the top left corner.")


def _region(image: LinearImage, box: Rectangle, margin: float = 0) -> Region:
    corner, size = np.array(box[:2]) * image.scale, np.array(box[2:]) * image.scale
    left, top = np.maximum(np.floor(corner - margin * size), 0).astype(int)
    right, bottom = np.ceil(corner + (1 + margin) * size).astype(int)
    return slice(top, bottom), slice(left, right)


def _light(image: LinearImage, card: Region) -> Triple:
    # The front end can overlook a card that clips below the stated white. No real one is so even and grey.
    is_burnt_out = image.rgb[card].min() > _BURNT_OUT and np.ptp(image.rgb[card]) < 1 / 256
    if is_burnt_out or image.valid[card].mean() < 1 - _MOST_CLIPPED:
        raise IspError("the card is clipped. Shoot it with less exposure, or check --grey.")
    pixels = image.rgb[card][image.valid[card]]
    mean = pixels.mean(axis=0, dtype=np.float64)
    if mean.max() < _DARKEST:
        raise IspError("the card is nearly black. Shoot it with more exposure, or check --grey.")
    blocks = cv2.resize(
        image.rgb[card], (4, 4), interpolation=cv2.INTER_AREA
    )  # so that noise is no unevenness
    if (blocks.std(axis=(0, 1)) > _MOST_UNEVEN * mean).any():
        raise IspError("the box is not one even surface. Check that --grey lies on the card in this shot.")
    return as_light(mean, "the card's colour")
