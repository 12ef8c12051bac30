"""Give photographs model-labelled masks of foliage: python scripts/label-foliage.py MASKED UNMASKED OUTPUT

A linear probe on DINOv2's patch features learns the masks of MASKED's train rows, and paints a mask for every
row of UNMASKED. OUTPUT becomes a dataset that reads those photographs in place. It says nothing of sky, since
on unfamiliar photographs the probe takes water and blank backgrounds for that.

It needs torch, transformers, scikit-learn and OpenCV, and downloads facebook/dinov2-small (Apache-2.0).
"""

import csv
import json
import sys
from pathlib import Path

import cv2
import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from transformers import AutoModel

SIDE, PATCHES = 224, 16
MEAN, DEVIATION = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
TEACHERS, FOLIAGE = 500, 2


def rows_of(folder):
    with open(folder / "frames.csv", newline="") as index:
        return list(csv.DictReader(index))


def patch_features(network, photograph):
    rgb = cv2.resize(photograph, (SIDE, SIDE), interpolation=cv2.INTER_AREA)[..., ::-1] / 255
    batch = torch.tensor((rgb - MEAN) / DEVIATION, dtype=torch.float32).permute(2, 0, 1)[None]
    with torch.no_grad():
        return network(batch).last_hidden_state[0, 1:].numpy()


def fit_probe(network, folder):
    rows = [row for row in rows_of(folder) if row["split"] == "train"]
    features, labels = [], []
    for i in np.random.default_rng(0).permutation(len(rows))[:TEACHERS]:
        features.append(patch_features(network, cv2.imread(str(folder / rows[i]["file"]))))
        mask = cv2.imread(str(folder / rows[i]["mask"]), cv2.IMREAD_GRAYSCALE)
        labels.append(cv2.resize(mask, (PATCHES, PATCHES), interpolation=cv2.INTER_NEAREST_EXACT).ravel())
    return LogisticRegression(C=0.002, max_iter=100).fit(np.vstack(features), np.concatenate(labels))


def is_plant_coloured(photograph):
    """The probe also marks petals, wings and white backgrounds, which this leaves out."""
    blue, green, red = cv2.split(cv2.blur(photograph, (5, 5)).astype(np.float32))
    return (green > 1.05 * blue + 2) & (green > 0.9 * red)


def main(masked, unmasked, output):
    (output / "masks").mkdir(parents=True)
    network = AutoModel.from_pretrained("facebook/dinov2-small").eval()
    probe, rows = fit_probe(network, masked), rows_of(unmasked)
    for i, row in enumerate(rows):
        row |= {"file": str((unmasked / row["file"]).resolve()), "mask": f"masks/{i:05}.png"}
        photograph = cv2.imread(row["file"])
        odds = probe.predict_proba(patch_features(network, photograph)).reshape(PATCHES, PATCHES, -1)
        found = probe.classes_[cv2.resize(odds, photograph.shape[1::-1]).argmax(axis=-1)] == FOLIAGE
        cv2.imwrite(str(output / row["mask"]), np.uint8(FOLIAGE) * (found & is_plant_coloured(photograph)))
    (output / "categories.json").write_text(json.dumps({FOLIAGE: "foliage"}))
    with open(output / "frames.csv", "w", newline="") as index:
        writer = csv.DictWriter(index, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
