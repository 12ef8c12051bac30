"""The tables of `isp train` and `isp train-awb`: what was learned, and how it validated."""

from collections.abc import Iterator, Mapping
from typing import Any

from isp.model import Model
from isp.report.tables import Table, number, percent

_VALIDATIONS = {
    "cross_validation": "Cross-validation",
    "leave_one_sensor_out": "Each sensor left out in turn",
}
_RATES = ("true_positive_rate", "false_positive_rate", "true_positives_at_5")


def card_tables(model: Model) -> Iterator[Table]:
    """Yield a model's features, memory colours and validation."""
    yield Table(
        "Features",
        ["descriptor", "dimensions", "words", "γ", "support vectors"],
        [
            [f.descriptor, *map(str, f.words.shape[::-1]), number(f.gamma), str(len(f.support))]
            for f in model.features
        ],
    )
    if model.kernel_weights is not None:
        weights = zip(model.features, model.kernel_weights.tolist(), strict=True)
        yield Table(
            "The sum of kernels", ["feature", "weight"], [[f.descriptor, number(t)] for f, t in weights]
        )
    yield Table(
        "Memory colours",
        ["category", "R/G", "B/G", "short deviation", "long deviation"],
        [
            [c.name, *map(number, [*c.colour.centre, *c.colour.deviations])]
            for c in model.categories
            if c.colour
        ],
    )
    if model.word_memory and "word_memory" in model.card:
        yield Table(
            "The words' step, on frames held out of training",
            ["estimator", "share of the way", "mean error before", "after"],
            [
                [key, *map(number, (model.word_memory.shares[key], errors["before"], errors["after"]))]
                for key, errors in model.card["word_memory"]["held_out"].items()
            ],
        )
    columns = "category", "sensor", "positives", "negatives", "true pos.", "false pos.", "true pos. at 5%"
    for key, title in _VALIDATIONS.items():
        if key in model.card:
            rows = [
                [
                    name,
                    sensor,
                    str(row["positives"]),
                    str(row["negatives"]),
                    *(percent(row[r]) for r in _RATES),
                ]
                for name, sensors in model.card[key].items()
                for sensor, row in sensors.items()
            ]
            yield Table(f"{title}, on the training frames", columns, rows, labels=2)


def weights_tables(card: Mapping[str, Any]) -> Iterator[Table]:
    """Yield the frames that the learned estimator was trained on, and its validation if it had one."""
    yield Table("Trained on", ("sensor", "frames"), [(name, str(n)) for name, n in card["frames"].items()])
    if scores := card.get("leave_one_sensor_out"):
        columns = ("sensor", "frames", "learned", "without d65_white", "gray-world")
        keys = ("learned", "without_daylight", "gray_world")
        rows = [
            [row["sensor"], str(row["frames"]), *(number(row[k]["mean"]) for k in keys)] for row in scores
        ]
        yield Table("Mean error in degrees, each sensor left out of training", columns, rows)
