"""A built-in model cut short, for tests of an export in which its verdicts do not matter."""

from dataclasses import replace
from functools import cache

import isp


@cache
def short_model(name="default"):
    """Every table of the model is there. Its support vectors are most of a header, and 8 of them stay."""
    model = isp.Model.load(name)
    features = tuple(replace(each, support=each.support[:8]) for each in model.features)
    categories = tuple(replace(each, weights=each.weights[:8]) for each in model.categories)
    return replace(model, features=features, categories=categories)
