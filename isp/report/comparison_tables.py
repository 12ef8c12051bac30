"""A comparison of features as tables."""

from collections.abc import Iterator

from isp.report.tables import Table, number
from isp.studies.comparison.results import Comparison, Scored


def comparison_tables(comparison: Comparison) -> Iterator[Table]:
    """Features are numbered in the first table, and the others' columns go by those numbers."""
    features = comparison.of_kind("feature")
    numbers = {scored.name: str(i) for i, scored in enumerate(features, 1)}
    combined = [scored for scored in comparison.leaders() if scored.kind != "feature"]

    def short(scored: Scored) -> str:
        return (
            scored.name
            if scored.kind in ("product", "mkl")
            else "×".join(map(numbers.__getitem__, scored.features))
        )

    chosen = comparison.chosen
    yield Table(
        "Mean average precision on {test} test images, with {words} words".format(**comparison.settings),
        ["", "kernel", "mean AP", "95% interval", "cross-validated", "ms"],
        [
            [
                short(scored) if scored.kind in ("feature", "pair") else "all",
                scored.name,
                number(scored.mean_ap, 3),
                "{:.3f} to {:.3f}".format(*scored.interval),
                number(scored.cross_validated, 3),
                number(scored.milliseconds, 1),
            ]
            for scored in features + combined
        ],
        labels=2,
        note=f"Cross-validation on train chooses {chosen.name}: mean AP {chosen.mean_ap:.3f} on test.",
    )
    yield Table(
        "Average precision by class",
        ["class", *map(short, features + combined)],
        [[label, *(number(s.ap[label], 3) for s in features + combined)] for label in comparison.classes],
    )
    if combined:
        mean_ap = {s.features[:1] + s.features[-1:]: s.mean_ap for s in comparison.of_kind("feature", "pair")}
        yield Table(
            "Products of two kernels; each alone on the diagonal",
            ["", "feature", *numbers.values()],
            [[i, a, *(number(mean_ap.get((a, b)), 3) for b in numbers)] for a, i in numbers.items()],
            labels=2,
        )
        weights = comparison.results["mkl"].weights or {}
        yield Table(
            "MKL's weights",
            ["class", *numbers.values()],
            [[label, *map(number, by_feature.values())] for label, by_feature in weights.items()],
        )
