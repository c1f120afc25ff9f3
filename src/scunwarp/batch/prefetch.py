"""Decode the next input on a thread while the current one is processed, and the first one while torch is imported."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from scunwarp.batch.provenance import hash_file
from scunwarp.images.decoders import Frame, read_frames, translate_decode_errors
from scunwarp.images.streams import open_stream

if TYPE_CHECKING:
    from scunwarp.images import Picture

Item = TypeVar("Item")


@dataclass(frozen=True)
class OpenedInput:
    """A file's digest and its frames. The first frame is already decoded."""

    digest: str
    frames: Iterator[Picture]


@contextmanager
def prefetch_inputs(paths: Sequence[Path]) -> Iterator[Iterator[Future[OpenedInput]]]:
    """Start to decode the first of `paths` at once, and yield an iterator over a future for each.

    The thread does not import torch before the iteration starts, because two threads that import it can deadlock.
    """
    with ThreadPoolExecutor(1, "scunwarp-decoder") as decoder:
        first_file = decoder.submit(_read_file, paths[0])

        def iterate_inputs() -> Iterator[Future[OpenedInput]]:
            current = decoder.submit(lambda: _convert_frames(*first_file.result()))
            for next_path in paths[1:]:
                current.exception()  # waits, so that an interrupt finds at most one file being decoded
                following = decoder.submit(lambda path: _convert_frames(*_read_file(path)), next_path)
                yield current
                current = following
            yield current

        yield iterate_inputs()


def _read_file(path: Path) -> tuple[str, Iterator[Frame]]:
    """Hash a file and decode the samples of its first frame, without torch."""
    digest = hash_file(path)  # first, so that a file that changes meanwhile does not match its record

    def iterate_frames() -> Iterator[Frame]:
        with open_stream(path) as stream:
            frames = read_frames(stream)
            with translate_decode_errors():
                samples = [frames[0].decode()]
            yield replace(frames.pop(0), decode=samples.pop)
            yield from frames

    return digest, _compute_first_item(iterate_frames())


def _convert_frames(digest: str, frames: Iterator[Frame]) -> OpenedInput:
    from scunwarp.images.loading import load_frame

    return OpenedInput(digest, _compute_first_item(map(load_frame, frames)))


def _compute_first_item(items: Iterator[Item]) -> Iterator[Item]:
    """Advance `items` now, and return an iterator over all of them that does not retain the first."""
    buffer = [next(items)]

    def iterate_items() -> Iterator[Item]:
        yield buffer.pop()
        yield from items

    return iterate_items()
