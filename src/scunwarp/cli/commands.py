"""The commands that process images. Each validates its options and builds a job."""

import json
import math
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from scunwarp._runtime import extras
from scunwarp._runtime.paths import expand_user
from scunwarp.batch.inputs import collect_inputs
from scunwarp.batch.jobs import UnwarpJob, UpscaleJob, WarpJob
from scunwarp.batch.model_options import ModelOptions
from scunwarp.batch.planning import OutputOptions
from scunwarp.batch.tasks import TaskResult
from scunwarp.cli import options
from scunwarp.cli.output import print_error, show_progress
from scunwarp.cli.runner import BatchRunner, RayOptions
from scunwarp.cli.summary import report_skipped_paths
from scunwarp.errors import InputError

_QUARTER_TURN_DEGREES = 90
_FULL_TURN_DEGREES = 360
_ASPECT_TOLERANCE = 0.01
_MAX_PORT = 65535


def run_unwarp(
    inputs: options.Inputs,
    output: options.Output,
    corners: Annotated[
        str | None, Option(metavar="X,Y,...", help="The screen's four corners, in any order, for every input.")
    ] = None,
    estimates: Annotated[
        Path | None, Option(metavar="FILE", help="Each photo's corners, as `scunwarp estimate` prints them.")
    ] = None,
    all_screens: Annotated[bool, Option("--all", help="Every screen in each photo, not only the main one.")] = False,
    size: options.Size = None,
    scale: options.Scale = None,
    aspect: Annotated[str | None, Option(metavar="W:H", help="The output's aspect ratio, such as 16:9.")] = None,
    rotate: Annotated[int, Option(metavar="DEGREES", help="Rotate the output clockwise: 90, 180 or 270.")] = 0,
    tone: Annotated[bool, Option("--tone", help="Remove a colour cast and uneven light.")] = False,
    no_restore: Annotated[bool, Option("--no-restore", help="Keep the moiré, noise and blur.")] = False,
    ocr_language: options.OcrLanguage = None,
    format_name: options.Format = None,
    recursive: options.Recursive = False,
    overwrite: options.Overwrite = False,
    model: options.Model = "default",
    finder: options.Finder = None,
    revision: options.Revision = None,
    device: options.Device = "auto",
    ray: options.Ray = False,
    ray_address: options.RayAddress = None,
    workers: options.Workers = None,
) -> None:
    """Find the screen in each photo, and make it straight and sharp.

    Examples:
      scunwarp unwarp photo.jpg -o screen.png
      scunwarp unwarp photos/ -o talk.pdf --tone --aspect 16:9 --ocr eng
      scunwarp unwarp photo.jpg -o screen.png --corners 80,60,910,95,890,620,70,570
      scunwarp unwarp photos/ -o talk.pdf --estimates screens.jsonl
    """
    from scunwarp.batch.screen_records import ScreenRecord
    from scunwarp.cli.parsing import parse_aspect, parse_corners, parse_scale, parse_size

    _check_exclusive(corners=corners, all=all_screens or None)
    _check_exclusive(corners=corners, estimates=estimates)
    _check_exclusive(size=size, scale=scale)
    if rotate % _QUARTER_TURN_DEGREES:
        raise InputError(f"--rotate must be a multiple of 90; got {rotate}.")
    job = UnwarpJob(
        screens=None if corners is None else {None: [ScreenRecord(parse_corners(corners).tolist())]},
        all_screens=all_screens,
        size=None if size is None else parse_size(size),
        scale=None if scale is None else parse_scale(scale),
        aspect=None if aspect is None else parse_aspect(aspect),
        rotation=rotate % _FULL_TURN_DEGREES,
        tone=tone,
        restore=not no_restore,
    )
    if job.size and job.aspect and not math.isclose(job.size[0] / job.size[1], job.aspect, rel_tol=_ASPECT_TOLERANCE):
        raise InputError(f"--size and --aspect must agree; got --size {size} --aspect {aspect}.")
    runner = BatchRunner(
        OutputOptions(output, format_name, overwrite, ocr_language),
        ModelOptions(model, revision, device, finder),
        recursive,
        RayOptions.from_flags(ray, ray_address, workers),
    )
    runner.run_job(job, inputs, estimates and expand_user(estimates))


