"""A viewfinder to a score for each category."""

from isp.kernels.backend import Backend
from isp.model import Model
from isp.precision import Precision
from isp.recognition.svm import Svm
from isp.recognition.words import BagOfWords
from isp.result import Recognition
from isp.stages.colour import Colour
from isp.stages.viewfinder import Viewfinder


class Recogniser:
    def __init__(self, model: Model, precision: Precision, backend: Backend, colour: Colour) -> None:
        self.colour = colour
        self.bags = [BagOfWords(feature, precision, backend) for feature in model.features]
        self.svm = Svm(model, [bag.patch_count for bag in self.bags], precision, backend)
        self.names, self.unit_score = [category.name for category in model.categories], precision.one("score")
        self.keeps_words = any(category.votes is not None for category in model.categories)

    def run(self, view: Viewfinder) -> Recognition:
        """Recognition sees the gray-world image, whichever estimator gives the light."""
        if not view.measurable:
            return Recognition(dict.fromkeys(self.names, 0.0), frozenset())
        view.record("normalise", self.colour.balanced, self.colour.normalise(view, view.grey_light))
        codes = self.svm.run(view, [bag.run(view, self.colour.balanced) for bag in self.bags])
        scores = {name: code / self.unit_score for name, code in zip(self.names, codes.tolist(), strict=True)}
        words = self.bags[-1].latest.chosen.copy() if self.keeps_words else None
        return Recognition(scores, frozenset(name for name, score in scores.items() if score > 0), words)
