"""Run a job on files, and report the outcome."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

import typer

from scunwarp._runtime.paths import expand_user
from scunwarp.batch.destinations import Destination, TaskResults
from scunwarp.batch.inputs import collect_inputs
from scunwarp.batch.jobs import Job, UnwarpJob
from scunwarp.batch.model_options import ModelOptions
from scunwarp.batch.planning import OutputOptions, plan_destination
from scunwarp.batch.tasks import FileTask, TaskResult
from scunwarp.cli.output import print_error, print_message, show_progress
from scunwarp.cli.summary import report_low_confidence, report_skipped_paths
from scunwarp.errors import InputError, ScunwarpError

INTERRUPTED_EXIT_STATUS = 130


@dataclass(frozen=True)
class RayOptions:
    """The values of `--ray-address` and `--workers`."""

    address: str | None
    worker_count: int | None

    @classmethod
    def from_flags(cls, use_ray: bool, address: str | None, worker_count: int | None) -> RayOptions | None:
        """Return None unless the flags select Ray."""
        if use_ray or address:
            return cls(address, worker_count)
        if worker_count:
            raise InputError(f"--workers {worker_count} requires --ray or --ray-address.")
        return None


@dataclass(frozen=True)
class BatchRunner:
    """The options that `unwarp`, `upscale` and `warp` share."""

    output_options: OutputOptions
    model_options: ModelOptions
    recursive: bool
    ray_options: RayOptions | None = None

    def run_job(self, job: Job, paths: list[Path], estimates_path: Path | None = None) -> None:
        """Run `job` on the images in `paths`, print a summary of what is on disk, and exit."""
        output_path = expand_user(self.output_options.output) if self.output_options.output else None
        inputs = collect_inputs(paths, recursive=self.recursive, output_directory=output_path)
        jobs = dict.fromkeys(inputs.images, job)
        if estimates_path and isinstance(job, UnwarpJob):
            from scunwarp.cli.estimates_file import read_estimates

            for source, screens in read_estimates(estimates_path, inputs.images).items():
                jobs[source] = replace(job, screens=screens)
        destination = plan_destination(inputs, jobs, self.output_options, self.model_options)
        task_count = len(destination.tasks)
        results: TaskResults = {}
        try:
            self._run_tasks(destination, results)
            with show_progress(task_count) as set_completed:
                destination.finish(results, lambda fraction: set_completed(fraction * task_count))
        except KeyboardInterrupt:
            print_error(f"Interrupted after {len(results)} of {task_count} inputs. Rerun the command to finish.")
            raise typer.Exit(INTERRUPTED_EXIT_STATUS) from None
        finally:
            for line in destination.summarize(results):
                print_message(line)
            report_low_confidence(destination.list_outputs(results), estimates_path)
        report_skipped_paths(inputs.skipped)
        failure_count = sum(result.error is not None for result in results.values())
        if failure_count and task_count > 1:
            print_error(f"{failure_count} of {task_count} inputs failed; see above.")
        raise typer.Exit(1 if failure_count else 0)

    def _run_tasks(self, destination: Destination, results: TaskResults) -> None:
        """Add each task's result to `results`. Raise the first fatal error."""
        with show_progress(len(destination.tasks)) as set_completed:

            def record_result(task: FileTask, result: TaskResult) -> None:
                results[task] = result
                set_completed(len(results))
                if result.error and not result.is_fatal:
                    print_error(f"{task.source}: {result.error}")

            for task in destination.tasks:
                try:
                    if result := destination.find_earlier_result(task):
                        record_result(task, result)
                except (ScunwarpError, OSError) as error:
                    record_result(task, TaskResult.from_error(error))
            pending_tasks = [task for task in destination.tasks if task not in results]
            if pending_tasks and self.ray_options:
                from scunwarp.batch.cluster import run_tasks_on_ray

                address, worker_count = self.ray_options.address, self.ray_options.worker_count
                run_tasks_on_ray(
                    pending_tasks, self.model_options, record_result, address=address, worker_count=worker_count
                )
            elif pending_tasks:
                from scunwarp.batch.pipeline import run_tasks

                run_tasks(pending_tasks, self.model_options.build_unwarper, record_result)
        for result in results.values():
            if result.is_fatal:
                raise ScunwarpError(result.error)
