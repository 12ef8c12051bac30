"""The report of a run of `hil_tests`."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from isp.io.files import PathLike
from isp.report.page import Section, write_page
from isp.report.tables import Table

FORMAT_VERSION = 1
VERDICTS = ("failed", "not run", "passed")


class Measurement(NamedTuple):
    name: str
    value: float
    limit: str = ""
    met: bool = True

    @property
    def shown(self) -> str:
        return f"{self.value:.0f}" if self.value >= 1000 else f"{self.value:.4g}"


class Check(NamedTuple):
    name: str
    verdict: str  # one of VERDICTS
    why: str = ""  # of any verdict but "passed"
    purpose: str = ""
    measurements: Sequence[Measurement] = ()
    kept: str = ""  # the recording of a failure's frames
    when: str = ""


def conclusion(checks: Sequence[Check]) -> str:
    """Return the rig's state with the counts. It is qualified only when every check has passed."""
    counts = Counter(check.verdict for check in checks)
    tally = ", ".join(f"{counts[verdict]} {verdict}" for verdict in VERDICTS)
    state = "NOT qualified" if counts["failed"] else "not yet qualified" if counts["not run"] else "qualified"
    return f"{state}: {tally}"


def write_report(
    path: PathLike, rig: Mapping[str, str], checks: Sequence[Check], problems: Sequence[str] = ()
) -> None:
    """Write the conclusion and every verdict, then each check that ran, the failures first."""
    failed, passed = ([check for check in checks if check.verdict == v] for v in ("failed", "passed"))
    rows = [(c.name, c.verdict.upper() if c in failed else c.verdict, _gist(c)) for c in checks]
    overview = Section(
        verdict=f"The rig is {conclusion(checks)}.",
        facts=rig,
        problems=[*problems, *(f"{check.name}: {check.why}" for check in failed)],
        tables=[Table("", ("check", "verdict", ""), rows, labels=3)],
    )
    write_page(path, "Rig checks", [overview, *map(_section, failed + passed)])


def _gist(check: Check) -> str:
    """Return why a check did not run, the measurement that failed it, or its last one that is not 0."""
    if check.verdict == "not run":
        return check.why
    judged = [each for each in check.measurements if each.limit and each.met == (check.verdict == "passed")]
    if not judged:
        return ""
    telling = next((each for each in judged[::-1] if each.value), judged[-1])
    return f"{telling.name}: {telling.shown} ({telling.limit})"


def _section(check: Check) -> Section:
    rows = [(each.name, each.shown, each.limit, "" if each.met else "not met") for each in check.measurements]
    facts = {"checks": check.purpose, "run": check.when, "kept frames": check.kept}
    return Section(
        heading=f"{check.name}: {check.verdict}",
        facts={name: fact for name, fact in facts.items() if fact},
        problems=[check.why] if check.why else [],
        tables=[Table("", ("measured", "value", "limit", ""), rows)] if rows else [],
    )
