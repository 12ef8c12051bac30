"""Frames to previews and lights: what `isp run` does."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from isp.errors import NO_MEMORY, IspError, StageError, blame
from isp.frame import Frame
from isp.io.files import PathLike, all_or_none
from isp.io.images import to_aspect, write_image
from isp.io.outputs import NV12, OUTPUT_SUFFIXES, free_paths, image_paths, write_bare
from isp.layout import Size
from isp.metrics import angular_error
from isp.options import Inputs, Options, guard_inputs, split_options
from isp.pipeline import Pipeline
from isp.result import Result, Triple
from isp.sources.inputs import Item, as_paths, expand, unique_names
from isp.stage import of_type
from isp.stages.exposure import Exposure, checked_gain
from isp.stages.nv12 import to_nv12
from isp.studies.batch.explanation import Explanation, explain
from isp.studies.batch.local_correction import LocalCorrection, LocalCorrector
from isp.studies.batch.taps import process_with_taps, taps_folders


@dataclass(frozen=True, eq=False)
class Processed:
    """One frame of a batch. `result` keeps no pictures, so that a long batch stays small."""

    file: str
    result: Result
    source: dict[str, Any]  # the frame's size, format, sensor and levels
    truth: Triple | None  # the measured light, where a dataset gives it
    output: Path | None
    taps: Path | None
    explanation: Explanation | None = field(repr=False)
    local_lights: np.ndarray | None = None  # (grid rows, grid columns, 3), under `local`
    light_map: Path | None = None
    local: LocalCorrection | None = field(default=None, repr=False)  # kept where `explanation` is
    output_size: Size | None = None

    def errors(self) -> dict[str, float]:
        return light_errors(self.result, self.truth)

    def as_dict(self) -> dict[str, Any]:
        paths = {"output": self.output and str(self.output), "taps": self.taps and str(self.taps)}
        facts = {"file": self.file, **self.result.as_dict(), **self.errors(), "source": self.source, **paths}
        facts["output_size"] = self.output_size
        if self.local_lights is not None:
            facts["local_lights"] = self.local_lights.tolist()
            facts["light_map"] = self.light_map and str(self.light_map)
        return facts

    def as_row(self) -> dict[str, Any]:
        notes = {"output": self.output and str(self.output), "warnings": " ".join(self.result.warnings)}
        picture = {"exposure_gain": self.result.exposure_gain, "kelvin": self.result.kelvin}
        return {"file": self.file, **result_columns(self.result, self.truth), **notes, **picture}


@dataclass(frozen=True)
class Failed:
    file: str
    problem: str

    def as_dict(self) -> dict[str, Any]:
        return dict(vars(self))

    as_row = as_dict


def light_errors(result: Result, truth: Triple | None) -> dict[str, float]:
    """Return the degrees from the measured light before and after refinement, or nothing without one."""
    if truth is None:
        return {}
    before, after = angular_error([result.initial_illuminant, result.illuminant], truth).tolist()
    return {"initial_error": before, "error": after}


def result_columns(result: Result, truth: Triple | None) -> dict[str, Any]:
    """Return a result as the cells of a CSV row."""
    triples = {"": result.illuminant, "initial_": result.initial_illuminant, "gain_": result.gains}
    cells = {
        prefix + channel: value
        for prefix, triple in (triples | ({"true_": truth} if truth else {})).items()
        for channel, value in zip("rgb", triple, strict=True)
    }
    categories = result.as_dict()["categories"]
    found = {f"{name}_{key}": value for name, facts in categories.items() for key, value in facts.items()}
    return cells | light_errors(result, truth) | found


def drop_pictures(result: Result) -> Result:
    """Remove the preview and the segments from a result, and return it."""
    result.image = None
    for found in result.categories.values():
        found.segment = None
    return result


class Batch:
    """`run`, a frame at a time. Outputs are planned and checked at once, and written by iterating."""

    def __init__(
        self,
        inputs: Inputs,
        output: PathLike | None = None,
        *,
        full: bool = False,
        exposure_gain: float | None = None,
        image_type: str | None = None,
        taps: PathLike | None = None,
        local: bool = False,
        region: int | None = None,
        explained: int = 0,
        **options: Unpack[Options],
    ) -> None:
        paths, (reader, settings) = as_paths(inputs), split_options(options)
        self.items = expand(paths, **vars(reader))
        self.names = unique_names(self.items)
        self.guard = guard_inputs(paths, options)
        types = *OUTPUT_SUFFIXES, NV12
        self.outputs = (
            None if output is None else image_paths(output, self.names, image_type, self.guard, types)
        )
        self.guard.claim(*self.outputs or ())
        preview = self.outputs is not None or taps is not None
        self.pipeline = Pipeline.of(replace(settings, preview=preview, staged=taps is not None))
        self.full, self.explained = full, explained
        self.taps = None if taps is None else taps_folders(Path(taps), self.names)
        if local and full:
            raise IspError("both --local and --full. Keep one: regions are corrected in the viewfinder only.")
        if region is not None and not local:
            raise IspError("--region sizes the regions of --local. Add that, or leave it out.")
        self.exposure_gain = checked_gain(exposure_gain)
        if self.exposure_gain and local:
            raise IspError("both --exposure-gain and --local. Keep one.")
        if self.exposure_gain and not of_type(Exposure, self.pipeline.stages):
            raise IspError("--exposure-gain has no effect without the built-in stage exposure. Leave it out.")
        self.corrector = LocalCorrector(self.pipeline, region) if local else None
        beside = [path.with_suffix(f".lights{path.suffix}") for path in self.outputs or () if local]
        self.light_maps = free_paths(beside, self.guard)
        self.guard.claim(*self.light_maps)

    def __len__(self) -> int:
        return len(self.items)

    def __iter__(self) -> Iterator[Processed | Failed]:
        for number, item in enumerate(self.items):
            try:
                yield self._process(number, item)
            except StageError:
                raise
            except IspError as error:
                yield Failed(item.name, str(error))
            except MemoryError:
                yield Failed(item.name, f"{item.name}: {NO_MEMORY}")

    def _process(self, number: int, item: Item) -> Processed:
        frame, pipeline = item.read(), self.pipeline
        taps = None if self.taps is None else self.taps[number]
        if taps:
            result = process_with_taps(pipeline, frame, taps, self.guard, self.exposure_gain)
        else:
            result = pipeline.process(frame, self.exposure_gain)
        local = self.corrector.run(frame) if self.corrector else None
        output = self.outputs[number] if self.outputs else None
        size = self._write(frame, result, local, output, number) if output else None
        explanation = explain(pipeline, frame, result, item.light) if number < self.explained else None
        processed = Processed(
            item.name,
            drop_pictures(result),
            describe_frame(frame),
            item.light,
            output,
            taps,
            explanation,
            output_size=size,
        )
        if not local:
            return processed
        light_map, shown = output and self.light_maps[number], local if explanation else None
        return replace(processed, local_lights=local.lights, light_map=light_map, local=shown)

    def _write(
        self, frame: Frame, result: Result, local: LocalCorrection | None, output: Path, number: int
    ) -> Size:
        if local:
            with all_or_none():
                _write_picture(self.light_maps[number], local.light_map)
                return _write_picture(output, local.image)
        if self.full:
            bits = 16 if output.suffix.lower() in (".tif", ".tiff") else 8
            return _write_picture(
                output, self.pipeline.develop(frame, result.gains, bits, result.exposure_gain)
            )
        assert result.image is not None
        return _write_picture(output, to_aspect(result.image, frame.size))


def _write_picture(path: Path, picture: np.ndarray) -> Size:
    """Write a picture by its extension, and return the size that it has in the file."""
    if path.suffix.lower() != NV12:
        write_image(path, picture)
        return picture.shape[1], picture.shape[0]
    with blame(path):
        planes = to_nv12(picture)
    write_bare(path, planes.data.cast("B"))
    return planes.shape[1], len(planes) * 2 // 3


class RunOptions(Options, total=False):
    """The keywords of `run`."""

    full: bool
    exposure_gain: float | None
    image_type: str | None
    taps: PathLike | None
    local: bool
    region: int | None
    explained: int


def run(
    inputs: Inputs, output: PathLike | None = None, **options: Unpack[RunOptions]
) -> list[Processed | Failed]:
    """Process files, folders and datasets. A frame that fails does not stop the others.

    Parameters
    ----------
    output
        An image file or a folder; with None, no image is written.
    full
        Develop the full-size frame in place of the preview. A TIFF then has 16 bits.
    exposure_gain
        The digital gain of every picture, in place of a metered one.
    image_type
        "png", "jpg", "tiff" or "nv12", for the images in a folder.
    taps
        A folder for every stage's output.
    local, region
        Write the picture that is balanced region by region, and beside it the map of lights.
    explained
        How many of the first frames get the `Explanation` that a report shows.
    **options
        Also those of `isp.read`, and those of `Pipeline` but `probe`.
    """
    return list(Batch(inputs, output, **options))


def describe_frame(frame: Frame) -> dict[str, Any]:
    """Return a frame's size, format, sensor and levels, for JSON."""
    levels = {name: getattr(frame, name) for name in ("black", "black_source", "white", "white_source")}
    return {"size": frame.size, "format": frame.layout.name, "sensor": frame.sensor.name, **levels}
