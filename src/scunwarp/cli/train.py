"""`scunwarp train`."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from scunwarp.batch.inputs import collect_inputs
from scunwarp.cli.options import Device
from scunwarp.cli.output import print_message
from scunwarp.errors import InputError, OutputError

if TYPE_CHECKING:
    from scunwarp.training.trainer import ReportCallback, TrainingReport

app = typer.Typer(help="Build the corpus, train the networks, or fine-tune on your screenshots.", no_args_is_help=True)

DEFAULT_CORPUS_PATH = Path("corpus.zip")
INITIAL_RATE, FINE_TUNING_RATE = 2e-3, 5e-4
CORPUS_COMMANDS = {
    "finder": "Train the network that finds screens: the proposer and the error estimator E.",
    "restorer": "Train the network that removes moiré, the pixel grid, noise, blur and compression.",
    "tone": "Train the network that corrects colour cast and uneven light.",
}

OutputDirectory = Annotated[Path, Option("--output", "-o", help="The directory for the weights. A run there resumes.")]
Minutes = Annotated[float, Option(help="The whole run's time budget, over all of its resumptions.")]
Steps = Annotated[int | None, Option(help="A budget in steps instead, which makes the run repeatable.")]
CorpusFile = Annotated[Path | None, Option(help="The packed corpus. Default: corpus.zip, built if it is missing.")]
Init = Annotated[str | None, Option(metavar="NAME", help="Start from these weights: default, a directory or a repo.")]
Compiled = Annotated[bool, Option("--compile", help="Faster in long runs; needs a C++ compiler.")]
Rate = Annotated[float | None, Option(help="The peak learning rate. Default: 0.002, or 0.0005 from trained weights.")]
Seed = Annotated[int, Option(min=0, max=2**31, help="The seed of all random choices.")]


@app.command("corpus")
def build_corpus(
    output: Annotated[Path, Option("--output", "-o", help="The file to write.")] = DEFAULT_CORPUS_PATH,
    packages: Annotated[Path | None, Option(help="A directory in which to keep the unpacked packages.")] = None,
    seed: Seed = 0,
) -> None:
    """Pack screenshots, rendered pages, photographs and fonts into one file. Needs Debian with chromium.

    Example:
      scunwarp train corpus -o corpus.zip
    """
    from scunwarp.training.corpus.build import write_corpus

    if output.exists():
        raise OutputError(f"{output} exists. Delete it or choose another --output.")
    print_message(f"Building {output} from Debian's packages; this takes a few minutes.")
    with tempfile.TemporaryDirectory() as temporary_directory:
        write_corpus(output, packages or Path(temporary_directory), seed, print_message)


@app.command("sten", no_args_is_help=True)
def run_sten_training(
    output: OutputDirectory,
    minutes: Minutes = 60,
    steps: Steps = None,
    corpus: CorpusFile = None,
    images: Annotated[Path | None, Option(help="Fine-tune on this directory of sharp screenshots.")] = None,
    init: Init = None,
    config: Annotated[str | None, Option(metavar="NAME", help="A preset, such as paper-rdn or fourier.")] = None,
    compiled: Compiled = False,
    rate: Rate = None,
    seed: Seed = 0,
    device: Device = "auto",
) -> None:
    """Train the network that upsamples.

    Examples:
      scunwarp train sten -o run --minutes 120
      scunwarp train sten -o tuned --images screenshots/ --minutes 10
    """
    from scunwarp.nn.config import PRESETS
    from scunwarp.training.runs import train_sten
    from scunwarp.training.trainer import Schedule

    if config is not None and config not in PRESETS:
        raise InputError(f"--config must be one of {', '.join(PRESETS)}; got {config!r}.")
    if images and not config:
        init = init or "default"
    schedule = Schedule(minutes, _get_rate(rate, init), seed, steps, compiled=compiled)
    image_paths = list(collect_inputs([images], recursive=True).images) if images else []
    with _show_progress(output) as report:
        train_sten(
            output,
            schedule,
            corpus=corpus if images else _ensure_corpus(corpus, seed),
            images=image_paths,
            init=init,
            config=PRESETS[config] if config else None,
            device=device,
            report=report,
        )


def run_corpus_training(
    context: typer.Context,
    output: OutputDirectory,
    minutes: Minutes = 60,
    steps: Steps = None,
    corpus: CorpusFile = None,
    init: Init = None,
    compiled: Compiled = False,
    rate: Rate = None,
    seed: Seed = 0,
    device: Device = "auto",
) -> None:
    """Train the network that the subcommand names."""
    from scunwarp.training.runs import train_on_corpus
    from scunwarp.training.trainer import Schedule

    schedule = Schedule(minutes, _get_rate(rate, init), seed, steps, compiled=compiled)
    role, corpus = str(context.command.name), _ensure_corpus(corpus, seed)
    with _show_progress(output) as report:
        train_on_corpus(role, output, schedule, corpus=corpus, init=init, device=device, report=report)


for _role, _summary in CORPUS_COMMANDS.items():
    _help = f"{_summary}\n\nExample:\n  scunwarp train {_role} -o run --minutes 60"
    app.command(_role, help=_help, no_args_is_help=True)(run_corpus_training)


def _get_rate(rate: float | None, init: str | None) -> float:
    return rate if rate is not None else FINE_TUNING_RATE if init else INITIAL_RATE


def _ensure_corpus(corpus: Path | None, seed: int) -> Path:
    if corpus is None and not DEFAULT_CORPUS_PATH.exists():
        build_corpus(seed=seed)
    return corpus or DEFAULT_CORPUS_PATH


@contextmanager
def _show_progress(output_directory: Path) -> Iterator[ReportCallback]:
    """Show a progress bar on a terminal, and print a line for each validation."""
    from rich.progress import Progress

    with Progress(transient=True) as bar:
        task = bar.add_task("Loading", total=1)

        def print_report(report: TrainingReport) -> None:
            bar.update(task, completed=report.progress, description=f"Step {report.step}")
            if report.figures:
                metrics = ", ".join(f"{name} {value:.2f}" for name, value in report.figures.items())
                print(f"step {report.step}, {report.minutes:.1f} min, loss {report.loss:.4f}: {metrics}", flush=True)

        yield print_report
    print_message(f"Done. Use the weights with --model {output_directory}")
