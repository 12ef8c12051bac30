"""The text and the report of `isp calibrate`: where it sampled, and the colours before and after."""

import cv2
import numpy as np

from isp.calibration.colorimetry import CHART_COLUMNS, CHART_ROWS, chart_srgb, from_lab
from isp.io.files import PathLike
from isp.report.page import Picture, Section, write_page
from isp.report.tables import Table, number, percent
from isp.sensor.description import show_levels
from isp.sensor.srgb import to_display
from isp.studies.calibration import Calibration, ChartShot

_SWATCH = 72  # pixels


def verdict(calibration: Calibration) -> str:
    """Return a sentence on whether the fitted matrix beats the earlier one."""
    errors = calibration.delta_e()
    before, after = errors["before"]["mean"], errors["left_out"]["mean"]
    answer = "The fitted matrix is better" if after < before else "The fitted matrix is no better"
    return (
        f"{answer}: a mean ΔE2000 of {after:.2f} on patches that it never saw, "
        f"against {before:.2f} with {_earlier(calibration)}."
    )


def _earlier(calibration: Calibration) -> str:
    return "the matrix that the shots came with" if calibration.shots[0].sensor.ccm else "no matrix"


def calibration_facts(calibration: Calibration) -> dict[str, str]:
    """Return the fitted levels, matrix and white point as text."""
    sensor = calibration.sensor
    assert sensor.black_level and sensor.white_level and sensor.ccm
    facts = {
        "levels": f"black {show_levels(sensor.black_level)}, white {show_levels(sensor.white_level)}",
        "ccm": "; ".join(" ".join(number(entry, 3) for entry in row) for row in sensor.ccm),
        "d65_white": " ".join(number(channel, 4) for channel in sensor.d65_white or ()) or "not written",
    }
    if calibration.dark_noise is not None:
        facts["dark noise"] = f"{calibration.dark_noise:.2f} codes"
    if defects := sensor.defects:
        facts["defects"] = f"samples {len(defects.samples):,}, columns {len(defects.columns)}"
    if calibration.flat:
        facts["corner loss"] = " ".join(map(percent, calibration.flat.corner_loss()))
    return facts


def error_table(calibration: Calibration) -> Table:
    """Return each shot's white point and colour errors."""
    rows = [
        [
            shot.file,
            shot.light.name if shot.light else "-",
            *(number(channel, 4) for channel in shot.white[::2]),
            *(f"{errors['mean']:.2f} ({errors['max']:.1f})" for errors in calibration.delta_e(i).values()),
        ]
        for i, shot in enumerate(calibration.shots)
    ]
    note = "Balanced on the grey patches. Left out: each patch by a fit that never saw it."
    columns = ("shot", "light", "R/G", "B/G", "before", "after", "left out")
    return Table("ΔE2000: mean (largest)", columns, rows, 2, note)


def write_report(path: PathLike, calibration: Calibration) -> None:
    """Write the fit, and for each shot its samples and its colours before and after."""
    assert calibration.sensor.ccm
    before, after = calibration.lab(calibration.earlier_matrices), calibration.lab(calibration.sensor.ccm)
    facts, tables = calibration_facts(calibration), [error_table(calibration)]
    sections = [Section("", facts, calibration.warnings(), tables, verdict=verdict(calibration))]
    for i, shot in enumerate(calibration.shots):
        swatches = _swatches([from_lab(before[i]), chart_srgb(calibration.chart), from_lab(after[i])])
        pictures = [
            Picture.of_image(_sampled(shot), "Where it sampled; a red outline marks a clipped patch.", 600),
            Picture.of_image(swatches, "Each patch from left to right: before, as published, after."),
        ]
        sections.append(Section(shot.file, pictures=pictures))
    write_page(path, "Calibration", sections)


def sampled_pictures(calibration: Calibration) -> np.ndarray:
    """Return one picture of all shots, one below another, with their samples outlined."""
    pictures = [_sampled(shot) for shot in calibration.shots]
    width = max(picture.shape[1] for picture in pictures)
    return np.vstack([np.pad(each, ((0, 0), (0, width - each.shape[1]), (0, 0))) for each in pictures])


def _sampled(shot: ChartShot) -> np.ndarray:
    """Return the shot with the outline of every sample, and patch 1 marked by a dot."""
    picture = shot.picture.copy()
    outlines = np.rint(shot.outlines).astype(np.int32, "C")
    for outline, usable in zip(outlines, shot.reading.usable, strict=True):
        cv2.polylines(picture, [outline], True, (0, 0, 0), 3, cv2.LINE_AA)
        cv2.polylines(picture, [outline], True, (255, 255, 255) if usable else (255, 0, 0), 1, cv2.LINE_AA)
    cv2.circle(
        picture, np.rint(outlines[0].mean(axis=0)).astype(int).tolist(), 3, (255, 255, 255), cv2.FILLED
    )
    return picture


def _swatches(stripes: list[np.ndarray]) -> np.ndarray:
    colours = to_display(np.stack(stripes, axis=1)).reshape(CHART_ROWS, -1, 3)
    picture = colours.repeat(_SWATCH, axis=0).repeat(_SWATCH // len(stripes), axis=1)
    gap = np.arange(CHART_COLUMNS * _SWATCH) % _SWATCH < 4
    picture[gap[: len(picture)]] = picture[:, gap] = 30
    return picture
