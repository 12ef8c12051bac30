"""Chart shots to a sensor file or a Pi tuning file: what `isp calibrate` does."""

from dataclasses import replace
from typing import Any, Unpack

from isp.calibration.colorimetry import chart_srgb
from isp.errors import IspError
from isp.frame import depth_of
from isp.io.files import PathLike
from isp.options import Inputs, guard_inputs
from isp.parallel import Progress
from isp.sensor.description import UNKNOWN, Sensor, as_levels
from isp.sensor.module import D65
from isp.sensor.tuning_writer import BaseTuning
from isp.shading import Window
from isp.sources.camera.controls import name_with_model, usual_window
from isp.sources.inputs import as_paths
from isp.sources.reader import Reader, ReadOptions
from isp.studies.calibration.files import MAX_SHOTS, Files, Lights
from isp.studies.calibration.fit import fit_sensor
from isp.studies.calibration.measurements import ChartShot, Measurements
from isp.studies.calibration.result import Calibration

__all__ = ["Calibration", "ChartShot", "calibrate"]

_WHOLE_SENSOR = 0.95  # of each side


def calibrate(
    shots: Inputs,
    output: PathLike | None = None,
    *,
    light: Lights = None,
    corners: Any = None,
    dark: PathLike | None = None,
    flat: Inputs | None = None,
    chart: str = "classic",
    name: str = "calibrated",
    tuning: str | None = None,
    base: PathLike | None = None,
    progress: Progress | None = None,
    **options: Unpack[ReadOptions],
) -> Calibration:
    """Fit a sensor to raw shots of a ColorChecker, and write its file if `output` is given.

    Lights of several temperatures give a matrix for each, and a curve of greys.

    Parameters
    ----------
    shots
        Files, or a unit's folder. There `dark.*` and `flat.*` are those frames, `D65.*` is a chart under
        D65, and `flat-D65.*` a flat frame under it.
    light, corners
        One for all the shots, or a list with one for each. Without corners the chart is searched for.
    dark, flat
        A frame with the lens covered, for the black level; one of an even surface, or one for each light,
        for shading tables. Both give the list of defects.
    chart
        "classic", or "2014" for a chart made since November 2014.
    tuning, base
        "vc4" or "pisp", and a tuning file for it, by default `sensor`. `output` is then that file with the
        measured algorithms replaced.
    **options
        The options of `isp.read`.
    """
    shots = as_paths(shots)
    chart_srgb(chart)
    named = [path for paths in (dark, flat, base) for path in as_paths(paths or ())]
    guard_inputs([*shots, *named], {**options, "light": light}).claim(output)
    original = _base_tuning(tuning, base, options.get("sensor"))
    files = Files.sort(shots, dark, flat, Reader.of(**options))
    if not files.charts:
        if files.in_folder:
            raise IspError(f"{shots[0]}: it has only dark and flat frames. Add a shot of the chart.")
        raise IspError(f"0 shots. Give 1 to {MAX_SHOTS}.")
    lens = original.sensor if original else UNKNOWN
    given = files.reader.sensor
    if not files.flats:
        name = name_with_model(name, given if given.shading else lens)
    elif given.shading and not original:
        # Only a Pi's table tells a file's flips, so a sensor file's new table must lie as its frames do.
        files = replace(files, reader=replace(files.reader, sensor=replace(given, shading=None)))
    measured = Measurements.of(files, light, corners, lens, progress)
    sensor, matrices = fit_sensor(name, measured.shots, chart)
    # A DNG's own gain map belongs to its shot, and in a sensor file it would override that of others.
    shading = measured.shading or files.reader.sensor.shading or lens.shading
    whites = measured.whites()
    if whites.keys() <= {D65}:  # `d65_white` says it all
        whites = {}
    sensor = replace(sensor, shading=shading, defects=measured.defects, measured_whites=tuple(whites.items()))
    document = _tuning_file(original, sensor, measured) if original else None
    flat_field = measured.flats[0][1] if measured.flats else None
    calibration = Calibration(
        sensor, measured.shots, chart, measured.dark_noise, flat_field, matrices, document, lens
    )
    if output:
        calibration.save(output)
    return calibration


def _base_tuning(platform: str | None, base: PathLike | None, sensor: object) -> BaseTuning | None:
    if not platform:
        if base:
            raise IspError("--base has no effect alone. Add --tuning vc4 or --tuning pisp.")
        return None
    if not (path := base or (None if isinstance(sensor, Sensor) else sensor)):
        raise IspError(
            "--tuning changes an existing file, which has the algorithms that are not measured here. "
            f"Give it with --base, such as /usr/share/libcamera/ipa/rpi/{platform}/imx219.json."
        )
    return BaseTuning.load(as_paths(path)[0], platform)  # type: ignore[arg-type]


def _tuning_file(original: BaseTuning, sensor: Sensor, measured: Measurements) -> dict[str, Any]:
    if not sensor.tuning:
        raise IspError(
            "a tuning file needs a curve of greys. Shoot the chart under two or more temperatures, "
            "such as A and D65, and name those with --light."
        )
    for _, flat in measured.flats:
        window = usual_window(original.sensor, flat.frame_size) if flat.window == Window() else flat.window
        if min(window.width, window.height) < _WHOLE_SENSOR:
            raise IspError(
                "the flat frames of {}x{} are cropped, and a Pi's tables span the whole sensor. "
                "Shoot in a mode with the full field of view.".format(*flat.frame_size)
            )
    scale = 2 ** (16 - depth_of(sensor.white_level))
    black = measured.black and as_levels([level * scale for level in measured.black], "black_level")
    document = original.with_calibration(sensor, measured.shading, black)
    Sensor.from_dict(document)  # what cannot be read here is not written
    return document
