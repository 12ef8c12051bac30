"""Ways to hold frames out."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from isp.metrics import true_positives_at
from isp.training.categories import NEGATIVE, POSITIVE, UNSCORED
from isp.training.examples import Example

FOLDS = 5


def run_folds(examples: Sequence[Example]) -> np.ndarray:
    """A fold for each example. Neighbouring rows often show one place, so runs of them stay together.

    An altered copy is in the fold of its original.
    """
    rows = {row: i for i, row in enumerate(dict.fromkeys(example.row for example in examples))}
    run = min(max(len(rows) // 100, 1), 50)
    return np.array([rows[example.row] // run % FOLDS for example in examples])


def sensor_sets(examples: Sequence[Example]) -> np.ndarray:
    return np.array([example.row.sensor_name for example in examples])


def rates(scores: np.ndarray, labels: np.ndarray) -> dict[str, Any]:
    """Detection rates at a threshold of 0, and at 5% false positives; None where there are no such frames."""
    scored = labels != UNSCORED
    detected = {kind: scores[labels == kind] > 0 for kind in (POSITIVE, NEGATIVE)}
    at_five = true_positives_at(scores[scored], labels[scored] == POSITIVE, 0.05)
    return {
        "positives": len(detected[POSITIVE]),
        "negatives": len(detected[NEGATIVE]),
        "true_positive_rate": float(detected[POSITIVE].mean()) if len(detected[POSITIVE]) else None,
        "false_positive_rate": float(detected[NEGATIVE].mean()) if len(detected[NEGATIVE]) else None,
        "true_positives_at_5": None if np.isnan(at_five) else float(at_five),
    }
