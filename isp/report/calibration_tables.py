"""A calibration as text."""

from isp.report.tables import Table, number, percent
from isp.sensor.description import show_levels
from isp.studies.calibration import Calibration


def verdict(calibration: Calibration) -> str:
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
    sensor = calibration.sensor
    assert sensor.black_level and sensor.white_level and sensor.ccm
    facts = {
        "levels": f"black {show_levels(sensor.black_level)}, white {show_levels(sensor.white_level)}",
        "ccm": "; ".join(" ".join(number(entry, 3) for entry in row) for row in sensor.ccm),
        "d65_white": " ".join(number(channel, 4) for channel in sensor.d65_white or ()) or "not written",
    }
    if calibration.dark_noise is not None:
        facts["dark noise"] = f"{calibration.dark_noise:.2f} codes"
    if calibration.flat:
        facts["corner loss"] = " ".join(map(percent, calibration.flat.corner_loss()))
    return facts


def error_table(calibration: Calibration) -> Table:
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
