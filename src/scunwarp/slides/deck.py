"""Collects groups of frames into distinct slides: repeats are merged, and a build-up keeps its last state."""

import pickle
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch

from scunwarp._runtime.files import translate_write_errors
from scunwarp.estimation import Estimate
from scunwarp.fusion.features import FeatureSet
from scunwarp.fusion.filters import get_resize_map
from scunwarp.fusion.registration import Alignment
from scunwarp.geometry import Homography, Size
from scunwarp.images import Picture
from scunwarp.images.conversion import Array
from scunwarp.slides.comparison import Difference, compare_thumbnails
from scunwarp.slides.frames import Source
from scunwarp.slides.group import FrameGroup, resize_mask
from scunwarp.slides.outline import Outline, compute_page_sizes
from scunwarp.slides.thumbnail import Thumbnail, get_screen_slices, is_blank

_SIGNATURE_SIZE = (48, 32)
_MIN_SIGNATURE_CORRELATION = 0.4
_MAX_CANDIDATES = 4  # earlier states that a new one is compared with in full
_MIN_ALIGNED_CORRELATION = 0.7  # with less, the outlines may differ, and features are matched
_FEATURE_SIDE = 640
_MIN_SHARED_FRACTION = 0.7  # of the screen, that both views must cover
_REPLACEMENT_QUALITY_RATIO = 1.1


@dataclass(eq=False)
class Page:
    """One distinct slide. Its fused frame is in the file `path`, at `pose` relative to `outline`."""

    path: Path
    start_seconds: float | None
    sources: dict[Source, None] = field(default_factory=dict)
    quality: float = 0.0
    placement: tuple[Outline, Homography, Size] | None = None
    final_state: "_State | None" = None


@dataclass(frozen=True, eq=False)
class _State:
    """One picture that the screen showed. The file `path` holds its thumbnail and its mask of volatile cells."""

    page: Page
    signature: Array
    path: Path


class Deck:
    """The slides so far. Their pixels are kept in `directory`, so that memory does not grow with the talk."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._pages: list[Page] = []
        self._states: list[_State] = []
        self._current: tuple[FrameGroup, _State] | None = None  # not fused yet: the next group may continue it

    def __len__(self) -> int:
        return len(self._pages)

    def add_group(self, group: FrameGroup) -> None:
        """Add the next group of frames. A blank screen gives no page."""
        difference = self._compare_with_current(group)
        if difference and not difference.is_changed.any():
            self._merge_into_current(group)
            return
        if is_blank(group.average):
            return
        signature = _compute_signature(group.average)
        state = self._find_earlier_state(group, signature)
        is_final = self._current is not None and self._current[1].page.final_state is self._current[1]
        extends_current = state is None and is_final and difference is not None and difference.is_build_up()
        if not extends_current:
            self.flush()
        if state is None:
            page = self._current[1].page if self._current else self._create_page(group)
            state = _State(page, signature, self._directory / f"state-{len(self._states)}")
            _write_value(state.path, (group.average, group.is_volatile))
            self._states.append(state)
            page.final_state, page.quality = state, 0.0
        state.page.sources |= group.sources
        self._current = group, state

    def add_if_repeated(self, group: FrameGroup) -> bool:
        """Add `group` only if it shows the same picture as the last group, and no better. Return whether it did."""
        if self._current is None or _is_better(group, self._current[0]):
            return False
        difference = self._compare_with_current(group)
        if is_repeated := difference is not None and not difference.is_changed.any():
            self._merge_into_current(group)
        return is_repeated

    def flush(self) -> None:
        """Fuse and store the last group, if it is the best view of its page's final state."""
        if self._current is None:
            return
        (group, state), self._current = self._current, None
        page, quality = state.page, group.compute_quality()
        if page.final_state is state and quality > _REPLACEMENT_QUALITY_RATIO * page.quality:
            _write_value(page.path, group.fuse_frames())
            page.quality, page.placement = quality, (group.base.outline, group.base.pose, group.base.frame.picture.size)

    def read_pages(self) -> Iterator[tuple[Page, Picture, Estimate, Size]]:
        """Yield each page with its fused frame, the screen's position in that by all the evidence, and its size."""
        self.flush()
        placements = [page.placement for page in self._pages if page.placement]
        estimates = [outline.get_estimate(pose, size) for outline, pose, size in placements]
        for page, estimate, size in zip(self._pages, estimates, compute_page_sizes(estimates), strict=True):
            yield page, _read_value(page.path), estimate, size

    def _create_page(self, group: FrameGroup) -> Page:
        self._pages.append(Page(self._directory / f"page-{len(self._pages)}", group.start_seconds))
        return self._pages[-1]

    def _compare_with_current(self, group: FrameGroup) -> Difference | None:
        if self._current is None:
            return None
        current, _ = self._current
        return _compare_with_group(group, current.average, current.is_volatile, _align_groups(group, current))

    def _merge_into_current(self, group: FrameGroup) -> None:
        """Pool the frames of two groups that show the same picture, on the grid of the better one."""
        assert self._current is not None
        current, state = self._current
        target, other = (group, current) if _is_better(group, current) else (current, group)
        state.page.sources |= group.sources
        target.merge(other, _align_groups(target, other))
        self._current = target, state

    def _find_earlier_state(self, group: FrameGroup, signature: Array) -> _State | None:
        states = [state for state in self._states if self._current is None or state is not self._current[1]]
        correlations = np.array([state.signature @ signature for state in states])
        for index in np.argsort(-correlations)[:_MAX_CANDIDATES]:
            if correlations[index] < _MIN_SIGNATURE_CORRELATION:
                break
            thumbnail, is_volatile = _read_value(states[index].path)
            alignment = _align_thumbnail(group, thumbnail)
            if not _compare_with_group(group, thumbnail, is_volatile, alignment).is_changed.any():
                return states[index]
        return None


