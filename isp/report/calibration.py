"""The text and the report of `isp calibrate`: where it sampled, and the colours before and after."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import cv2
import numpy as np
from numpy.typing import ArrayLike

from isp.calibration.colorimetry import CHART_COLUMNS, CHART_ROWS, chart_srgb, from_lab
from isp.io.files import PathLike
from isp.io.spelling import listed
from isp.report.page import Picture, Section, new_figure, plot_style, write_page
from isp.report.tables import Table, number, percent, setting
from isp.sensor.description import show_levels
from isp.sensor.srgb import to_display
from isp.studies.calibration import Calibration, ChartShot
from isp.studies.calibration.module import ModuleCalibration

if TYPE_CHECKING:
    from isp.studies.variation.limits import Check

_SWATCH = 72  # pixels


def summary(calibration: Calibration | ModuleCalibration) -> list[Table | dict[str, str] | str]:
    """Return what the command prints."""
    if isinstance(calibration, ModuleCalibration):
        return [*_module_tables(calibration), _module_facts(calibration), _module_verdict(calibration)]
    return [*_tables(calibration), calibration_facts(calibration), verdict(calibration)]


def limits_summary(checks: Sequence["Check"]) -> list[Table | str]:
    """Return what the command prints of a unit that was held against pass limits."""
    return ["", _limits_table(checks), _limits_verdict(checks)] if checks else []


def _limits_table(checks: Sequence["Check"]) -> Table:
    rows = [[each.trait, *each.shown(), setting(each.passed)] for each in checks]
    return Table("Pass limits", ("trait", "this unit", "lowest", "highest", "passes"), rows)


def _limits_verdict(checks: Sequence["Check"]) -> str:
    failed = [check.trait for check in checks if not check.passed]
    return f"The unit fails its limits on {listed(failed)}." if failed else "The unit passes all its limits."


def verdict(calibration: Calibration) -> str:
    """Return a sentence on whether the fitted matrix beats the earlier one."""
    errors = calibration.delta_e()
    before, after = errors["before"]["mean"], errors["left_out"]["mean"]
    subject, it = ("matrices are", "they") if calibration.sensor.tuning else ("matrix is", "it")
    return (
        f"The fitted {subject} {'better' if after < before else 'no better'}: "
        f"a mean ΔE2000 of {after:.2f} on patches that {it} never saw, "
        f"against {before:.2f} with {_earlier(calibration)}."
    )


def _earlier(calibration: Calibration) -> str:
    if calibration.base.ccm:
        return "the base's matrices"
    return "the matrix that the shots came with" if calibration.shots[0].sensor.ccm else "no matrix"


def calibration_facts(calibration: Calibration) -> dict[str, str]:
    """Return the fitted levels, matrix and white point as text."""
    sensor = calibration.sensor
    assert sensor.black_level and sensor.white_level and sensor.ccm
    facts = {
        "levels": f"black {show_levels(sensor.black_level)}, white {show_levels(sensor.white_level)}",
        "ccm": _matrix_text(sensor.ccm),
        "d65_white": " ".join(number(channel, 4) for channel in sensor.d65_white or ()) or "not written",
    }
    if sensor.tuning:
        facts["curve of greys"] = "{:.0f} to {:.0f} K".format(*sensor.tuning.curve[[0, -1], 0])
    if calibration.flat and sensor.shading and len(sensor.shading.temperatures) > 1:
        facts["shading tables"] = ", ".join(f"{kelvin:.0f}" for kelvin in sensor.shading.temperatures) + " K"
    return facts | _frame_facts(calibration)


def _matrix_text(ccm: ArrayLike) -> str:
    return "; ".join(" ".join(number(entry, 3) for entry in row) for row in np.reshape(ccm, (3, 3)))


def _frame_facts(calibration: Calibration | ModuleCalibration) -> dict[str, str]:
    """Return what the dark and flat frames showed."""
    facts = {}
    if calibration.dark_noise is not None:
        facts["dark noise"] = f"{calibration.dark_noise:.2f} codes"
    if defects := calibration.sensor.defects:
        facts["defects"] = f"samples {len(defects.samples):,}, columns {len(defects.columns)}"
    if calibration.flat:
        facts["corner loss"] = "R {}, G {}, B {}".format(*map(percent, calibration.flat.corner_loss()))
    return facts


def error_table(calibration: Calibration) -> Table:
    """Return each shot's white point and colour errors."""
    rows = [
        [
            shot.file,
            shot.lamp.name if shot.lamp else "-",
            *(number(channel, 4) for channel in shot.white[::2]),
            *(f"{errors['mean']:.2f} ({errors['max']:.1f})" for errors in calibration.delta_e(i).values()),
        ]
        for i, shot in enumerate(calibration.shots)
    ]
    note = "Balanced on the grey patches. Left out: each patch by a fit that never saw it."
    columns = ("shot", "light", "R/G", "B/G", "before", "after", "left out")
    return Table("ΔE2000: mean (largest)", columns, rows, 2, note)


