"""The unit of work: one input file, its outputs, and their state on disk."""

from __future__ import annotations

import errno
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from scunwarp.batch.jobs import Job
from scunwarp.batch.output_paths import get_part_path
from scunwarp.batch.provenance import OutputRecord, hash_file, read_record
from scunwarp.errors import OutputError, ScunwarpError, WeightsError

_FATAL_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EROFS)


@dataclass(frozen=True)
class TaskResult:
    """The outcome of a task.

    Attributes:
        confidences: One for each output on disk.
        is_reused: The outputs are those of an earlier run with the same input and options.
        removed_parts: Indices of the outputs of an earlier run that `--overwrite` deleted.
        stale_parts: Indices of files that are named like further outputs of this input, but are not.
        error: Why the input failed.
        is_fatal: Every other input would fail with the same error.
    """

    confidences: tuple[float, ...] = ()
    is_reused: bool = False
    removed_parts: tuple[int, ...] = ()
    stale_parts: tuple[int, ...] = ()
    error: str | None = None
    is_fatal: bool = False

    @classmethod
    def from_error(cls, error: Exception) -> TaskResult:
        """Describe a failure."""
        if not isinstance(error, ScunwarpError):
            return cls(error=f"{type(error).__name__}: {error}")
        is_disk_failure = isinstance(error, OutputError) and getattr(error.__cause__, "errno", None) in _FATAL_ERRNOS
        return cls(error=str(error), is_fatal=is_disk_failure or isinstance(error, WeightsError))


@dataclass(frozen=True, eq=False)
class FileTask:
    """A job to run on one input.

    Attributes:
        source: The input file.
        target: The first output. Further screens and frames go to its parts.
        job: What to do with each frame.
        options_digest: Identifies the job and the weights.
        overwrite: Replace outputs, whatever produced them.
        is_resumable: Write a provenance record even if there is only one output.
    """

    source: Path
    target: Path
    job: Job
    options_digest: str
    overwrite: bool = False
    is_resumable: bool = True

    def get_output_path(self, index: int) -> Path:
        """Return the path of output `index`, counted from 0."""
        return get_part_path(self.target, index)

    def find_earlier_result(self) -> TaskResult | None:
        """Return the result of an earlier run of this same task, or None if any of its outputs is missing.

        Raises:
            OutputError: An output exists that this task did not produce.
        """
        if not os.path.lexists(self.target):
            return None
        record = read_record(self.target)
        output_count = len(record.output_digests) if record else 1
        self.check_conflicts(record, hash_file(self.source), output_count)
        if record and all(self.get_output_path(index).exists() for index in range(output_count)):
            return TaskResult(tuple(record.confidences), is_reused=True)
        return None

    def check_conflicts(self, record: OutputRecord | None, input_digest: str, output_count: int) -> None:
        """Raise `OutputError` if one of the outputs exists, unless `record` shows that this same task produced it."""
        for index in range(output_count):
            path = self.get_output_path(index)
            if not os.path.lexists(path):
                continue
            if record is None or index >= len(record.output_digests):
                reason = "has no record of the input and options that made it"
            elif not self.matches_record(record, index):
                reason = "has been modified since it was written"
            elif record.input_digest != input_digest:
                reason = "was made from a different input"
            elif record.options_digest != self.options_digest:
                reason = "was made with different options"
            else:
                continue
            raise OutputError(f"Conflict: {path} exists and {reason}. Choose another output, or add --overwrite.")

    def matches_record(self, record: OutputRecord, index: int) -> bool:
        """Return whether output `index` has the content that `record` lists."""
        path = self.get_output_path(index)
        return index < len(record.output_digests) and path.is_file() and hash_file(path) == record.output_digests[index]


ResultCallback = Callable[[FileTask, TaskResult], None]
