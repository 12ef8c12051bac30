"""The report of `isp label`: each light, and what was measured and blanked."""

from collections.abc import Sequence

from isp.io.files import PathLike
from isp.report.page import Picture, Section, write_page
from isp.report.tables import Table, number
from isp.studies.batch import Failed
from isp.studies.labelling import Labelled


def write_report(path: PathLike, outcomes: Sequence[Labelled | Failed]) -> None:
    """Write each shot's light, and pictures of what was measured and blanked."""
    labelled = [outcome for outcome in outcomes if isinstance(outcome, Labelled)]
    problems = [outcome.problem for outcome in outcomes if isinstance(outcome, Failed)]
    rows = [[each.file, *(number(channel, 4) for channel in each.light[::2])] for each in labelled]
    pictures = [
        Picture.of_image(each.picture, each.file, 340) for each in labelled if each.picture is not None
    ]
    verdict = f"{len(labelled)} of {len(outcomes)} shots are labelled."
    if pictures:
        verdict += " Check below that the black box hides all of the card; if not, give a larger --blank."
    sections = [
        Section(problems=problems, tables=[Table("Lights", ("shot", "R/G", "B/G"), rows)], verdict=verdict),
        Section(
            "Under the measured light: black is blanked, and the box inside it was measured",
            pictures=pictures,
        ),
    ]
    write_page(path, "Grey-card labels", sections if pictures else sections[:1])
