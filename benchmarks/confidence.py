"""The estimator's accuracy and calibration on simulated scenes of held-out images, and its fitted coefficients.

usage: python benchmarks/confidence.py [--scenes N] [--seed N] [--finder NAME]
"""

from dataclasses import replace
from itertools import islice

import numpy as np
import torch
from common import create_parser, generate_photographed_scenes, print_header, print_row

from scunwarp import HomographyEstimator
from scunwarp.constants import HIGH_CONFIDENCE_THRESHOLD
from scunwarp.estimation.confidence import CONFIDENCE_COEFFICIENTS, extract_features
from scunwarp.estimation.detection import SearchOptions, detect_screens, suppress_overlapping_detections
from scunwarp.estimation.proposals import ProposalGenerator
from scunwarp.estimation.search import Candidate
from scunwarp.geometry import compute_overlap, get_image_corners
from scunwarp.nn.finder import Finder
from scunwarp.weights import load_network

CORRECT_IOU = 0.85
MATCH_IOU = 0.5
DISPLACED_INTERVAL = 10  # one right outline in this many is also fitted with a side displaced
CONFIDENCE_BINS = ((0, 0.3), (0.3, 0.5), (0.5, 0.8), (0.8, 0.95), (0.95, 1))


def fit_logistic_regression(features, labels, penalty=1.0):
    """Return the coefficients under an L2 `penalty`, by Newton's method."""
    coefficients = np.zeros(features.shape[1])
    for _ in range(25):
        probabilities = 1 / (1 + np.exp(-features @ coefficients))
        hessian = (features.T * probabilities * (1 - probabilities)) @ features + penalty * np.eye(len(coefficients))
        coefficients += np.linalg.solve(hessian, features.T @ (labels - probabilities) - penalty * coefficients)
    return coefficients


def compute_best_iou(quad, others):
    return max((compute_overlap(quad, other)[0] for other in others), default=0)


def drop_marginal_detections(scene, detections):
    """A detection of a screen that is half out of view, or barely visible, is neither right nor wrong."""
    return [d for d in detections if compute_best_iou(d.outline.corners, scene.marginal_screens) < MATCH_IOU]


def print_accuracy(results):
    ious, false_counts, confident = [], [], []
    for scene, detections in results:
        selected = drop_marginal_detections(scene, suppress_overlapping_detections(detections))
        quads = [detection.outline.corners for detection in selected]
        whole = get_image_corners(scene.photo.shape[1::-1])
        ious += [compute_best_iou(screen, quads or [whole]) for screen in scene.screens]
        best_ious = [compute_best_iou(quad, scene.screens) for quad in quads]
        false_counts.append(sum(iou < MATCH_IOU for iou in best_ious))
        pairs = zip(selected, best_ious, strict=True)
        confident += [iou >= CORRECT_IOU for d, iou in pairs if d.confidence >= HIGH_CONFIDENCE_THRESHOLD]
    print_header("screens", "mean IoU", "false screens per photo", "right when confident", "found confidently")
    fractions = f"{np.mean(confident):.1%}", f"{np.sum(confident) / len(ious):.1%}"
    print_row(len(ious), f"{np.mean(ious):.3f}", f"{np.mean(false_counts):.3f}", *fractions)


def label_detections(results):
    """Return each detection with its scene, and whether it is right."""
    return [
        (scene, d, compute_best_iou(d.outline.corners, scene.screens) >= CORRECT_IOU)
        for scene, detections in results
        for d in drop_marginal_detections(scene, detections)
    ]


@torch.no_grad()
def extract_displaced_features(scene, detection, finder, rng):
    """Move one side off the screen's edge, but keep E's outputs: in an unfamiliar room, E can be certain and wrong."""
    corners = np.roll(detection.outline.corners, shift := rng.integers(4), 0)
    corners[:2] += rng.choice([-1, 1]) * rng.uniform(0.15, 0.45, (2, 1)) * (corners[:2] - corners[[3, 2]])
    corners = np.roll(corners, -shift, 0)
    outline, candidate = replace(detection.outline, corners=corners), Candidate(corners, 0, 1, corners, np.ones(4))
    features = extract_features(scene.photo, outline, candidate, ProposalGenerator(scene.photo, finder))
    return features._replace(
        screen_logit=detection.features.screen_logit, side_uncertainty=detection.features.side_uncertainty
    )


def fit_coefficients(results, finder):
    labeled, rng = label_detections(results), np.random.default_rng(0)
    right = [(scene, detection) for scene, detection, is_right in labeled if is_right]
    rows = [(detection.features, is_right) for _, detection, is_right in labeled]
    rows += [(extract_displaced_features(*pair, finder, rng), False) for pair in right[::DISPLACED_INTERVAL]]
    return fit_logistic_regression(*map(np.array, zip(*rows, strict=True)))


def print_calibration(results):
    rows = [(detection.confidence, is_right) for _, detection, is_right in label_detections(results)]
    confidences, labels = map(np.array, zip(*rows, strict=True))
    print_header("confidence", "outlines", "right")
    for low, high in CONFIDENCE_BINS:
        in_bin = (confidences > low) & (confidences <= high)
        print_row(f"{low} to {high}", in_bin.sum(), f"{labels[in_bin].mean():.0%}" if in_bin.any() else "")


def print_coefficients(fitted):
    print_header("feature", "coefficient in use", "fitted here")
    for cells in zip(CONFIDENCE_COEFFICIENTS._fields, CONFIDENCE_COEFFICIENTS, fitted, strict=True):
        print_row(*cells)


if __name__ == "__main__":
    parser = create_parser(__doc__)
    parser.add_argument("--scenes", type=int, default=300)
    parser.add_argument("--seed", type=int, default=3)
    parser.add_argument("--finder", default="default")
    args = parser.parse_args()
    finder, defaults = load_network(Finder, args.finder), HomographyEstimator()
    options = SearchOptions(defaults.starts, defaults.steps, defaults.alpha, defaults.seed)
    scenes = islice(generate_photographed_scenes(args.corpus, args.seed), args.scenes)
    results = [(scene, detect_screens(scene.photo, finder, options).detections) for scene in scenes]
    print_accuracy(results)
    print_calibration(results)
    print_coefficients(fit_coefficients(results, finder))
