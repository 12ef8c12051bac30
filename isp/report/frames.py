"""The text and the report of `isp run` and `isp demo`."""

from collections.abc import Sequence
from dataclasses import replace

from isp.io.files import PathLike
from isp.io.outputs import NV12
from isp.report.chromaticity import chromaticity_plane
from isp.report.page import Picture, Section, write_page
from isp.report.pulls import CAPTION, pull_table
from isp.report.tables import Table
from isp.result import CategoryResult
from isp.sensor.description import show_levels
from isp.studies.batch import Failed, Processed
from isp.studies.batch.explanation import Explanation


def frame_facts(processed: Processed) -> dict[str, str]:
    """Return a frame's levels, light, gains, detections and outputs as text."""
    result, source = processed.result, processed.source
    facts = {
        "frame": "{}x{} {format}, sensor {sensor}".format(*source["size"], **source),
        "levels": ", ".join(
            f"{level} {show_levels(source[level])} ({source[f'{level}_source']})"
            for level in ("black", "white")
        ),
        "light": triple(result.illuminant),
        **({"temperature": f"{result.kelvin} K"} if result.kelvin else {}),
        "gains": triple(result.gains),
        "exposure": f"digital gain {result.exposure_gain:.2f}",
        "recognised": "; ".join(f"{name} {verdict(found)}" for name, found in result.categories.items()),
    }
    if result.illuminant != result.initial_illuminant:
        facts["light"] += f" (refined from {triple(result.initial_illuminant)})"
    if errors := processed.errors():
        facts["error"] = "{initial_error:.2f}° before the refinement, {error:.2f}° after".format(**errors)
    paths = {"taps": processed.taps, "output": processed.output, "light map": processed.light_map}
    facts |= {name: str(path) for name, path in paths.items() if path}
    if processed.output and processed.output_size and processed.output.suffix.lower() == NV12:
        facts["output size"] = "{}x{}".format(*processed.output_size)  # the file has no header
    return facts


def triple(values: Sequence[float]) -> str:
    """Return R, G and B with four decimals."""
    return " ".join(f"{value:.4f}" for value in values)


def verdict(found: CategoryResult) -> str:
    """Return in words whether a category was detected and refined."""
    if not found.detected:
        return f"no (score {found.score:+.2f})"
    segment = f", {found.coverage:.0%} of the frame" if found.coverage else ""
    return f"yes (score {found.score:+.2f}{segment}, {'refined' if found.refined else 'not refined'})"


def write_report(path: PathLike, outcomes: Sequence[Processed | Failed], notes: Sequence[str] = ()) -> None:
    """List every frame, and illustrate those that have an explanation."""
    done = [outcome for outcome in outcomes if isinstance(outcome, Processed)]
    problems = [outcome.problem for outcome in outcomes if isinstance(outcome, Failed)]
    sections = [
        Section(
            frame.file,
            frame_facts(frame),
            frame.result.warnings,
            tables=[table for table in [pull_table(shown.pulls)] if table.rows],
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
        CAPTION: explanation.pull_map,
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
            ", ".join(name for name, found in frame.result.categories.items() if found.detected) or "nothing",
            triple(frame.result.illuminant),
            triple(frame.result.gains),
        )
        for frame in frames
    ]
    title = f"{len(frames)} frames, {illustrated} of them shown above"
    return Table(title, ("file", "recognised", "light: R G B", "gains: R G B"), rows, labels=2)
