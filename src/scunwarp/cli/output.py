"""Terminal output. File names stay text: neither markup nor escape sequences in them take effect."""

import io
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_SPEED_ESTIMATE_SECONDS = 600


def print_message(message: str) -> None:
    """Print one line to standard output."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # the default of standard error
    print(_escape_control_characters(message))


def print_error(message: str) -> None:
    """Print one line to standard error."""
    print(f"scunwarp: {_escape_control_characters(message)}", file=sys.stderr)


@contextmanager
def show_progress(total: int) -> Iterator[Callable[[float], None]]:
    """Show a progress bar if standard error is a terminal. Yield a thread-safe function that sets the count done."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich import console, progress

    with progress.Progress(
        progress.SpinnerColumn(),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        console=console.Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
        speed_estimate_period=_SPEED_ESTIMATE_SECONDS,
    ) as progress_bar:
        task_id = progress_bar.add_task("", total=total)
        yield lambda completed: progress_bar.update(task_id, completed=completed)


def _escape_control_characters(message: str) -> str:
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in message)
