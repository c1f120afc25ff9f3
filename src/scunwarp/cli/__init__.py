"""The `scunwarp` command. Its modules import torch only once there is work to do."""

import atexit
import gc
import signal
import sys
import warnings
from typing import Annotated, Any

import typer

from scunwarp import __version__
from scunwarp.cli import commands, export, slides, train
from scunwarp.cli.help_text import replace_type_labels
from scunwarp.cli.output import print_error
from scunwarp.errors import ScunwarpError

_GC_THRESHOLD = 20_000  # allocations between collections; CPython's default is 700 or 2,000

app = typer.Typer(
    help="Turn a slanted, small or blurry picture of a screen into a straight, sharp one.",
    epilog="Example: scunwarp unwarp photos/ -o talk.pdf",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command("unwarp", no_args_is_help=True)(commands.run_unwarp)
app.command("slides", no_args_is_help=True)(slides.run_slides)
app.command("upscale", no_args_is_help=True)(commands.run_upscale)
app.command("warp", no_args_is_help=True)(commands.run_warp)
app.command("estimate", no_args_is_help=True)(commands.run_estimate)
app.command("export", no_args_is_help=True)(export.run_export)
app.command("web")(commands.run_web)
app.add_typer(train.app, name="train")


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(f"scunwarp {__version__}")
        raise typer.Exit


@app.callback()
def _handle_global_options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    pass


def main() -> None:
    """Run the command in `sys.argv`, and exit with its status."""
    _handle_termination_as_interrupt()
    # Torch's modules hold over 150,000 objects, which the collector would traverse during import and again at exit.
    gc.set_threshold(_GC_THRESHOLD)
    atexit.register(gc.freeze)
    command = typer.main.get_command(app)
    replace_type_labels(command)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="PIL")  # about unused metadata, or damage that raises an error anyway
        warnings.showwarning = _print_warning
        try:
            command(prog_name="scunwarp")
        except ScunwarpError as error:
            print_error(str(error))
            sys.exit(1)


def _handle_termination_as_interrupt() -> None:
    """Make SIGTERM and SIGHUP remove temporary files, as Ctrl-C does. Under `nohup`, SIGHUP stays ignored."""
    for name in ("SIGTERM", "SIGHUP"):
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) != signal.SIG_IGN:
            signal.signal(getattr(signal, name), signal.default_int_handler)


def _print_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    print_error(f"warning: {message}")
