"""Training samples from scenes: overviews for the proposer, and views of candidates for the error estimator E."""

from collections import deque
from collections.abc import Iterator
from itertools import islice
from random import Random
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import IterableDataset, get_worker_info

from scunwarp.geometry import Float64Array, get_image_corners
from scunwarp.nn.finder import GRID_SIZE, FinderConfig, get_cell_centers
from scunwarp.training.finder.canvas import UNIT_SQUARE
from scunwarp.training.finder.scenes import Scene, generate_scenes
from scunwarp.training.finder.textures import TextureGenerator

VIEWS_PER_OVERVIEW = 3  # not counting twins
_TWIN_SIGMA = 0.004  # of the candidate's side
_MIRRORED_ORDER = [1, 0, 3, 2]
_CELL_CENTERS = get_cell_centers(torch.device("cpu")).numpy()


class Batch(NamedTuple):
    """N overviews and M views. The last N views are twins of the first N: the same but for a sub-pixel offset."""

    overviews: Tensor  # N×H×W×4 uint8 from the dataset; N×4×H×W float after augmentation
    on_screen: Tensor  # N×cells: 1 on a screen, 0 on the background, -1 where either is acceptable
    corners: Tensor  # N×cells×4×2
    views: Tensor  # M, in the layout of `overviews`
    offsets: Tensor  # M×4×2, to the nearest screen; 1 where there is none