def run_upscale(
    inputs: options.Inputs,
    output: options.Output,
    scale: options.Scale = None,
    size: options.Size = None,
    format_name: options.Format = None,
    recursive: options.Recursive = False,
    overwrite: options.Overwrite = False,
    model: options.Model = "default",
    revision: options.Revision = None,
    device: options.Device = "auto",
    ray: options.Ray = False,
    ray_address: options.RayAddress = None,
    workers: options.Workers = None,
) -> None:
    """Upscale screenshots by any factor.

    Examples:
      scunwarp upscale small.png -o large.png --scale 2.5
      scunwarp upscale frames/ -o sharp/ --size 1920x1080
    """
    from scunwarp.cli.parsing import parse_scale, parse_size

    if size is None and scale is None:
        raise InputError("One of --scale and --size is required, as in --scale 2 or --size 1920x1080.")
    _check_exclusive(size=size, scale=scale)
    job = UpscaleJob(None if size is None else parse_size(size), None if scale is None else parse_scale(scale))
    runner = BatchRunner(
        OutputOptions(output, format_name, overwrite),
        ModelOptions(model, revision, device),
        recursive,
        RayOptions.from_flags(ray, ray_address, workers),
    )
    runner.run_job(job, inputs)


def run_warp(
    inputs: options.Inputs,
    output: options.Output,
    matrix: Annotated[
        str,
        Option(
            metavar="FILE_OR_NUMBERS",
            help="From source to output pixels: nine or six numbers, or a JSON, .npy, CSV, OpenCV or text file.",
        ),
    ],
    size: options.Size = None,
    format_name: options.Format = None,
    recursive: options.Recursive = False,
    overwrite: options.Overwrite = False,
    model: options.Model = "default",
    revision: options.Revision = None,
    device: options.Device = "auto",
) -> None:
    """Apply a known homography, as cv2.warpPerspective does but sharply. The default size is the bounding box.

    Examples:
      scunwarp warp photo.jpg -o out.png --matrix H.npy --size 1920x1080
      scunwarp warp photo.jpg -o out.png --matrix 2,0.1,0,0,2,0,0,0,1
    """
    from scunwarp.cli.matrices import read_matrix
    from scunwarp.cli.parsing import parse_size

    job = WarpJob(read_matrix(matrix).matrix.tolist(), None if size is None else parse_size(size))
    runner = BatchRunner(
        OutputOptions(output, format_name, overwrite), ModelOptions(model, revision, device), recursive
    )
    runner.run_job(job, inputs)


def run_estimate(
    inputs: options.Inputs,
    recursive: options.Recursive = False,
    model: options.Model = "default",
    finder: options.Finder = None,
    revision: options.Revision = None,
    device: options.Device = "auto",
) -> None:
    """Print where the screens are, as one line of JSON for each image.

    Examples:
      scunwarp estimate photo.jpg
      scunwarp estimate photos/ > screens.jsonl
    """
    from scunwarp.batch.prefetch import prefetch_inputs
    from scunwarp.batch.screen_records import format_estimate

    collected_inputs = collect_inputs(inputs, recursive=recursive)
    paths, failure_count = list(collected_inputs.images), 0
    with show_progress(len(paths)) as set_completed, prefetch_inputs(paths) as opened_inputs:
        estimator = ModelOptions(model, revision, device, finder).build_unwarper().estimator
        for index, (path, opened_input) in enumerate(zip(paths, opened_inputs, strict=True)):
            try:
                frame_estimates = [estimator.estimate_all(frame) for frame in opened_input.result().frames]
            except Exception as error:  # one bad file does not stop the others
                result = TaskResult.from_error(error)
                if result.is_fatal:
                    raise
                print_error(f"{path}: {result.error}")
                failure_count += 1
                frame_estimates = []
            for frame_index, estimates in enumerate(frame_estimates):
                main, *others = map(format_estimate, estimates)
                print(json.dumps({"file": str(path), "frame": frame_index, **main, "others": others}), flush=True)
            set_completed(index + 1)
    report_skipped_paths(collected_inputs.skipped, print_error)
    raise typer.Exit(1 if failure_count else 0)


def run_web(
    port: Annotated[int | None, Option(min=1, max=_MAX_PORT, help="Default: the first free port from 7860.")] = None,
    browser: Annotated[bool, Option(help="Open the page in your browser.")] = True,
    model: options.Model = "default",
    finder: options.Finder = None,
    revision: options.Revision = None,
    device: options.Device = "auto",
) -> None:
    """Open a page where you drop photos, correct their corners and download the results (needs the web extra).

    Example:
      scunwarp web --port 8000
    """
    extras.require_extra("web")
    from scunwarp.web.server import serve

    serve(ModelOptions(model, revision, device, finder).build_unwarper(), port, open_browser=browser)


def _check_exclusive(**values: object) -> None:
    """Raise `InputError` if none of `values`, keyed by option name, is None."""
    if all(value is not None for value in values.values()):
        names = " and ".join(f"--{name}" for name in values)
        given = " ".join(f"--{name}" if value is True else f"--{name} {value}" for name, value in values.items())
        raise InputError(f"{names} are mutually exclusive; got {given}.")
