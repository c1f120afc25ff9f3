"""The `scunwarp slides` command."""

from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from scunwarp._runtime.extras import require_extra
from scunwarp._runtime.paths import expand_user
from scunwarp.batch.inputs import collect_inputs
from scunwarp.batch.model_options import ModelOptions
from scunwarp.batch.planning import OutputOptions
from scunwarp.batch.slide_writer import SlideWriter, plan_slide_writer
from scunwarp.cli import options
from scunwarp.cli.output import print_error, print_message, show_progress
from scunwarp.cli.summary import report_skipped_paths
from scunwarp.constants import HIGH_CONFIDENCE_THRESHOLD
from scunwarp.errors import InputError
from scunwarp.slides.video import VIDEO_SUFFIXES

_INTERRUPTED_STATUS = 130
_OCR_PERCENT = 15  # of the progress bar


def run_slides(
    paths: Annotated[
        list[Path], typer.Argument(metavar="INPUT", readable=False, help="Videos, photos, or directories of them.")
    ],
    output: Annotated[
        str,
        typer.Option("--output", "-o", metavar="OUTPUT", help="A .pdf, or a directory for slide-001.png and so on."),
    ],
    ocr_language: options.OcrLanguage = None,
    no_tone: Annotated[bool, typer.Option("--no-tone", help="Keep the color cast and uneven light.")] = False,
    format_name: options.Format = None,
    recursive: options.Recursive = False,
    overwrite: options.Overwrite = False,
    model: options.Model = "default",
    finder: options.Finder = None,
    revision: options.Revision = None,
    device: options.Device = "auto",
) -> None:
    """Extract each slide of a talk once, from a recording or photos. Videos need the video extra.

    Examples:
      scunwarp slides talk.mp4 -o talk.pdf --ocr eng
      scunwarp slides photos/ -o slides/
    """
    inputs = collect_inputs(
        paths, recursive=recursive, output_directory=expand_user(output), extra_suffixes=VIDEO_SUFFIXES
    )
    if any(path.suffix.lower() in VIDEO_SUFFIXES for path in inputs.images):
        require_extra("video")
    with TemporaryDirectory(prefix="scunwarp-pages-") as page_directory:
        output_options = OutputOptions(output, format_name, overwrite, ocr_language)
        writer = plan_slide_writer(inputs, output_options, Path(page_directory))
        report_skipped_paths(inputs.skipped)
        model_options = ModelOptions(model, revision, device, finder)
        try:
            _write_slides(list(inputs.images), writer, model_options, not no_tone, ocr_language is not None)
        except KeyboardInterrupt:
            print_error("Interrupted before the output was complete.")
            raise typer.Exit(_INTERRUPTED_STATUS) from None


def _write_slides(
    paths: list[Path], writer: SlideWriter, model_options: ModelOptions, tone: bool, has_ocr: bool
) -> None:
    """Write the slides and print the summary. Raise afterwards if an input failed or there is no slide."""
    from scunwarp.slides.extraction import extract_slides

    labels, uncertain_labels, used_paths = [], [], set[Path | int]()
    failure, span = None, 100 - _OCR_PERCENT * has_ocr
    with show_progress(100) as set_percent:
        unwarper = model_options.build_unwarper()
        slides = extract_slides(paths, unwarper=unwarper, tone=tone, progress=lambda done: set_percent(span * done))
        try:
            with closing(slides):
                for slide in slides:
                    labels.append(writer.add_slide(slide))
                    used_paths.update(slide.sources)
                    if slide.confidence < HIGH_CONFIDENCE_THRESHOLD:
                        uncertain_labels.append(labels[-1])
        except InputError as error:
            failure = error
        if not labels:
            raise failure or InputError("No slide was found. For a photo, give `scunwarp unwarp` its --corners.")
        lines = writer.finish(lambda done: set_percent(span + (100 - span) * done), is_complete=failure is None)
    if uncertain_labels:
        lines.append(f"Low confidence in the screen's corners. Check {', '.join(uncertain_labels)}.")
    if unused_paths := [str(path) for path in paths if path not in used_paths]:
        lines.append(f"No slide was found in {', '.join(unused_paths)}.")
    for line in lines:
        print_message(line)
    if failure:
        raise failure
