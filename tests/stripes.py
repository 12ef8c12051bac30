"""Small striped photographs, whose classes differ in direction and colour."""

import cv2
import numpy as np

# Stripes tell the first class from the others, and only colour tells those apart.
CLASSES = {"=<b>$across$": (0, (150, 150, 150)), "blue": (1, (150, 110, 110)), "red": (1, (110, 110, 150))}


def write_stripes(path, label, seed):
    (axis, bgr), rng = CLASSES[label], np.random.default_rng(seed)
    stripes = 1 + 0.3 * np.sin(np.indices((60, 80))[axis] + rng.uniform(0, 6)) + rng.normal(0, 0.02, (60, 80))
    path.parent.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(str(path), (stripes[..., None] * bgr).astype(np.uint8))
