"""The report of a run of `hil_tests`."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from isp.files import PathLike
from isp.report.page import Section, write_page
from isp.report.tables import Table

FORMAT_VERSION = 1
_VERDICTS = ("failed", "not run", "passed")


class Measurement(NamedTuple):
    name: str
    value: float
    limit: str = ""
    met: bool = True


class Check(NamedTuple):
    name: str
    purpose: str
    verdict: str  # one of _VERDICTS
    why: str  # of any verdict but "passed"
    measurements: Sequence[Measurement]
    kept: str  # the recording of a failure's frames


def tally(checks: Sequence[Check]) -> str:
    counts = Counter(check.verdict for check in checks)
    return ", ".join(f"{counts[verdict]} {verdict}" for verdict in _VERDICTS)


def write_report(
    path: PathLike, rig: Mapping[str, str], checks: Sequence[Check], problems: Sequence[str] = ()
) -> None:
    """The rig and every verdict, then each check that ran, the failures first."""
    rows = [(check.name, check.verdict, check.why if check.verdict == "not run" else "") for check in checks]
    overview = Section("", rig, problems, [Table(tally(checks), ("check", "verdict", ""), rows, labels=3)])
    ran = [check for verdict in ("failed", "passed") for check in checks if check.verdict == verdict]
    write_page(path, "Rig checks", [overview, *map(_section, ran)])


def _section(check: Check) -> Section:
    rows = [
        (
            each.name,
            f"{each.value:.{0 if each.value.is_integer() else 4}f}",
            each.limit,
            "" if each.met else "not met",
        )
        for each in check.measurements
    ]
    return Section(
        f"{check.name}: {check.verdict}",
        {"checks": check.purpose} | ({"kept frames": check.kept} if check.kept else {}),
        [check.why] if check.why else [],
        [Table("", ("measured", "value", "limit", ""), rows)] if rows else [],
    )
