"""The parts of a command's summary that ask the user to check something."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path

from scunwarp._runtime.paths import is_directory
from scunwarp.batch.destinations import OutputEntry, format_count
from scunwarp.cli.output import print_message
from scunwarp.constants import HIGH_CONFIDENCE_THRESHOLD

_MAX_LISTED_NAMES = 3


def report_low_confidence(outputs: Iterable[OutputEntry], estimates_path: Path | None) -> None:
    """List the outputs that may show the wrong region, and say how to correct them."""
    labels_by_source = defaultdict(list)
    for output in outputs:
        if output.confidence < HIGH_CONFIDENCE_THRESHOLD:
            labels_by_source[output.source].append(output.label)
    if not labels_by_source:
        return
    print_message(f"Low confidence in the screen's corners in {format_count(len(labels_by_source), 'photo')}. Check:")
    for source, labels in labels_by_source.items():
        print_message(f"  {source} -> {', '.join(labels)}")
    if estimates_path:
        print_message(f'To correct a photo, edit or add its "corners" in {estimates_path}, and rerun with --overwrite.')
    else:
        print_message('To correct them, run `scunwarp estimate PHOTO... > screens.jsonl`, edit the "corners" in that')
        print_message("file, and rerun this command with `--estimates screens.jsonl --overwrite`.")


def report_skipped_paths(paths: Iterable[Path], print_line: Callable[[str], None] = print_message) -> None:
    """Name the files and directories that `collect_inputs` did not read."""
    names_by_reason = defaultdict(list)
    for path in paths:
        if not is_directory(path):
            reason = "files that are not images"
        elif path.is_symlink():
            reason = "links to directories (pass them as inputs to read them)"
        else:
            reason = "subdirectories (--recursive reads them)"
        names_by_reason[reason].append(path.name)
    for reason, names in names_by_reason.items():
        remainder = f" and {len(names) - _MAX_LISTED_NAMES} more" if len(names) > _MAX_LISTED_NAMES else ""
        print_line(f"Ignored {reason}: {', '.join(names[:_MAX_LISTED_NAMES])}{remainder}.")