class BatchDataset(IterableDataset[Batch]):
    """Endless batches of `batch_size` overviews. Each scene is used for about two overviews and six views."""

    def __init__(self, textures: TextureGenerator, config: FinderConfig, seed: int, batch_size: int) -> None:
        self.textures, self.config, self.seed, self.batch_size = textures, config, seed, batch_size

    def __iter__(self) -> Iterator[Batch]:
        worker, r, count = get_worker_info(), self.textures.random, self.batch_size
        r.seed(f"{self.seed} {worker and worker.id}")
        scenes = generate_scenes(self.textures)
        recent = deque(islice(scenes, count), maxlen=400)
        while True:
            recent.extend(islice(scenes, (count + 1) // 2))
            overviews = [_make_overview(scene, self.config, r) for scene in r.choices(recent, k=count)]
            views, twins = [], []
            for index, scene in enumerate(r.choices(recent, k=VIEWS_PER_OVERVIEW * count)):
                quad, box = _sample_candidate(scene, r, is_near=index < count)
                is_mirrored = r.random() < 0.5
                views.append(_make_view(scene, _map_box(box, quad), is_mirrored, self.config))
                if index < count:
                    box = box + _sample_noise(r, _TWIN_SIGMA)
                    twins.append(_make_view(scene, _map_box(box, quad), is_mirrored, self.config))
            fields = (*zip(*overviews, strict=True), *zip(*views, *twins, strict=True))
            yield Batch(*(torch.from_numpy(np.stack(field)) for field in fields))


def _sample_noise(r: Random, sigma: float) -> Float64Array:
    return np.array([[r.gauss(0, sigma), r.gauss(0, sigma)] for _ in range(4)])


def _map_box(box: Float64Array, quad: Float64Array) -> Float64Array:
    """Return `box` under the homography that takes `UNIT_SQUARE` to `quad`."""
    matrix = cv2.getPerspectiveTransform(UNIT_SQUARE.astype(np.float32), quad.astype(np.float32))
    return cv2.perspectiveTransform(box[None], matrix)[0].astype(float)


def _render_view(
    scene: Scene, quad: Float64Array, is_mirrored: bool, size: int, span: int
) -> tuple[np.ndarray, list[Float64Array]]:
    """Return an RGBA view whose central `span` pixels show `quad`, and the screens with `quad` as `UNIT_SQUARE`."""
    order = _MIRRORED_ORDER if is_mirrored else [0, 1, 2, 3]
    to_unit = cv2.getPerspectiveTransform(quad[order].astype(np.float32), UNIT_SQUARE.astype(np.float32))
    factor = 2 if np.ptp(quad, axis=0).max() > 1.5 * span else 1  # supersampling
    center = (size * factor - 1) / 2
    matrix = np.array([[span * factor, 0, center], [0, span * factor, center], [0, 0, 1]]) @ to_unit
    view = cv2.warpPerspective(cv2.cvtColor(scene.photo, cv2.COLOR_RGB2RGBA), matrix, (size * factor,) * 2)
    view = cv2.resize(view, (size, size), interpolation=cv2.INTER_AREA)
    screens = (*scene.screens, *scene.marginal_screens)
    return view, [cv2.perspectiveTransform(screen[None, order], to_unit)[0].astype(float) for screen in screens]


def _make_overview(scene: Scene, config: FinderConfig, r: Random) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    size = np.array(scene.photo.shape[1::-1])
    inset = np.array([[r.uniform(0, 0.03), r.uniform(0, 0.03)] for _ in range(4)]) * size * r.randrange(2)
    quad = get_image_corners(size) - np.sign(UNIT_SQUARE) * (inset + 0.5)
    view, screens = _render_view(scene, quad, r.random() < 0.5, config.overview_size, config.overview_size)
    view[..., 3] = 255
    on_screen, corners = np.zeros(GRID_SIZE**2, np.float32), np.zeros((GRID_SIZE**2, 4, 2), np.float32)
    for index, screen in enumerate(screens):
        quad = screen + 0.5
        edges, to_cell = np.roll(quad, -1, 0) - quad, _CELL_CENTERS[:, None] - quad
        inside = (edges[:, 0] * to_cell[..., 1] > edges[:, 1] * to_cell[..., 0]).all(1)
        on_screen[inside], corners[inside] = 1 if index < len(scene.screens) else -1, quad
    return view, on_screen, corners


def _make_view(
    scene: Scene, quad: Float64Array, is_mirrored: bool, config: FinderConfig
) -> tuple[np.ndarray, np.ndarray]:
    view, screens = _render_view(scene, quad, is_mirrored, config.view_size, config.view_span)
    all_offsets = (np.nan_to_num(screen - UNIT_SQUARE, nan=1) for screen in screens)
    offsets = min(all_offsets, key=lambda offsets: np.abs(offsets).max(), default=np.ones((4, 2)))
    return view, offsets.clip(-1, 1).astype(np.float32)


def _sample_candidate(scene: Scene, r: Random, is_near: bool) -> tuple[Float64Array, Float64Array]:
    """Return a quadrilateral of the photo, and a candidate in coordinates where that one is `UNIT_SQUARE`.

    The candidate is a screen missed by a little, a distractor, a part of a screen, or any rectangle.
    """
    choice, whole = 0 if is_near else r.random(), get_image_corners(scene.photo.shape[1::-1])
    distractors = [
        quad
        for quad in (scene.distractors if choice > 0.3 or not scene.screens else [])
        if ((quad > 0) & (quad < whole[2])).all(1).sum() > 1 and np.ptp(quad, axis=0).min() > 8
    ]
    box = UNIT_SQUARE.copy()
    if scene.screens and choice < 0.3:
        quad = r.choice(scene.screens)
    elif distractors and choice < 0.82:
        quad = r.choice(distractors)
    else:
        quad = r.choice([*scene.screens, *scene.screens, whole])
        for axis in r.choice([[0], [1], [0, 1]]):
            length = r.choice([r.uniform(0.3, 0.75), r.uniform(0.6, 0.9), r.uniform(1.2, 2.2)])
            box[:, axis] = box[:, axis] * length + (1 - length) * r.choice([-0.5, 0.5, r.uniform(-0.5, 0.5)])
    sigma = r.choice([0.004, 0.012, 0.025, 0.05])
    top, right, bottom, left = (r.gauss(0, sigma) for _ in range(4))
    box = box * (1 + r.choice([0, 0, 0, r.uniform(-0.08, 0.2)]))
    box = box + np.array([[left, top], [right, top], [right, bottom], [left, bottom]]) + _sample_noise(r, 0.6 * sigma)
    if r.random() < 0.1:  # one corner far off: a diagonal cut
        box[r.randrange(4), r.randrange(2)] += r.uniform(-0.17, 0.17)
    return quad, box