def _is_better(group: FrameGroup, other: FrameGroup) -> bool:
    return group.compute_quality() > _REPLACEMENT_QUALITY_RATIO * other.compute_quality()


def _align_thumbnail(group: FrameGroup, thumbnail: Thumbnail) -> Alignment:
    """Return the map from the grid of `group` to `thumbnail`, assuming that both have the right outline."""
    initial = get_resize_map(group.grid.size, thumbnail.size)
    if group.is_digital and thumbnail.size == group.grid.size:
        return Alignment(initial, 1.0)
    return group.align(thumbnail.luma, initial)


def _align_groups(group: FrameGroup, other: FrameGroup) -> Alignment:
    """Return the map from the grid of `group` to that of `other`, even if their outlines disagree."""
    alignment = _align_thumbnail(group, other.average)
    if alignment.correlation >= _MIN_ALIGNED_CORRELATION or group.grid == other.grid:
        return alignment
    source, target = (FeatureSet(side.average.luma, _FEATURE_SIDE) for side in (group, other))
    matched = source.find_homography(target)
    refined = matched and group.align(other.average.luma, matched)
    return refined if refined and refined.correlation >= _MIN_ALIGNED_CORRELATION else alignment


def _compare_with_group(
    group: FrameGroup, thumbnail: Thumbnail, is_volatile: Array, alignment: Alignment
) -> Difference:
    """Return the difference from `thumbnail`, whose volatile cells are `is_volatile`, to the average of `group`."""
    aligned = thumbnail.warp(alignment, group.grid.size)
    slices = get_screen_slices(aligned.is_valid.shape)
    is_valid = group.average.is_valid[slices]
    if (aligned.is_valid[slices] & is_valid).sum() < _MIN_SHARED_FRACTION * is_valid.sum():
        everywhere = np.ones_like(aligned.is_valid)
        return Difference(aligned, group.average, everywhere, everywhere)
    # Cells are ignored only where both were volatile, so that a video on one slide cannot hide another slide.
    is_ignored = group.is_volatile & resize_mask(is_volatile, group.is_volatile)
    return compare_thumbnails(aligned, group.average, is_ignored)


def _compute_signature(thumbnail: Thumbnail) -> Array:
    """Return a unit vector of the screen's coarse layout, whose dot product with another is their correlation."""
    screen = thumbnail.luma[get_screen_slices(thumbnail.luma.shape, 0.02)].astype(np.float32)
    coarse = cv2.resize(screen, _SIGNATURE_SIZE, interpolation=cv2.INTER_AREA)
    detail = (coarse - cv2.GaussianBlur(coarse, (0, 0), 2)).ravel()
    # The square root limits the influence of a speaker, whose contrast is far above that of small text.
    compressed = np.sign(detail) * np.sqrt(np.abs(detail))
    return np.asarray(compressed / (np.linalg.norm(compressed) + 1e-6))


def _write_value(path: Path, value: object) -> None:
    with translate_write_errors(path), path.open("wb") as file:
        torch.save(value, file, pickle_protocol=pickle.HIGHEST_PROTOCOL)


def _read_value(path: Path) -> Any:
    """Read a file of `_write_value`. The directory is private to this process, so unpickling is safe."""
    return torch.load(path, weights_only=False)
