"""`extract_slides`: one pass over the inputs that finds and fuses the slides, then one that renders them."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sized
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

from scunwarp.constants import HIGH_CONFIDENCE_THRESHOLD
from scunwarp.errors import ImageError, InputError, LimitError, VideoError
from scunwarp.images import ImageLike, Picture, load, load_frames
from scunwarp.slides.deck import Deck
from scunwarp.slides.frames import Frame, Source
from scunwarp.slides.group import FrameGroup
from scunwarp.slides.locator import ScreenLocator
from scunwarp.slides.outline import is_digital
from scunwarp.slides.segmentation import segment_video
from scunwarp.slides.sources import Input, SlideSource, resolve_inputs
from scunwarp.slides.video import VideoReader
from scunwarp.unwarper import Unwarper

_PREFETCH_COUNT = 6  # video frames that are decoded ahead of the analysis
_PHOTO_SECONDS = 15.0  # the length of video that takes as long to analyze as one photo
_ANALYSIS_FRACTION = 0.6  # of the total time


@dataclass(frozen=True, eq=False)
class Slide:
    """One distinct slide of a talk.

    Attributes:
        image: The fused and rectified slide: a `PIL.Image` for a video or a file, and otherwise the type of the
            images given.
        start_seconds: When the slide first appears in its video, the first of `sources`; None for photos.
        confidence: The probability, 0..1, that the screen's outline is right.
        sources: The files that show the slide. An image in memory is named by its index among the inputs.

    Examples:
        >>> from scunwarp import extract_slides
        >>> slide = next(extract_slides(["slide.png"]))
        >>> slide.start_seconds is None
        True
    """

    image: Any
    start_seconds: float | None
    confidence: float
    sources: tuple[Path | int, ...]


def extract_slides(
    source: SlideSource,
    *,
    unwarper: Unwarper | None = None,
    tone: bool = True,
    progress: Callable[[float], None] | None = None,
) -> Generator[Slide, None, None]:
    """Find each distinct slide in recordings or photos of a talk.

    The whole input is read before the first slide is yielded, because a later frame can complete or repeat a slide.

    Args:
        source: A video, a directory, or an iterable of videos, directories and images. Photo files are ordered by
            capture time if all have one. Videos need the `video` extra.
        unwarper: Finds and renders the screens. By default, `Unwarper()`.
        tone: Remove color cast and uneven light. Screenshots and screen recordings keep their colors.
        progress: Called with the fraction done, 0..1.

    Returns:
        An iterator over the slides, in the order of their first appearance. It is empty if no screen was detected.

    Raises:
        NotFoundError: A path does not exist.
        VideoError: A video cannot be opened. If it is truncated or damaged, the iterator raises this after the last
            slide.
        ImageError: From the iterator, after the last slide, if a photo could not be decoded.

    Examples:
        >>> from scunwarp import extract_slides
        >>> [slide.sources for slide in extract_slides(["photo.jpg", "photo.jpg"])]
        [(...Path('photo.jpg'),)]
    """
    return _generate_slides(resolve_inputs(source), unwarper or Unwarper(), tone, progress or (lambda _: None))


def _generate_slides(
    inputs: Iterable[Input], unwarper: Unwarper, tone: bool, progress: Callable[[float], None]
) -> Generator[Slide, None, None]:
    with TemporaryDirectory(prefix="scunwarp-slides-") as directory:
        deck = Deck(Path(directory))
        analysis = _Analysis(deck, ScreenLocator(unwarper.estimator), lambda done: progress(_ANALYSIS_FRACTION * done))
        with threadpool_limits(1, "blas"):  # NumPy's matrices are small here, and its idle threads would spin
            analysis.add_inputs(inputs)
        for index, (page, picture, estimate, size) in enumerate(deck.read_pages(), 1):
            result = unwarper.unwarp(load(picture), estimate, size=size, tone=tone and not is_digital(estimate))
            progress(1 - (1 - _ANALYSIS_FRACTION) * (1 - index / len(deck)))
            image = picture.to_input_type(result.pixels)
            yield Slide(image, page.start_seconds, estimate.confidence, tuple(page.sources))
    if analysis.errors:
        raise type(analysis.errors[0])(" ".join(map(str, analysis.errors))) from analysis.errors[0]


class _Analysis:
    """Adds inputs to a deck. An input that cannot be decoded is recorded in `errors`, and the others continue."""

    def __init__(self, deck: Deck, locator: ScreenLocator, progress: Callable[[float], None]) -> None:
        self._deck, self._locator, self._progress = deck, locator, progress
        self._done_seconds, self._total_seconds = 0.0, 0.0
        self.errors: list[InputError] = []

    def add_inputs(self, inputs: Iterable[Input]) -> None:
        if isinstance(inputs, Sized):
            self._total_seconds = sum(map(_get_cost_seconds, inputs))
        for index, item in enumerate(inputs):
            if isinstance(item, VideoReader):
                with closing(self._read_video(item)) as frames:
                    for group in segment_video(frames, self._locator):
                        self._deck.add_group(group)
            else:
                source = item if isinstance(item, Path) else index
                for picture in self._read_photo(item, source):
                    self._add_photo(Frame(picture, source))
            self._done_seconds += _get_cost_seconds(item)
            self._report_progress(0)

    def _add_photo(self, frame: Frame) -> None:
        tracked = self._locator.track(frame)
        # Another frame of the same slide, at the same scale or less, adds nothing to a confident outline.
        is_confident = tracked is not None and tracked.outline.consensus.confidence >= HIGH_CONFIDENCE_THRESHOLD
        if tracked and is_confident and self._deck.add_if_repeated(FrameGroup(tracked)):
            return
        if view := self._locator.search(frame, tracked):
            self._deck.add_group(FrameGroup(view))

    def _read_photo(self, image: ImageLike, source: Source) -> Iterator[Picture]:
        try:
            if isinstance(image, Path):
                yield from (replace(picture, kind="pillow") for picture in load_frames(image))
                return
            picture = load(image)
            # Cloned, because a capture loop may reuse its buffer for the next image.
            kind = "CHW" if picture.kind == "NCHW" else picture.kind
            yield from (replace(picture, pixels=pixels[None].clone(), kind=kind) for pixels in picture.pixels)
        except (ImageError, LimitError) as error:
            name = source if isinstance(source, Path) else f"Image {source}"
            self.errors.append(type(error)(f"{name}: {error}"))

    def _read_video(self, video: VideoReader) -> Generator[Frame, None, None]:
        """Yield the sampled frames, which a second thread decodes ahead."""
        with closing(video.read_samples()) as samples, ThreadPoolExecutor(1) as executor:
            futures = deque(executor.submit(next, samples, None) for _ in range(_PREFETCH_COUNT))
            try:
                while (sample := futures.popleft().result()) is not None:
                    futures.append(executor.submit(next, samples, None))
                    seconds, pixels = sample
                    self._report_progress(min(seconds, video.duration_seconds))
                    yield Frame(replace(load(pixels), kind="pillow"), video.path, seconds)
            except (VideoError, LimitError) as error:
                self.errors.append(error)

    def _report_progress(self, current_seconds: float) -> None:
        if self._total_seconds:
            self._progress(min(1.0, (self._done_seconds + current_seconds) / self._total_seconds))


def _get_cost_seconds(item: Input) -> float:
    return item.duration_seconds if isinstance(item, VideoReader) else _PHOTO_SECONDS
