"""Whatever `extract_slides` is given -> videos and photos, in the order of the talk."""

import os
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import torch

from scunwarp._runtime.paths import expand_user, list_directory
from scunwarp.errors import InputError, NotFoundError
from scunwarp.images import ImageLike, formats, read_capture_time
from scunwarp.slides.ordering import get_capture_order
from scunwarp.slides.video import VIDEO_SUFFIXES, VideoReader

SlideSource = str | os.PathLike[str] | Iterable[ImageLike]
Input = VideoReader | ImageLike


def resolve_inputs(source: SlideSource) -> Iterable[Input]:
    """Check the files of a path, list or tuple now. Any other iterable is consumed lazily."""
    if isinstance(source, str | os.PathLike):
        source = [source]
    is_single_array = isinstance(source, np.ndarray | torch.Tensor) and source.ndim != 4
    if is_single_array or isinstance(source, bytes | bytearray) or not isinstance(source, Iterable):
        raise InputError(
            f"`source` must be a video path, a directory or an iterable of images; got a {type(source).__name__}."
        )
    inputs = _generate_inputs(source)
    return list(inputs) if isinstance(source, list | tuple) else inputs


def _generate_inputs(items: Iterable[Any]) -> Iterator[Input]:
    for is_path, run in groupby(items, key=lambda item: isinstance(item, str | os.PathLike)):
        if is_path:
            yield from _open_paths(list(run))
        else:
            yield from run


def _open_paths(given: list[str | os.PathLike[str]]) -> Iterator[Input]:
    """Expand directories, open videos, and sort each run of photos between two videos."""
    paths = [path for root in given for path in _expand_directory(expand_user(root))]
    for is_video, run in groupby(paths, key=_is_video):
        run_paths = list(run)
        yield from map(VideoReader, run_paths) if is_video else _sort_photos(run_paths)


def _expand_directory(root: Path) -> list[Path]:
    if not os.path.exists(root):  # noqa: PTH110  # pathlib raises on a name that is too long
        raise NotFoundError(f"No such file or directory: {root}.")
    if not root.is_dir():
        return [root]
    suffixes = VIDEO_SUFFIXES | set(formats.READABLE_FORMATS)
    paths = [path for path in list_directory(root) if path.suffix.lower() in suffixes and path.is_file()]
    if not paths:
        raise InputError(f"The directory {root} holds no videos or images.")
    return paths


def _is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


def _sort_photos(paths: list[Path]) -> list[Path]:
    """Sort by capture time if all have one. Otherwise keep the order, unless it is a shell's alphabetical one."""
    times = [read_capture_time(path) for path in paths]
    names = [str(path) for path in paths]
    is_glob = len({path.parent for path in paths}) == 1 and names in (sorted(names), sorted(names, key=str.casefold))
    if None in times and not is_glob:
        return paths
    return [paths[index] for index in get_capture_order(names, times)]
