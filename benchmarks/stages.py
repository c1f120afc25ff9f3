"""What each stage of the estimator adds, on simulated scenes with one screen, made of held-out images.

usage: python benchmarks/stages.py [--scenes N] [--finder NAME]
"""

from collections import defaultdict
from contextlib import suppress
from itertools import islice

import numpy as np
import torch
from common import create_parser, generate_photographed_scenes, print_header, print_row

from scunwarp import HomographyEstimator
from scunwarp.errors import GeometryError
from scunwarp.estimation.detection import POLISH_REACH
from scunwarp.estimation.polish import polish
from scunwarp.estimation.proposals import ProposalGenerator, group_quadrilaterals, jitter_quadrilaterals
from scunwarp.estimation.search import HomographySearch
from scunwarp.geometry import compute_area, compute_overlap, get_image_corners, order_corners
from scunwarp.nn.finder import Finder
from scunwarp.weights import load_network

RANDOM_START_COUNT, RANDOM_STEP_COUNT = 16, 6


def descend_from(search, start, steps, alpha):
    return min(search.descend(start, steps, alpha), key=lambda candidate: candidate.error).corners


def run_random_stages(photo, finder, alpha, rng):
    scales = rng.uniform(0.25, 1, (RANDOM_START_COUNT, 1, 2))
    boxes = scales * (get_image_corners((1, 1)) + 0.5) + (1 - scales) * rng.random(scales.shape)
    starts = (boxes + scales * rng.normal(0, 0.04, boxes.shape)) * photo.shape[1::-1]
    search = HomographySearch(photo, starts, finder)
    best = search.select_best(starts).corners
    yield f"the paper's form: best of {RANDOM_START_COUNT} random starts", best
    yield f"then {RANDOM_STEP_COUNT} steps of descent", descend_from(search, best, RANDOM_STEP_COUNT, alpha)


def run_learned_stages(photo, finder, options, rng):
    """Yield each stage's name and the corners that it would return."""
    proposer, whole = ProposalGenerator(photo, finder), get_image_corners(photo.shape[1::-1])
    contours = proposer.propose_geometric() or [whole]
    yield "the largest contour", max(contours, key=compute_area)
    group = group_quadrilaterals(proposer.propose_learned() + contours)[0]
    yield "the proposer's first start", group[0]
    starts = jitter_quadrilaterals(group, options.starts, rng)
    search = HomographySearch(photo, starts, finder)
    best = search.select_best(starts)
    yield "then E's choice among the starts there", best.corners
    yield "then the descent alone", descend_from(search, best.corners, options.steps, options.alpha)
    yield "or E's predicted offsets alone", best.predicted_corners
    refined = search.refine(best, options.steps, options.alpha)
    yield "or the offsets, then the descent", refined.corners
    corners = refined.predicted_corners
    yield "then E's offsets once more", corners
    with suppress(GeometryError):
        corners = polish(photo, order_corners(corners), POLISH_REACH).corners
    yield "then the polish", corners


if __name__ == "__main__":
    parser = create_parser(__doc__)
    parser.add_argument("--scenes", type=int, default=200)
    parser.add_argument("--finder", default="default")
    parser.add_argument("--no-random", action="store_true", help="skip the paper's random starts, which are slow")
    args = parser.parse_args()
    rng, results = np.random.default_rng(1), defaultdict(list)
    finder, options = load_network(Finder, args.finder), HomographyEstimator()
    scenes = generate_photographed_scenes(args.corpus, seed=1)
    with torch.no_grad():
        for scene in islice((s for s in scenes if len(s.screens) == 1 and not s.marginal_screens), args.scenes):
            stages = [] if args.no_random else list(run_random_stages(scene.photo, finder, options.alpha, rng))
            for name, corners in stages + list(run_learned_stages(scene.photo, finder, options, rng)):
                error = np.linalg.norm(corners - scene.screens[0], axis=1).mean()
                results[name].append((error, compute_overlap(corners, scene.screens[0])[0]))
    print_header("stage", "median corner error, px", "within 2 px", "mean IoU")
    for name, scores in results.items():
        errors, ious = np.transpose(scores)
        print_row(name, np.median(errors), f"{np.mean(errors < 2):.0%}", f"{ious.mean():.3f}")
