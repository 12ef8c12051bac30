"""A viewfinder to a score for each category."""

from isp.fixed.backend import Backend
from isp.model import Model
from isp.precision import Precision
from isp.recognition.corrections import Corrections
from isp.recognition.svm import Svm
from isp.recognition.words import BagOfWords
from isp.result import Recognition
from isp.stages.colour import Colour
from isp.stages.viewfinder import Viewfinder


class Recogniser:
    def __init__(self, model: Model, precision: Precision, backend: Backend, colour: Colour) -> None:
        self.corrections = Corrections([feature.descriptor for feature in model.features], precision, colour)
        self.bags = [BagOfWords(feature, precision, backend) for feature in model.features]
        self.svm = Svm(model, [bag.patch_count for bag in self.bags], precision, backend)
        self.names, self.unit_score = [category.name for category in model.categories], precision.one("score")
        self.keeps_words = any(category.votes is not None for category in model.categories)

    def run(self, view: Viewfinder) -> Recognition:
        """Recognition sees its features' own corrections, whichever estimator gives the light."""
        if not view.measurable:
            return Recognition(dict.fromkeys(self.names, 0.0), frozenset())
        images = zip(self.bags, self.corrections.run(view), strict=True)
        codes = self.svm.run(view, [bag.run(view, image) for bag, image in images])
        scores = {name: code / self.unit_score for name, code in zip(self.names, codes.tolist(), strict=True)}
        detected, bag = frozenset(name for name, score in scores.items() if score > 0), self.bags[-1]
        if not self.keeps_words:
            return Recognition(scores, detected)
        return Recognition(
            scores, detected, bag.latest.chosen.copy(), (*view.valid.shape, len(bag.histogram))
        )
