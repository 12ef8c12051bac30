"""The report of a run of `hil_tests`."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from isp.io.files import PathLike
from isp.report.page import Section, write_page
from isp.report.tables import Table, plain

FORMAT_VERSION = 2
VERDICTS = ("failed", "not run", "passed")
_DECIDED = "NOT qualified", "not yet qualified", "qualified"
_REHEARSED = "rehearsal FAILED", "rehearsal is incomplete", "rehearsal passed"


class Measurement(NamedTuple):
    name: str
    value: float
    limit: str = ""
    met: bool = True
    is_share: bool = False  # of 1, and shown in percent

    @property
    def shown(self) -> str:
        return f"{plain(100 * self.value)}%" if self.is_share else plain(self.value)


class Check(NamedTuple):
    name: str
    verdict: str  # one of VERDICTS
    why: str = ""  # of any verdict but "passed"
    purpose: str = ""
    measurements: Sequence[Measurement] = ()
    kept: str = ""  # the recording of a failure's frames
    when: str = ""


class Outcome(NamedTuple):
    """What a run's checks amount to."""

    checks: Sequence[Check]
    is_rehearsal: bool = False  # the frames were the fake's
    waived: Collection[str] = ()  # checks that need not run. One that ran and failed still counts

    @property
    def excused(self) -> list[str]:
        """The waived checks that did not run."""
        return [c.name for c in self.checks if c.verdict == "not run" and c.name in self.waived]

    @property
    def is_complete(self) -> bool:
        """Whether every check has passed or is excused."""
        return sum(check.verdict == "passed" for check in self.checks) + len(self.excused) == len(self.checks)

    @property
    def is_qualified(self) -> bool:
        return self.is_complete and not self.is_rehearsal

    def conclusion(self) -> str:
        """Return the state with the counts. A rehearsal has words of its own."""
        counts = Counter(check.verdict for check in self.checks)
        tally = ", ".join(f"{counts[verdict]} {verdict}" for verdict in VERDICTS)
        failed, unfinished, complete = _REHEARSED if self.is_rehearsal else _DECIDED
        if self.excused:
            complete += f" without {', '.join(self.excused)}"
        return f"{failed if counts['failed'] else complete if self.is_complete else unfinished}: {tally}"


def write_report(
    path: PathLike, rig: Mapping[str, str], outcome: Outcome, problems: Sequence[str] = ()
) -> None:
    """Write the conclusion and every verdict, then each check that ran, the failures first."""
    checks, conclusion = outcome.checks, outcome.conclusion()
    failed, passed = ([check for check in checks if check.verdict == v] for v in ("failed", "passed"))
    rows = [(c.name, c.verdict.upper() if c in failed else c.verdict, _gist(c)) for c in checks]
    rehearsed = f"The {conclusion}. It ran on the fake camera, and says nothing about a real rig."
    overview = Section(
        verdict=rehearsed if outcome.is_rehearsal else f"The rig is {conclusion}.",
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
