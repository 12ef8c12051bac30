"""A model's contents and validation as tables."""

from collections.abc import Iterator

from isp.model import Model
from isp.report.tables import Table, number, percent

_VALIDATIONS = {
    "cross_validation": "Cross-validation",
    "leave_one_sensor_out": "Each sensor left out in turn",
}
_RATES = ("true_positive_rate", "false_positive_rate", "true_positives_at_5")


def card_tables(model: Model) -> Iterator[Table]:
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
    for key, title in _VALIDATIONS.items():
        if key in model.card:
            yield Table(
                f"{title}, on the training frames",
                [
                    "category",
                    "sensor",
                    "positives",
                    "negatives",
                    "true pos.",
                    "false pos.",
                    "true pos. at 5%",
                ],
                [
                    [
                        name,
                        sensor,
                        str(found["positives"]),
                        str(found["negatives"]),
                        *(percent(found[r]) for r in _RATES),
                    ]
                    for name, sensors in model.card[key].items()
                    for sensor, found in sensors.items()
                ],
                labels=2,
            )
