"""Run tasks in this process. Decoding and encoding overlap with the networks, on one thread each.

At most two decoded inputs and two rendered outputs are in memory, however many tasks there are.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from threading import Event
from typing import TYPE_CHECKING

from scunwarp.batch.jobs import RenderedOutput
from scunwarp.batch.prefetch import OpenedInput, prefetch_inputs
from scunwarp.batch.tasks import FileTask, ResultCallback
from scunwarp.batch.writer import OutputWriter

if TYPE_CHECKING:
    from scunwarp.unwarper import Unwarper


def run_tasks(tasks: Sequence[FileTask], get_unwarper: Callable[[], Unwarper], on_result: ResultCallback) -> None:
    """Run `tasks` in order, stopping at the first fatal error.

    `on_result` is called on the encoder thread as soon as a task's outputs are on disk, even during an interrupt.
    """
    has_fatal_error = Event()
    pending_writes: list[Future[None]] = []

    def wait_for_writes() -> None:
        while pending_writes:
            pending_writes.pop(0).result()

    def finish_task(writer: OutputWriter) -> None:
        if has_fatal_error.is_set():
            writer.discard()
            return
        result = writer.finish()
        if result.is_fatal:
            has_fatal_error.set()
        on_result(writer.task, result)

    with (
        prefetch_inputs([task.source for task in tasks]) as inputs,
        ThreadPoolExecutor(1, "scunwarp-encoder") as encoder,
    ):
        unwarper = get_unwarper()
        for task, opened_input in zip(tasks, inputs, strict=True):
            writer = OutputWriter(task)
            try:
                for output in _render_outputs(writer, opened_input, unwarper):
                    wait_for_writes()
                    pending_writes.append(encoder.submit(writer.stage_output, *output))
                pending_writes.append(encoder.submit(finish_task, writer))
            except BaseException:
                encoder.submit(writer.discard)
                raise
            if writer.error:
                wait_for_writes()
            if has_fatal_error.is_set():
                break
        wait_for_writes()


def _render_outputs(writer: OutputWriter, future: Future[OpenedInput], unwarper: Unwarper) -> Iterator[RenderedOutput]:
    try:
        opened_input = future.result()
        writer.input_digest = opened_input.digest
        for frame_index, frame in enumerate(opened_input.frames):
            if writer.error:
                return
            yield from writer.task.job.render_frame(unwarper, frame, frame_index, writer.task.target.suffix)
    except Exception as error:  # whatever one file does to a decoder or to memory, the others still run
        writer.error = error
