"""The pipeline under test renders a ColorChecker in its published colours."""

from dataclasses import replace

import cv2
import numpy as np

from hil_tests.bench import Bench, least_gain, longest_unclipped
from isp.awb.lights import gains_for
from isp.calibration.chart_finder import read_chart
from isp.calibration.colorimetry import chart_errors, chart_light, patch_names, rendered_lab
from isp.calibration.linear import LinearImage
from isp.frame import Frame
from isp.metrics import angular_error
from isp.pipeline import Pipeline
from isp.sensor.srgb import linearise
from isp.settings import Settings, skip_names
from isp.sources.camera.fake_scenes import chart_corners
from isp.stages.user import stage_name

_LONGEST = 1280  # pixels of the image in which the chart is sought
_LOOK = frozenset({"exposure", "tone"})  # stages that change the chart's lightness on purpose


def test_colour(bench: Bench) -> None:
    """Balanced on its greys, the chart's picture has the published colours; and our light is the greys'."""
    bench.need("chart")
    setup, limits = bench.setup, bench.limits["colour"]
    if bench.is_live:
        # The white patch may be too small to count as a highlight.
        bench.settle(ExposureTime=longest_unclipped(bench) * 3 // 4, AnalogueGain=least_gain(bench))
        bench.kept.clear()
    frame, corners = next(bench.lit_frames(1)), setup.corners
    if corners is None and setup.is_fake:  # so that a rehearsal needs no OpenCV that can find a chart
        corners = chart_corners(frame.size, frame.window.width)
    image = LinearImage.of(frame, _LONGEST)
    reading = read_chart(image, corners)
    light, usable = chart_light(reading.patches), reading.usable
    picture = _plain_picture(frame, setup.settings, light)
    patches = np.array([_mean_inside(picture, outline / image.scale) for outline in reading.outlines])
    lab = rendered_lab(np.maximum(patches, 1e-6), (1, 1, 1), np.eye(3), setup.chart)
    errors = np.where(usable, chart_errors(lab, setup.chart), np.nan)
    bench.note("patches that are not clipped", usable.sum())
    advice = "Check --chart, glare and even light; then the matrix, which isp calibrate can fit anew."
    bench.at_most("mean ΔE2000", np.nanmean(errors), limits["mean_delta_e"], advice)
    advice = f"It is that of {patch_names()[np.nanargmax(errors)]}. {advice}"
    bench.at_most("largest ΔE2000", np.nanmax(errors), limits["max_delta_e"], advice)
    missed = angular_error(Pipeline.of(setup.settings).process(frame).illuminant, light)
    advice = "The estimator errs on this scene, or the chart's light is not that of its surroundings."
    bench.at_most("angle of our light from the greys', degrees", missed, limits["degrees"], advice)


def _plain_picture(frame: Frame, settings: Settings, light: tuple[float, float, float]) -> np.ndarray:
    """Return the full-size picture under `light` in linear sRGB, without digital gain or a tone curve."""
    stages = {name: stage for name, stage in settings.stages.items() if stage_name(name) not in _LOOK}
    pipeline = Pipeline.of(replace(settings, skip=skip_names(settings.skip) | _LOOK, stages=stages))
    with_srgb_curve = replace(frame, sensor=replace(frame.sensor, gamma=None))
    return linearise(pipeline.develop(with_srgb_curve, gains_for(light, pipeline.precision))) / 65535


def _mean_inside(picture: np.ndarray, outline: np.ndarray) -> np.ndarray:
    inside = np.zeros(picture.shape[:2], np.uint8)
    cv2.fillConvexPoly(inside, np.rint(outline).astype(np.int32), 1)
    return np.array(cv2.mean(picture, inside)[:3])
