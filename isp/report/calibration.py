"""The report of `isp calibrate`: where it sampled, and the colours before and after."""

import cv2
import numpy as np

from isp.calibration.colorimetry import CHART_COLUMNS, CHART_ROWS, chart_srgb, from_lab
from isp.io.files import PathLike
from isp.report.calibration_tables import calibration_facts, error_table, verdict
from isp.report.page import Picture, Section, write_page
from isp.sensor.srgb import to_display
from isp.studies.calibration import Calibration, ChartShot

_SWATCH = 72  # pixels


def write_report(path: PathLike, calibration: Calibration) -> None:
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
    """Where it sampled: the shots one below another."""
    pictures = [_sampled(shot) for shot in calibration.shots]
    width = max(picture.shape[1] for picture in pictures)
    return np.vstack([np.pad(each, ((0, 0), (0, width - each.shape[1]), (0, 0))) for each in pictures])


def _sampled(shot: ChartShot) -> np.ndarray:
    """The shot with the outline of every sample, and patch 1 marked by a dot."""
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