def _tables(calibration: Calibration) -> list[Table]:
    if not (tuning := calibration.sensor.tuning):
        return [error_table(calibration)]
    rows = [[f"{row[0]:.0f}", _matrix_text(row[1:])] for row in tuning.matrices]
    return [error_table(calibration), Table("Matrices", ("kelvin", "by rows"), rows, 2)]


def _module_verdict(module: ModuleCalibration) -> str:
    red, blue = (percent(ratio - 1, "+") for ratio in module.record.ratios[::2])
    return f"Under {module.lamp.name}, R/G differs from the golden unit's by {red}, and B/G by {blue}."


def _module_facts(module: ModuleCalibration) -> dict[str, str]:
    record = module.record
    whites = {"R/G, B/G": record.white, "of the golden unit": record.golden_white}
    table = "a table of {1}x{0}".format(*record.shading.grid) if record.shading else "no table"
    facts = {name: " ".join(number(ratio, 4) for ratio in white) for name, white in whites.items()}
    return facts | {"record": f"{record.stored_bytes} bytes, with {table}"} | _frame_facts(module)


def _module_tables(module: ModuleCalibration) -> list[Table]:
    rows = [
        [shot.file, shot.lamp.name if shot.lamp else "-", number(error)]
        for shot, error in zip(module.shots, module.delta_e(), strict=True)
    ]
    return [Table("With the golden matrices", ("shot", "light", "mean ΔE2000"), rows, 2)] if rows else []


@plot_style()
def _curve_picture(calibration: Calibration) -> Picture:
    assert calibration.sensor.tuning
    figure, (kelvins, red, blue) = new_figure(6, 4), calibration.sensor.tuning.curve.T
    axes = figure.subplots()
    axes.plot(red, blue, color="0.5")
    for end in (0, -1):
        axes.annotate(
            f"{kelvins[end]:.0f} K", (red[end], blue[end]), (5, 3), textcoords="offset points", color="0.4"
        )
    for name, (r, _, b) in {shot.lamp.name: shot.white for shot in calibration.shots if shot.lamp}.items():
        axes.plot(r, b, "o", color="C0")
        axes.annotate(name, (r, b), (6, 4), textcoords="offset points")
    axes.set(xlabel="R/G", ylabel="B/G")
    axes.margins(0.1)
    return Picture.of_figure(
        figure, "The curve of greys, and the white under each light. A lamp may lie beside it."
    )


def write_report(
    path: PathLike, calibration: Calibration | ModuleCalibration, checks: Sequence["Check"] = ()
) -> None:
    """Write any checks of pass limits, the fit, and each shot's samples and colours before and after."""
    held = [Section(tables=[_limits_table(checks)], verdict=_limits_verdict(checks))] if checks else []
    if isinstance(calibration, ModuleCalibration):
        facts, tables = _module_facts(calibration), _module_tables(calibration)
        first = Section("", facts, calibration.warnings(), tables, verdict=_module_verdict(calibration))
        shots = (Section(shot.file, pictures=[_sampled_picture(shot)]) for shot in calibration.shots)
        write_page(path, "White-point record", [*held, first, *shots])
        return
    before, after = (
        calibration.lab(calibration.earlier_matrices),
        calibration.lab(calibration.matrices.fitted),
    )
    facts, tables = calibration_facts(calibration), _tables(calibration)
    curve = [_curve_picture(calibration)] if calibration.sensor.tuning else []
    sections = [Section("", facts, calibration.warnings(), tables, curve, verdict(calibration))]
    for i, shot in enumerate(calibration.shots):
        swatches = _swatches([from_lab(before[i]), chart_srgb(calibration.chart), from_lab(after[i])])
        pictures = [
            _sampled_picture(shot),
            Picture.of_image(swatches, "Each patch from left to right: before, as published, after."),
        ]
        sections.append(Section(shot.file, pictures=pictures))
    write_page(path, "Calibration", [*held, *sections])


def _sampled_picture(shot: ChartShot) -> Picture:
    return Picture.of_image(_sampled(shot), "Where it sampled; a red outline marks a clipped patch.", 600)


def sampled_pictures(calibration: Calibration | ModuleCalibration) -> np.ndarray:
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
