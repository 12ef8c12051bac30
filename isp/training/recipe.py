"""The choices that make one model differ from another."""

from dataclasses import dataclass, replace

from isp.errors import IspError
from isp.model import MAX_WORDS
from isp.recognition.descriptors import descriptor_of

COMBINATIONS = ("product", "mkl")
_COLOUR_DIMENSIONS = 4


@dataclass(frozen=True)
class Recipe:
    descriptors: tuple[str, ...]  # each may end in `@correction`
    words: int  # of each descriptor but `colour`
    colour_words: int = 256
    grid_step: int = 10
    dimensions: int = 40  # after PCA
    support_vectors: int | None = None  # at most; None keeps all that the SVMs chose
    false_positive_rate: float | None = None  # moves the threshold until cross-validation meets it
    damped: bool = False  # bins are roots of counts
    augment: bool = False
    learned_step: bool = False
    word_memory: bool = False  # whether the colour words get memory colours
    seed: int = 0
    combine: str = "product"  # of the features' kernels; or "mkl", their sum under learned weights

    def __post_init__(self) -> None:
        if not self.descriptors or len(set(self.descriptors)) < len(self.descriptors):
            raise IspError(f"the descriptors are {list(self.descriptors)}. Give one or more, each once.")
        if not all(2 <= words <= MAX_WORDS for words in (self.words, self.colour_words)):
            raise IspError(f"{self.words} and {self.colour_words} words. Give 2 to {MAX_WORDS} of each.")
        if self.support_vectors is not None and self.support_vectors < 2:
            raise IspError(f"{self.support_vectors} support vectors. Give 2 or more.")
        if self.combine not in COMBINATIONS:
            raise IspError(f"no combination is called {self.combine!r}. Use {' or '.join(COMBINATIONS)}.")

    def words_of(self, descriptor: str) -> int:
        return self.colour_words if descriptor_of(descriptor) == "colour" else self.words

    def dimensions_of(self, descriptor: str) -> int:
        return _COLOUR_DIMENSIONS if descriptor_of(descriptor) == "colour" else self.dimensions


RECIPES = {
    "paper": Recipe(("sift",), 1000, support_vectors=1000),
    "default": Recipe(
        ("sift", "colour"),
        384,
        dimensions=24,
        support_vectors=1024,
        false_positive_rate=0.05,
        damped=True,
        augment=True,
        learned_step=True,
        word_memory=True,
    ),
}


def choose_recipe(name: str, **changes: object) -> Recipe:
    """Return a named recipe, with the changes that are not None."""
    if name not in RECIPES:
        raise IspError(f"no recipe is called {name!r}. Use {', '.join(RECIPES)}.")
    recipe = replace(RECIPES[name], **{key: value for key, value in changes.items() if value is not None})  # type: ignore[arg-type]
    # Cells vote by their colour word, and the pipeline keeps the words of the last feature.
    return replace(recipe, descriptors=tuple(sorted(recipe.descriptors, key=lambda name: name == "colour")))
