"""Write all the outputs of one input, or none."""

from __future__ import annotations

import os
from itertools import count
from typing import TYPE_CHECKING

from scunwarp._runtime.files import StagedFile, translate_write_errors
from scunwarp.batch.provenance import OutputRecord, hash_bytes, read_record, write_record
from scunwarp.batch.tasks import FileTask, TaskResult

if TYPE_CHECKING:
    from scunwarp.images import Picture


class OutputWriter:
    """Stages a task's outputs in temporary files, and renames them once all are complete.

    Attributes:
        input_digest: The digest of the task's source. Set it before calling `finish`.
        error: The task's first exception. Once it is set, nothing more is written.
    """

    def __init__(self, task: FileTask) -> None:
        self.task = task
        self.input_digest = ""
        self.error: Exception | None = None
        self._staged_files: list[StagedFile] = []
        self._output_digests: list[str] = []
        self._confidences: list[float] = []

    def stage_output(self, picture: Picture, confidence: float) -> None:
        """Encode the next output to a temporary file."""
        from scunwarp.images import encode_image

        if self.error:
            return
        try:
            data = encode_image(picture, self.task.target.suffix)
            self._staged_files.append(StagedFile(self.task.get_output_path(len(self._staged_files))))
            self._staged_files[-1].write(data)
            self._output_digests.append(hash_bytes(data))
            self._confidences.append(float(confidence))
        except Exception as error:
            self.error = error

    def finish(self) -> TaskResult:
        """Commit the staged outputs, unless the task has failed or one of them conflicts with an existing file."""
        try:
            return TaskResult.from_error(self.error) if self.error else self._commit_outputs()
        except Exception as error:
            return TaskResult.from_error(error)
        finally:
            self.discard()

    def discard(self) -> None:
        """Delete the temporary files."""
        for staged_file in self._staged_files:
            staged_file.discard()

    def _commit_outputs(self) -> TaskResult:
        task, output_count = self.task, len(self._staged_files)
        old_record = read_record(task.target)
        if not task.overwrite:
            task.check_conflicts(old_record, self.input_digest, output_count)
        removed_parts, stale_parts = self._classify_surplus_parts(old_record)
        # The record goes first and the first output last, so that a killed run is resumed without a false conflict.
        if task.is_resumable or output_count > 1:
            record = OutputRecord(self.input_digest, task.options_digest, self._output_digests, self._confidences)
            write_record(task.target, record)
        for staged_file in reversed(self._staged_files):
            staged_file.commit()
        for path in map(task.get_output_path, removed_parts):
            with translate_write_errors(path):
                path.unlink()
        return TaskResult(tuple(self._confidences), removed_parts=tuple(removed_parts), stale_parts=tuple(stale_parts))

    def _classify_surplus_parts(self, old_record: OutputRecord | None) -> tuple[list[int], list[int]]:
        """Split the existing parts beyond this task's last output into those to delete and those to keep."""
        removable_parts, stale_parts = [], []
        old_count = len(old_record.output_digests) if old_record else 0
        for index in count(len(self._staged_files)):
            if not os.path.lexists(self.task.get_output_path(index)):
                if index >= old_count:
                    break
            elif self.task.overwrite and old_record and self.task.matches_record(old_record, index):
                removable_parts.append(index)
            else:
                stale_parts.append(index)
        return removable_parts, stale_parts
