"""The output of `scunwarp slides`: a PDF with bookmarks, or numbered image files."""

from __future__ import annotations

import os
from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from scunwarp._runtime.paths import is_directory, list_directory
from scunwarp.batch.destinations import format_count
from scunwarp.batch.inputs import Inputs
from scunwarp.batch.output_paths import (
    check_inputs_preserved,
    check_output_directory,
    check_output_file,
    resolve_output,
)
from scunwarp.batch.planning import OutputOptions, select_suffix
from scunwarp.errors import InputError, OutputError
from scunwarp.slides.video import VIDEO_SUFFIXES, format_timestamp

if TYPE_CHECKING:
    from scunwarp.images.pdf import PdfPage
    from scunwarp.slides.extraction import Slide

_SLIDE_FILE_PREFIX = "slide-"


class SlideWriter(Protocol):
    """Receives the slides in order."""

    def add_slide(self, slide: Slide) -> str:
        """Store `slide`, and return the name of its page or file."""

    def finish(self, progress: Callable[[float], None], *, is_complete: bool) -> list[str]:
        """Complete the output, and return the lines that describe it. `is_complete` is False if an input failed."""


def plan_slide_writer(inputs: Inputs, options: OutputOptions, page_directory: Path) -> SlideWriter:
    """Check the output before any work. The pages of a PDF wait in `page_directory`."""
    path, kind = resolve_output(options.output)
    if kind == "image":
        raise InputError(f"--output must be a .pdf or a directory, because the slide count is unknown; got {path}.")
    suffix = select_suffix(path, kind, options)
    if kind == "pdf":
        check_output_file(path, inputs.images, overwrite=options.overwrite)
        return _PdfWriter(path, page_directory, options, name_videos=_count_videos(inputs) > 1)
    check_output_directory(path, inputs.directories)
    existing_paths = [entry for entry in list_directory(path) if _is_slide_file(entry)] if is_directory(path) else []
    check_inputs_preserved(existing_paths, inputs.images)
    if existing_paths and not options.overwrite:
        raise OutputError(f"{existing_paths[0]} already exists. Choose another directory, or add --overwrite.")
    return _DirectoryWriter(path, suffix, existing_paths)


class _PdfWriter:
    def __init__(self, path: Path, page_directory: Path, options: OutputOptions, *, name_videos: bool) -> None:
        self._path, self._page_directory = path, page_directory
        self._options, self._name_videos = options, name_videos
        self._pages: list[PdfPage] = []

    def add_slide(self, slide: Slide) -> str:
        from scunwarp.images import load, save
        from scunwarp.images.pdf import PdfPage

        source = Path(str(slide.sources[0])).name
        title = source if slide.start_seconds is None else format_timestamp(slide.start_seconds)
        if self._name_videos and slide.start_seconds is not None:
            title = f"{source} {title}"
        jpeg_path = self._page_directory / f"{len(self._pages)}.jpg"
        save(load(slide.image), jpeg_path)
        self._pages.append(PdfPage(jpeg_path, title))
        return f"page {len(self._pages)}"

    def finish(self, progress: Callable[[float], None], *, is_complete: bool) -> list[str]:
        from scunwarp.images.pdf import write_pdf

        path, lines = self._path, []
        # Without --overwrite, the file has appeared during this run.
        if os.path.lexists(path) and not (is_complete and self._options.overwrite):
            reason = "--overwrite is not given" if is_complete else "the new slides are incomplete"
            lines.append(f"Kept the existing {path}, because {reason}.")
            candidates = (self._path.with_stem(f"{self._path.stem}-{number}") for number in count(2))
            path = next(candidate for candidate in candidates if not os.path.lexists(candidate))
        write_pdf(path, self._pages, ocr_language=self._options.ocr_language, progress=progress)
        return [*lines, f"Wrote {format_count(len(self._pages), 'slide')} to {path}."]


class _DirectoryWriter:
    def __init__(self, directory: Path, suffix: str, existing_paths: list[Path]) -> None:
        self._directory, self._suffix, self._existing_paths = directory, suffix, existing_paths
        self._written_paths: list[Path] = []

    def add_slide(self, slide: Slide) -> str:
        from scunwarp.images import load, save

        path = self._directory / f"{_SLIDE_FILE_PREFIX}{len(self._written_paths) + 1:03}{self._suffix}"
        save(load(slide.image), path)
        self._written_paths.append(path)
        return str(path)

    def finish(self, progress: Callable[[float], None], *, is_complete: bool) -> list[str]:
        lines = [f"Wrote {format_count(len(self._written_paths), 'slide')} to {self._directory}."]
        if stale_names := [path.name for path in self._existing_paths if path not in self._written_paths]:
            lines.append(f"These files in {self._directory} are from an earlier run: {', '.join(stale_names)}.")
        return lines


def _is_slide_file(path: Path) -> bool:
    stem = path.stem.casefold()
    return stem.startswith(_SLIDE_FILE_PREFIX) and stem.removeprefix(_SLIDE_FILE_PREFIX).isdigit()


def _count_videos(inputs: Inputs) -> int:
    return sum(path.suffix.lower() in VIDEO_SUFFIXES for path in inputs.images)
