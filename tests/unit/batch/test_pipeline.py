import subprocess
import sys
import threading
import weakref
from dataclasses import replace

import scunwarp.images
from scunwarp.batch.jobs import RenderedOutput
from scunwarp.batch.pipeline import run_tasks
from scunwarp.batch.tasks import FileTask
from scunwarp.images import loading
from tests.helpers.workspace import create_gray_image, read_gray_levels

TASK_COUNT = 8
TIMEOUT_SECONDS = 60


def test_run_tasks_overlaps_decoding_and_encoding_with_rendering_in_bounded_memory(tmp_path, monkeypatch):
    load_frame, encode_image = loading.load_frame, scunwarp.images.encode_image
    decoded, encoded = threading.Semaphore(0), threading.Semaphore(0)
    live_pictures, live_counts = weakref.WeakSet(), []

    def track_decoding(frame):
        picture = load_frame(frame)
        live_pictures.add(picture)
        decoded.release()
        return picture

    def track_encoding(*args):
        encoded.release()
        return encode_image(*args)

    class BlockingJob:
        """Finishes a frame only after the next input is decoded and the previous output is being encoded."""

        def render_frame(self, unwarper, frame, index, suffix):
            task_index = len(live_counts)
            for _ in range({0: 2, TASK_COUNT - 1: 0}.get(task_index, 1)):
                assert decoded.acquire(timeout=TIMEOUT_SECONDS)
            assert task_index == 0 or encoded.acquire(timeout=TIMEOUT_SECONDS)
            output = replace(frame)
            live_pictures.add(output)
            live_counts.append(len(live_pictures))
            yield RenderedOutput(output)

    monkeypatch.setattr(loading, "load_frame", track_decoding)
    monkeypatch.setattr(scunwarp.images, "encode_image", track_encoding)
    tasks, results = [], []
    for index in range(TASK_COUNT):
        create_gray_image(tmp_path / f"{index}.png", index)
        tasks.append(FileTask(tmp_path / f"{index}.png", tmp_path / f"out/{index}.png", BlockingJob(), "options"))
    run_tasks(tasks, lambda: None, lambda task, result: results.append((task, result.error)))
    assert results == [(task, None) for task in tasks]
    assert read_gray_levels(tmp_path / "out") == {f"{index}.png": index for index in range(TASK_COUNT)}
    assert max(live_counts) <= 4


def test_prefetch_inputs_decodes_the_first_file_without_importing_torch(tmp_path):
    create_gray_image(tmp_path / "a.jpg", 10)
    program = """
import sys, pathlib
from scunwarp.batch.prefetch import prefetch_inputs
with prefetch_inputs([pathlib.Path("a.jpg")]):
    pass
assert "scunwarp.images.decoders.jpeg" in sys.modules and "torch" not in sys.modules
"""
    result = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
