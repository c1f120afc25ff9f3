"""Where a batch's outputs go: image files, or the pages of a PDF."""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from scunwarp.batch.inputs import get_canonical_path
from scunwarp.batch.output_paths import check_output_file
from scunwarp.batch.provenance import hash_bytes, hash_json
from scunwarp.batch.tasks import FileTask, TaskResult
from scunwarp.errors import OutputError

TaskResults = dict[FileTask, TaskResult]
ProgressCallback = Callable[[float], None]

_MAX_PDF_NAME_LENGTH = 50  # characters of up to 4 bytes, within a file system's 255 bytes with the affixes


@dataclass(frozen=True)
class OutputEntry:
    """An output that exists. `label` is its path or its page number."""

    source: Path
    label: str
    confidence: float


class Destination(Protocol):
    """The outputs of a batch. `tasks` are in the order of the inputs."""

    @property
    def tasks(self) -> list[FileTask]: ...

    def find_earlier_result(self, task: FileTask) -> TaskResult | None:
        """Return the result of an earlier run if `task` can be skipped. Raise `OutputError` for a conflict."""

    def finish(self, results: TaskResults, on_progress: ProgressCallback) -> None:
        """Complete the output, once every task has a result."""

    def list_outputs(self, results: TaskResults) -> Iterator[OutputEntry]:
        """Yield the finished outputs, including those of an earlier run."""

    def summarize(self, results: TaskResults) -> Iterator[str]:
        """Yield sentences that state what is on disk. The batch may have stopped before `finish`."""


@dataclass
class ImageDestination:
    """One image file with its parts, or a directory of them."""

    path: Path
    tasks: list[FileTask]

    def find_earlier_result(self, task: FileTask) -> TaskResult | None:
        return None if task.overwrite else task.find_earlier_result()

    def finish(self, results: TaskResults, on_progress: ProgressCallback) -> None:
        """Do nothing: each task has written its own files."""

    def list_outputs(self, results: TaskResults) -> Iterator[OutputEntry]:
        for task in self.tasks:
            for index, confidence in enumerate(results.get(task, TaskResult()).confidences):
                yield OutputEntry(task.source, str(task.get_output_path(index)), confidence)

    def summarize(self, results: TaskResults) -> Iterator[str]:
        new_results = {task: result for task, result in results.items() if not result.is_reused}
        written_paths = [entry.label for entry in self.list_outputs(new_results)]
        if len(written_paths) > 1 and self.path.is_dir():
            yield f"Wrote {len(written_paths)} images to {self.path}."
        elif written_paths:
            yield f"Wrote {', '.join(written_paths)}."
        if reused_count := len(results) - len(new_results):
            yield f"Skipped {format_count(reused_count, 'input')} already processed with these options."
        for task, result in new_results.items():
            for path in map(task.get_output_path, result.removed_parts):
                yield f"Removed {path}, an output of an earlier run."
            for path in map(task.get_output_path, result.stale_parts):
                yield f"Left {path} unchanged: it is not an output of this run."


@dataclass
class PdfDestination:
    """A PDF. Its pages are cached as JPEG files in a hidden directory until it is written, so that a run can resume."""

    path: Path
    tasks: list[FileTask]
    overwrite: bool
    ocr_language: str | None
    is_written: bool = False

    def find_earlier_result(self, task: FileTask) -> TaskResult | None:
        with suppress(OutputError):  # an outdated page is rendered again
            return task.find_earlier_result()
        return None

    def finish(self, results: TaskResults, on_progress: ProgressCallback) -> None:
        from scunwarp.images.pdf import PdfPage, write_pdf

        page_paths = [
            task.get_output_path(index) for task in self.tasks for index in range(len(results[task].confidences))
        ]
        check_output_file(self.path, [], overwrite=self.overwrite)  # another process may have created it meanwhile
        if os.path.lexists(self.path) and any(result.error for result in results.values()):
            raise OutputError(
                f"{self.path} was not replaced, because the new PDF would lack the inputs that failed. "
                "Fix or remove them, and rerun the command."
            )
        if not all(map(os.path.isfile, page_paths)):
            raise OutputError(f"{self.path} was not written: its cached pages were deleted. Rerun the command.")
        if page_paths:
            pages = [PdfPage(path) for path in page_paths]
            write_pdf(self.path, pages, ocr_language=self.ocr_language, progress=on_progress)
            self.is_written = True
        shutil.rmtree(get_page_directory(self.path), ignore_errors=True)

    def list_outputs(self, results: TaskResults) -> Iterator[OutputEntry]:
        if self.is_written:
            pages = ((task.source, confidence) for task in self.tasks for confidence in results[task].confidences)
            for page_number, (source, confidence) in enumerate(pages, 1):
                yield OutputEntry(source, f"page {page_number}", confidence)

    def summarize(self, results: TaskResults) -> Iterator[str]:
        if page_count := len(list(self.list_outputs(results))):
            yield f"Wrote {format_count(page_count, 'page')} to {self.path}."


def get_page_directory(pdf_path: Path) -> Path:
    """Return the page cache of `pdf_path`, which no other PDF shares."""
    name = pdf_path.name
    if len(name) > _MAX_PDF_NAME_LENGTH:
        name = f"{name[:_MAX_PDF_NAME_LENGTH]}-{hash_bytes(os.fsencode(name))}"
    return pdf_path.with_name(f".{name}.scunwarp-pages")


def get_page_path(pdf_path: Path, source: Path, options_digest: str) -> Path:
    """Return the cache path of the first page that `source` gives with these options."""
    return get_page_directory(pdf_path) / f"{hash_json([str(get_canonical_path(source)), options_digest])}.jpg"


def format_count(count: int, noun: str) -> str:
    """Return, for example, "1 page" or "2 pages"."""
    return f"{count} {noun}{'' if count == 1 else 's'}"
