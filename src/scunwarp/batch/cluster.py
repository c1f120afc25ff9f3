"""Run tasks on Ray Data."""

import logging
import os
import pickle
import signal
import site
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from scunwarp._runtime import extras
from scunwarp._runtime.environment import override_environment
from scunwarp.batch.model_options import ModelOptions
from scunwarp.batch.pipeline import run_tasks
from scunwarp.batch.tasks import FileTask, ResultCallback, TaskResult
from scunwarp.errors import ExternalToolError, NetworkError, ScunwarpError

_CLIENT_ENVIRONMENT = {"RAY_BACKEND_LOG_LEVEL": "fatal"}  # keeps Ray's internal logs off the terminal
_LOCAL_ENVIRONMENT = {
    **_CLIENT_ENVIRONMENT,
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on every platform, this makes Ray listen on loopback only
}
_HOME_VARIABLE = "USERPROFILE" if os.name == "nt" else "HOME"
_MAX_ATTEMPTS = 2
_MAX_BLOCK_COUNT = 4096  # Ray schedules, reports and retries one block of tasks at a time


def run_tasks_on_ray(
    tasks: Sequence[FileTask],
    model_options: ModelOptions,
    on_result: ResultCallback,
    *,
    address: str | None,
    worker_count: int | None,
) -> None:
    """Run `tasks` in any order, stopping at the first fatal error. With no `address`, start a private local Ray.

    Raises:
        NetworkError: The cluster at `address` is unreachable.
        ExternalToolError: The Ray job failed.
    """
    extras.require_extra("ray")
    with _connect_to_ray(address, worker_count) as ray:
        resources = ray.cluster_resources()
        gpu_count = 0 if model_options.device == "cpu" else int(resources.get("GPU", 0))
        pool_size = max(1, min(len(tasks), worker_count or gpu_count or int(resources.get("CPU", 1))))
        # Paths are absolute because a worker has its own working directory. Rows are pickled because Ray Data stores
        # them in Arrow, which has no type for a dataclass or for a file name that is not UTF-8.
        absolute_tasks = (replace(task, source=task.source.absolute(), target=task.target.absolute()) for task in tasks)
        rows = [{"index": index, "task": pickle.dumps(task)} for index, task in enumerate(absolute_tasks)]
        attempt_counter = ray.remote(num_cpus=0, max_restarts=-1, max_task_retries=-1)(_AttemptCounter).remote()
        worker_environment = {} if address else {_HOME_VARIABLE: str(Path.home())}
        dataset = ray.data.from_items(rows, override_num_blocks=min(len(rows), _MAX_BLOCK_COUNT)).map(
            _TaskActor,
            fn_constructor_args=(model_options.make_paths_absolute(), attempt_counter, worker_environment),
            compute=ray.data.ActorPoolStrategy(min_size=1, max_size=pool_size, initial_size=pool_size),
            num_cpus=1,
            num_gpus=min(1, gpu_count / pool_size),
        )
        try:
            for row in dataset.iter_rows():
                result: TaskResult = pickle.loads(row["result"])
                on_result(tasks[row["index"]], result)
                if result.is_fatal:
                    break
        except ray.exceptions.RayError as error:
            reason = str(error).strip().splitlines()[-1]
            raise ExternalToolError(f"Ray job failed: {reason} Rerun the command to resume.") from error


class _AttemptCounter:
    """Counts each task's unfinished attempts. Ray alone would retry a file that kills its worker forever."""

    def __init__(self) -> None:
        self._attempt_counts: Counter[int] = Counter()

    def begin_attempt(self, index: int) -> bool:
        self._attempt_counts[index] += 1
        return self._attempt_counts[index] <= _MAX_ATTEMPTS

    def end_attempt(self, index: int) -> None:
        del self._attempt_counts[index]


class _TaskActor:
    def __init__(self, model_options: ModelOptions, attempt_counter: Any, environment: dict[str, str]) -> None:
        os.environ.update(environment)
        self._get_unwarper = cache(model_options.build_unwarper)
        self._attempt_counter = attempt_counter

    def __call__(self, row: dict[str, Any]) -> dict[str, Any]:
        import ray

        if ray.get(self._attempt_counter.begin_attempt.remote(row["index"])):
            result = self._run_task(pickle.loads(row["task"]))
            ray.get(self._attempt_counter.end_attempt.remote(row["index"]))
        else:
            result = TaskResult(error=f"{_MAX_ATTEMPTS} workers died on this file. It may need more memory.")
        return {"index": row["index"], "result": pickle.dumps(result)}

    def _run_task(self, task: FileTask) -> TaskResult:
        results: list[TaskResult] = []
        try:
            run_tasks([task], self._get_unwarper, lambda _, result: results.append(result))
        except ScunwarpError as error:  # an invalid device
            return TaskResult(error=str(error), is_fatal=True)
        return results[0]


@contextmanager
def _connect_to_ray(address: str | None, worker_count: int | None) -> Iterator[Any]:
    with (
        TemporaryDirectory() as temporary_home,
        override_environment(_CLIENT_ENVIRONMENT if address else _LOCAL_ENVIRONMENT),
        redirect_stdout(sys.stderr),  # Ray reports dead workers on standard output, where the summary goes
    ):
        import ray  # it reads the environment on import
        import ray.data

        logging_options: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}
        sigterm_handler = signal.getsignal(signal.SIGTERM)
        try:
            if address:
                try:
                    ray.init(address, **logging_options)
                except (ConnectionError, ValueError) as error:
                    raise NetworkError(f"Cannot connect to --ray-address {address}: {error}") from error
            else:
                # Even with usage reporting off, a new Ray queries cloud metadata servers unless its home directory
                # has a cluster config. So it starts in a temporary home, and `_TaskActor` restores the real one.
                Path(temporary_home, "ray_bootstrap_config.yaml").write_text("{}")
                with override_environment({_HOME_VARIABLE: temporary_home, "PYTHONUSERBASE": site.getuserbase()}):
                    ray.init("local", num_cpus=worker_count, include_dashboard=False, **logging_options)
            signal.signal(signal.SIGTERM, sigterm_handler)  # Ray's own handler prints a stack dump
            ray.data.DataContext.get_current().enable_progress_bars = False
            logging.getLogger("ray.data").setLevel(logging.CRITICAL)
            yield ray
        finally:
            ray.shutdown()
