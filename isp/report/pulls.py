"""Why the light moved, in the same words on the live page and in reports."""

from collections.abc import Sequence

from isp.report.tables import Table, number
from isp.studies.batch.pulls import Pull

CAPTION = (
    "Why the light moved: each region is tinted the way that it pulled the light, more deeply for a harder "
    "pull. A bluer light gives a warmer picture."
)
_FAINTEST = 0.05  # degrees


def pull_table(pulls: Sequence[Pull]) -> Table:
    """Return a row for each pull that can be seen."""
    rows = [
        (
            pull.source,
            pull.way,
            "" if pull.share is None else f"{pull.share:.0%}",
            f"{number(pull.degrees, 1)}°",
        )
        for pull in pulls
        if pull.degrees >= _FAINTEST
    ]
    return Table("What pulled the light", ("from", "towards", "of the frame", "by"), rows, labels=2)
