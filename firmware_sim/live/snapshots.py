"""Keeping a live frame."""

import os
from itertools import count
from pathlib import Path

from firmware_sim.live.session import Moment
from isp.io.files import PathLike
from isp.io.image_writer import write_image
from isp.pipeline import Pipeline
from isp.sources.recording import SUFFIX, RecordingWriter


def save_snapshot(folder: PathLike, moment: Moment, pipeline: Pipeline) -> tuple[Path, Path]:
    """The full-size picture under the gains that the frame got, and the raw frame. Both get new names."""
    for number in count(1):
        picture, raw = (Path(folder, f"snapshot-{number:04}{suffix}") for suffix in (".png", SUFFIX))
        if not (os.path.lexists(picture) or os.path.lexists(raw)):
            break
    with RecordingWriter(raw) as writer:
        writer.write(moment.frame)
    write_image(picture, pipeline.develop(moment.frame, moment.record.gains))
    return picture, raw
