"""The report of `isp run` and `isp demo`."""

from collections.abc import Sequence
from dataclasses import replace

from isp.io.files import PathLike
from isp.report.chromaticity import chromaticity_plane
from isp.report.frame_facts import frame_facts, triple
from isp.report.page import Picture, Section, write_page
from isp.report.tables import Table
from isp.studies.batch import Failed, Processed
from isp.studies.explanation import Explanation


def write_report(path: PathLike, outcomes: Sequence[Processed | Failed], notes: Sequence[str] = ()) -> None:
    """List every frame, and illustrate those that have an explanation."""
    done = [outcome for outcome in outcomes if isinstance(outcome, Processed)]
    problems = [outcome.problem for outcome in outcomes if isinstance(outcome, Failed)]
    sections = [
        Section(
            frame.file,
            frame_facts(frame),
            frame.result.warnings,
            pictures=[*_previews(shown), *_local(frame), *_segments(shown), chromaticity_plane(shown)],
        )
        for frame in done
        if (shown := frame.explanation)
    ]
    summary = Section(problems=problems, notes=notes)
    if len(outcomes) > 1:
        refined = sum(frame.result.illuminant != frame.result.initial_illuminant for frame in done)
        verdict = f"{len(done)} of {len(outcomes)} frames ran. Memory colours refined {refined}."
        summary = replace(summary, verdict=verdict)
        sections.append(Section("All frames", tables=[_listing(done, len(sections))]))
    write_page(path, "Viewfinder frames", [summary, *sections])


def _previews(explanation: Explanation) -> list[Picture]:
    images = {
        "Before: the initial light": explanation.before,
        "After the refinement": explanation.after,
        "The true light": explanation.truth,
    }
    return [Picture.of_image(image, caption) for caption, image in images.items() if image is not None]


def _local(frame: Processed) -> list[Picture]:
    if not frame.local:
        return []
    return [
        Picture.of_image(frame.local.image, "Each region under its own light"),
        Picture.of_image(frame.local.light_map, "Those lights; grey where they equal the global one"),
    ]


def _segments(explanation: Explanation) -> list[Picture]:
    return [Picture.of_image(found.image, f"Segment: {name}") for name, found in explanation.segments.items()]


def _listing(frames: Sequence[Processed], illustrated: int) -> Table:
    rows = [
        (
            frame.file,
            ", ".join(name for name, found in frame.result.categories.items() if found.detected),
            triple(frame.result.illuminant),
            triple(frame.result.gains),
        )
        for frame in frames
    ]
    title = f"{len(frames)} frames, {illustrated} of them shown above"
    return Table(title, ("file", "recognised", "light", "gains"), rows, labels=2)
