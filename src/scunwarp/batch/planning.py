"""Turn the inputs and the output options into tasks. Every check that needs no pixels happens here."""

from dataclasses import dataclass
from pathlib import Path

from scunwarp.batch.destinations import Destination, ImageDestination, PdfDestination, get_page_path
from scunwarp.batch.inputs import Inputs
from scunwarp.batch.jobs import Job, describe_job
from scunwarp.batch.model_options import ModelOptions
from scunwarp.batch.output_paths import (
    OutputKind,
    assign_output_paths,
    check_inputs_preserved,
    check_output_directory,
    check_output_file,
    resolve_output,
)
from scunwarp.batch.provenance import hash_json
from scunwarp.batch.tasks import FileTask
from scunwarp.errors import InputError
from scunwarp.images import formats


@dataclass(frozen=True)
class OutputOptions:
    """The values of `--output`, `--format`, `--overwrite` and `--ocr`."""

    output: str
    format_name: str | None = None
    overwrite: bool = False
    ocr_language: str | None = None


def plan_destination(
    inputs: Inputs, jobs: dict[Path, Job], output_options: OutputOptions, model_options: ModelOptions
) -> Destination:
    """Create a task for each input and its job in `jobs`.

    Raises:
        InputError: The options do not apply to this kind of output.
        LimitError: A job's `size` exceeds the limit of the output format.
        OutputError: The output is not writable, exists already, or would overwrite an input.
    """
    sources, overwrite = list(inputs.images), output_options.overwrite
    path, kind = resolve_output(output_options.output, single_input=len(sources) == 1 and not inputs.directories)
    suffix = select_suffix(path, kind, output_options)
    for size in {job.size for job in jobs.values() if job.size}:
        formats.check_format_size(suffix, size)
    weights = model_options.identify_weights()
    digests = {source: hash_json([describe_job(job), weights]) for source, job in jobs.items()}

    if kind == "directory":
        check_output_directory(path, inputs.directories)
        targets = assign_output_paths(inputs.images, path, suffix)
        check_inputs_preserved(targets.values(), sources)
    elif kind == "image" and len(sources) > 1:
        raise InputError(f"--output must be a directory or a .pdf for {len(sources)} inputs; got {path}.")
    else:
        check_output_file(path, sources, overwrite=overwrite)
        targets = {
            source: get_page_path(path, source, digests[source]) if kind == "pdf" else path for source in sources
        }

    tasks = [
        FileTask(source, target, jobs[source], digests[source], overwrite or kind == "pdf", kind != "image")
        for source, target in targets.items()
    ]
    if kind == "pdf":
        return PdfDestination(path, tasks, overwrite, output_options.ocr_language)
    return ImageDestination(path, tasks)


def select_suffix(path: Path, kind: OutputKind, options: OutputOptions) -> str:
    """Return the suffix of the output format, after checking that the options apply to it."""
    if options.format_name and kind != "directory":
        raise InputError(f"--format applies to an output directory; got the file {path}, whose suffix sets the format.")
    if options.ocr_language is not None:
        if kind != "pdf":
            raise InputError(f"--ocr requires a .pdf as --output; got {path}.")
        from scunwarp.images.ocr import check_ocr_language

        check_ocr_language(options.ocr_language)
    suffix = f".{(options.format_name or 'png').lstrip('.').lower()}" if kind == "directory" else path.suffix
    if kind != "pdf":
        formats.get_output_format(suffix)
    return suffix
