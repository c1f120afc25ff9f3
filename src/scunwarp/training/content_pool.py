"""Square images of screen content on the training device, for the restorer's and the tone estimator's pairs."""

from collections.abc import Iterator, Mapping
from random import Random

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from scunwarp.training.corpus import Corpus
from scunwarp.training.corpus.dead_leaves import render_dead_leaves
from scunwarp.training.corpus.text_renderer import TextRenderer
from scunwarp.training.simulation.parameters import ParameterSampler
from scunwarp.training.sten.atlas import ATLAS_SIZE, ImageAtlas

MAX_RENDERED_COUNT = 400  # images of each rendered kind that are kept
MIN_WHOLE_HEIGHT = 300  # smaller images are parts of a screen, such as a menu
RENDER_INTERVAL = 24  # calls of `sample` between two renderings
GPU_WORKER_COUNT = 2


class ContentPool:
    """Holds each kind of content as uint8 images of ATLAS_SIZE pixels a side.

    The kinds `screenshots`, `pages` and `photos` keep their resolution. `whole screens` and `whole photos` are resized.
    `text`, `slides` and `leaves` are rendered continuously during sampling.
    """

    def __init__(self, corpus: Corpus, device: torch.device, seed: int, worker_count: int = 0) -> None:
        stored = {kind: list(corpus.read_images(kind)) for kind in ("screenshots", "pages", "photos")}
        self._images = {kind: ImageAtlas(images, device).pixels for kind, images in stored.items() if images}
        screens = [image for image in stored["pages"] + stored["screenshots"] if len(image) >= MIN_WHOLE_HEIGHT]
        photos = [*stored["photos"], *corpus.read_images("scenes")]
        for kind, images in (("whole screens", screens), ("whole photos", photos)):
            if images:
                self._images[kind] = _stack_resized(images).to(device)
        dataset = _RenderedContent(corpus, seed, 3 if worker_count else 1)
        self._renderings = iter(DataLoader(dataset, None, num_workers=worker_count, generator=torch.Generator()))
        self._call_count = 0

    def sample(self, weights: Mapping[str, float], sampler: ParameterSampler) -> Tensor:
        """Return N×3×ATLAS_SIZE×ATLAS_SIZE in 0..1, with each kind in proportion to its weight."""
        if self._call_count % RENDER_INTERVAL == 0:
            for kind, rendered in next(self._renderings).items():
                older = [self._images[kind]] if kind in self._images else []
                self._images[kind] = torch.cat([rendered.to(sampler.device), *older])[:MAX_RENDERED_COUNT]
        self._call_count += 1
        kinds = [kind for kind in weights if kind in self._images]
        chosen = sampler.rng.choices(kinds, [weights[kind] for kind in kinds], k=sampler.count)
        return (
            torch.stack([self._images[kind][sampler.rng.randrange(len(self._images[kind]))] for kind in chosen]) / 255
        )


class _RenderedContent(IterableDataset[dict[str, Tensor]]):
    def __init__(self, corpus: Corpus, seed: int, count: int) -> None:
        self.corpus, self.seed, self.count = corpus, seed, count

    def __iter__(self) -> Iterator[dict[str, Tensor]]:
        worker = get_worker_info()
        random = Random(f"{self.seed} {worker and worker.id}")
        renderer, side = TextRenderer(self.corpus, random), ATLAS_SIZE
        while True:
            yield {
                "text": _stack_resized([renderer.render_page(side, side) for _ in range(self.count)]),
                "slides": _stack_resized([renderer.render_page(side, side, True) for _ in range(2 * self.count)]),
                "leaves": _stack_resized([render_dead_leaves(side, random)]),
            }


def _stack_resized(images: list[np.ndarray]) -> Tensor:
    resized = [cv2.resize(image, (ATLAS_SIZE, ATLAS_SIZE), interpolation=cv2.INTER_AREA) for image in images]
    return torch.from_numpy(np.stack(resized)).permute(0, 3, 1, 2).contiguous()
