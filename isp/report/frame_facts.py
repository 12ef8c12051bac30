"""One processed frame in words, for the terminal and for reports."""

from collections.abc import Sequence

from isp.result import CategoryResult
from isp.sensor.description import show_levels
from isp.studies.batch import Processed


def frame_facts(processed: Processed) -> dict[str, str]:
    result, source = processed.result, processed.source
    facts = {
        "frame": "{}x{} {format}, sensor {sensor}".format(*source["size"], **source),
        "levels": ", ".join(
            f"{level} {show_levels(source[level])} ({source[f'{level}_source']})"
            for level in ("black", "white")
        ),
        "light": triple(result.illuminant),
        "gains": triple(result.gains),
        "recognised": "; ".join(f"{name} {verdict(found)}" for name, found in result.categories.items()),
    }
    if result.illuminant != result.initial_illuminant:
        facts["light"] += f" (refined from {triple(result.initial_illuminant)})"
    if errors := processed.errors():
        facts["error"] = "{initial_error:.2f}° before the refinement, {error:.2f}° after".format(**errors)
    paths = {"taps": processed.taps, "output": processed.output, "light map": processed.light_map}
    return facts | {name: str(path) for name, path in paths.items() if path}


def triple(values: Sequence[float]) -> str:
    return " ".join(f"{value:.4f}" for value in values)


def verdict(found: CategoryResult) -> str:
    if not found.detected:
        return f"no (score {found.score:+.2f})"
    segment = f", {found.coverage:.0%} of the frame" if found.coverage else ""
    return f"yes (score {found.score:+.2f}{segment}, {'refined' if found.refined else 'not refined'})"
