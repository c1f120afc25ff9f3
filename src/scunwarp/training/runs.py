"""Whole training runs, as the command line and notebooks start them."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from scunwarp._runtime.devices import resolve_device
from scunwarp.errors import InputError, NotFoundError
from scunwarp.images import ImageLike, load
from scunwarp.nn.config import STENConfig
from scunwarp.nn.finder import Finder
from scunwarp.nn.restorer import Restorer
from scunwarp.nn.sten import STEN
from scunwarp.nn.tone import ToneEstimator
from scunwarp.training.corpus import Corpus
from scunwarp.training.finder.pretrained import create_pretrained_finder
from scunwarp.training.finder.task import FinderTask
from scunwarp.training.restorer.task import RestorerTask
from scunwarp.training.sten.task import STENTask
from scunwarp.training.tone.task import ToneTask
from scunwarp.training.trainer import ReportCallback, Schedule, get_state_path, train_network
from scunwarp.weights import ModelSource, load_network
from scunwarp.weights.resolution import get_checkpoint_filename

VALIDATION_INTERVAL = 8  # one of the user's screenshots in this many is held out
CORPUS_TASKS: dict[str, tuple[Any, Any]] = {
    "finder": (Finder, FinderTask),
    "restorer": (Restorer, RestorerTask),
    "tone": (ToneEstimator, ToneTask),
}


def train_sten(
    output_directory: str | PathLike[str],
    schedule: Schedule,
    *,
    corpus: str | PathLike[str] | None = None,
    images: Sequence[ImageLike] = (),
    init: ModelSource | None = None,
    config: STENConfig | None = None,
    device: str | torch.device = "auto",
    report: ReportCallback | None = None,
) -> None:
    """Train STEN on a corpus, on sharp screenshots of your own, or on both.

    Args:
        output_directory: Where the weights and the training state are written. An unfinished run there is resumed.
        schedule: The budget and the learning rate.
        corpus: The file that `scunwarp train corpus` wrote.
        images: Lossless screenshots at their own resolution. One in eight is held out for validation.
        init: The model whose weights training starts from. By default, the network is new.
        config: The architecture of a new network.
        device: "auto", or a torch device.
        report: Called after each step.

    Raises:
        InputError: If neither `corpus` nor `images` is given, or both `init` and `config` are.
        OutputError: If `output_directory` holds weights without a training state.
        TrainingError: If training diverges.

    Examples:
        >>> from scunwarp.training.runs import train_sten
        >>> from scunwarp.training.trainer import Schedule
        >>> train_sten("tuned", Schedule(steps=1, rate=5e-4), images=["slide.png"], init="default")
    """
    if corpus is None and not images:
        raise InputError("At least one of `corpus` and `images` is required; got neither.")
    if init is not None and config is not None:
        raise InputError(f"`init` and `config` are mutually exclusive; got init={init!r} and a config.")
    torch_device, directory = resolve_device(device), Path(output_directory)
    network = _build_network(STEN, config, init, directory, schedule.seed, torch_device)
    training_images, validation_images = _split_images([load(image).to_rgb8() for image in images])
    task = STENTask(_open_corpus(corpus) if corpus else None, torch_device, training_images, validation_images)
    train_network(network, task, directory, schedule, report)


def train_on_corpus(
    role: str,
    output_directory: str | PathLike[str],
    schedule: Schedule,
    *,
    corpus: str | PathLike[str],
    init: ModelSource | None = None,
    device: str | torch.device = "auto",
    report: ReportCallback | None = None,
) -> None:
    """Train the finder, the restorer or the tone estimator on a corpus.

    Args:
        role: "finder", "restorer" or "tone".
        output_directory: Where the weights and the training state are written. An unfinished run there is resumed.
        schedule: The budget and the learning rate.
        corpus: The file that `scunwarp train corpus` wrote.
        init: The model whose weights training starts from. By default, the network is new.
        device: "auto", or a torch device.
        report: Called after each step.

    Raises:
        InputError: If `role` has another value.
        NotFoundError: If `corpus` does not exist.
        OutputError: If `output_directory` holds weights without a training state.
        TrainingError: If training diverges.

    Examples:
        >>> from scunwarp.training.runs import train_on_corpus
        >>> from scunwarp.training.trainer import Schedule
        >>> train_on_corpus("tone", "run", Schedule(minutes=30), corpus="corpus.zip")  # doctest: +SKIP
    """
    if role not in CORPUS_TASKS:
        raise InputError(f"`role` must be one of {list(CORPUS_TASKS)}; got {role!r}.")
    network_class, task_class = CORPUS_TASKS[role]
    torch_device, directory = resolve_device(device), Path(output_directory)
    training_corpus = _open_corpus(corpus)
    network = _build_network(network_class, None, init, directory, schedule.seed, torch_device)
    options = {"config": network.config} if isinstance(network, Finder) else {}  # its input sizes
    train_network(network, task_class(training_corpus, torch_device, **options), directory, schedule, report)


def _build_network(
    network_class: Any, config: Any, init: ModelSource | None, output_directory: Path, seed: int, device: torch.device
) -> nn.Module:
    """A resumed run keeps its own architecture, which may differ from the default one and from that of `init`."""
    weights_path = output_directory / get_checkpoint_filename(network_class.role)
    if config is None and get_state_path(output_directory, network_class.role).exists() and weights_path.exists():
        init = weights_path
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(seed)
        if init is not None:
            network: nn.Module = load_network(network_class, init)
        elif network_class is Finder:
            network = create_pretrained_finder()
        else:
            network = network_class(config or network_class.Config())
    return network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]


def _open_corpus(path: str | PathLike[str]) -> Corpus:
    if not Path(path).is_file():
        raise NotFoundError(f"There is no corpus at {path}. Build one with `scunwarp train corpus`.")
    return Corpus(Path(path), "train")


def _split_images(images: list[np.ndarray]) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Return the training and the validation images. Of a single image, the bottom quarter validates."""
    if len(images) == 1:
        images = [part for part in np.split(images[0], [len(images[0]) * 3 // 4]) if len(part)][::-1]
    training_images = [image for index, image in enumerate(images) if index % VALIDATION_INTERVAL]
    return training_images or images, images[::VALIDATION_INTERVAL]
