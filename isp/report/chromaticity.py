"""The chromaticity plane: a frame's pixels, each category's two ellipses, and the step taken."""

import numpy as np

from isp.model import MemoryColour
from isp.report.page import Picture, new_figure, plot_style
from isp.studies.batch.explanation import Explanation

_KNOWN_COLOURS = {"sky": "#1565c0", "foliage": "#2e7d32"}


def plane_caption(has_ellipses: bool, has_steps: bool) -> str:
    """Return the caption of a plane, which speaks only of the marks that are in it."""
    sentences = {
        "Pixels under the initial light.": True,
        "Solid: the memory colour. Dashed: the wider ellipse that segments.": has_ellipses,
        "A segment's median moves from the ring to the dot.": has_steps,
    }
    return " ".join(sentence for sentence, applies in sentences.items() if applies)


def category_colour(name: str, place: int) -> str:
    """Return the colour, as "#rrggbb", of a model's `place`-th category."""
    from matplotlib.colors import to_hex

    return _KNOWN_COLOURS.get(name) or to_hex(f"C{place + 1}")


def outline(colour: MemoryColour, radius: float) -> np.ndarray:
    """Return (points, 2) on the ellipse that lies `radius` deviations from the centre."""
    angles = np.linspace(0, 2 * np.pi, 120)
    circle = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    return colour.centre + (circle * colour.deviations * radius) @ colour.axes


@plot_style()
def chromaticity_plane(explanation: Explanation) -> Picture:
    """Plot a frame's pixels, the memory colours and the refinement's step."""
    figure = new_figure(5.4, 4.8)
    axes = figure.subplots()
    opacity = np.full(len(explanation.colours), 0.12)
    for segment in explanation.segments.values():
        opacity[segment.sampled] = 0.5
    colours = np.column_stack([explanation.colours / 255, opacity])
    red, blue = explanation.chromaticities.T
    axes.scatter(red, blue, s=4, c=colours, linewidths=0)
    axes.plot(1, 1, "k+", markersize=10, label="grey")
    reach = np.array([1.8, 1.8])
    for i, (name, memory) in enumerate(explanation.memory_colours.items()):
        colour, wider = category_colour(name, i), outline(memory, memory.segment_radius)
        axes.plot(*outline(memory, memory.memory_radius).T, color=colour, label=name)
        axes.plot(*wider.T, color=colour, linestyle="--", linewidth=1)
        reach = np.maximum(reach, wider.max(axis=0) * 1.05)
    for step in (segment.step for segment in explanation.segments.values()):
        axes.plot(*np.transpose(step), color="crimson")
        axes.plot(*step.before, "o", color="crimson", markerfacecolor="white")
        axes.plot(*step.after, "o", color="crimson", markersize=4)
    axes.set(xlim=(0, reach[0]), ylim=(0, reach[1]), xlabel="R/G in linear sRGB", ylabel="B/G")
    axes.legend(loc="upper right")
    caption = plane_caption(bool(explanation.memory_colours), bool(explanation.segments))
    faint = " Pixels outside the segments are faint." if explanation.segments else ""
    return Picture.of_figure(figure, caption + faint)
