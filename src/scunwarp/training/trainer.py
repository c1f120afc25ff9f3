"""The training loop: a time or step budget, a moving average of the weights, and a resumable training state."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import torch
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from scunwarp._runtime.devices import create_autocast, raise_mmap_threshold
from scunwarp.errors import InputError, OutputError, TrainingError
from scunwarp.training.cuda_graph import CudaGraphStep
from scunwarp.training.soap import SOAP
from scunwarp.weights import read_checkpoint, save_pretrained, write_checkpoint
from scunwarp.weights.resolution import get_checkpoint_filename

WARMUP_STEPS = 100
DECAY_FRACTION = 0.6  # of the budget, at its end, over which the learning rate falls to zero
AVERAGE_INTERVAL = 4  # steps between two updates of the moving average
STATE_ROLE = "training-state"


class TrainingTask(Protocol):
    def iter_batches(self, seed: int) -> Iterator[Any]:
        """Yield named tuples of tensors on the training device without end, all of the same shapes."""

    def compute_loss(self, network: Any, batch: Any, /) -> Tensor: ...

    def validate(self, network: Any) -> dict[str, float]: ...


@dataclass(frozen=True)
class Schedule:
    """The budget and the learning rate of a training run.

    Attributes:
        minutes: The training time, summed over all resumptions of the run.
        rate: The peak learning rate.
        seed: The seed of the initial weights and of the batches.
        steps: A budget in steps, in place of `minutes`. The run then does not depend on the clock.
        save_seconds: The interval at which the run is validated and saved.
        compiled: Whether to train through `torch.compile`, which needs a C++ compiler.

    Raises:
        InputError: If `minutes`, `rate` or `steps` is not a positive, finite number.
    """

    minutes: float = 60
    rate: float = 2e-3
    seed: int = 0
    steps: int | None = None
    save_seconds: float = 180
    compiled: bool = False

    def __post_init__(self) -> None:
        for name in ("minutes", "rate", "steps"):
            if (value := getattr(self, name)) is not None and not 0 < value < math.inf:
                raise InputError(f"`{name}` must be a finite number above zero; got {value}.")


@dataclass(frozen=True)
class TrainingReport:
    """The state of a run after a step.

    Attributes:
        step: The number of steps so far.
        minutes: The training time so far.
        progress: The fraction of the budget that is spent, 0..1.
        loss: The mean loss since the last validation.
        figures: The validation metrics by name; empty unless this step was validated.
    """

    step: int
    minutes: float
    progress: float
    loss: float
    figures: dict[str, float]


ReportCallback = Callable[[TrainingReport], None]


def get_state_path(output_directory: Path, role: str) -> Path:
    return output_directory / f"{role}.{STATE_ROLE}.safetensors"


def train_network(
    network: nn.Module, task: TrainingTask, output_directory: Path, schedule: Schedule, report: ReportCallback | None
) -> None:
    """Train until the budget is spent, resuming from the training state in `output_directory` if there is one.

    `output_directory` always holds the latest averaged weights, and can be loaded as a model.
    """
    raise_mmap_threshold()
    run = _TrainingRun(network.train(), task, output_directory, schedule)
    saved_seconds, loss_sum, step_count = run.seconds, 0.0, 0
    if run.progress >= 1:  # the process may have been killed between writing the last state and its weights
        run.save()
    while run.progress < 1:
        loss_sum += run.run_step()
        step_count += 1
        mean_loss, metrics = loss_sum / step_count, {}
        if run.seconds - saved_seconds >= schedule.save_seconds or run.progress >= 1:
            run.save()
            with torch.no_grad(), create_autocast(run.device):
                metrics = task.validate(run.average.module.eval())
            saved_seconds, loss_sum, step_count = run.seconds, 0.0, 0
        if report:
            report(TrainingReport(run.step, run.seconds / 60, run.progress, mean_loss, metrics))


def _update_average(average: Any, latest: Any, update_count: Tensor | int) -> None:
    """Average over about the last twentieth of the run, and over at most a hundred updates."""
    get_ema_multi_avg_fn(min(0.99, 1 - 20 / (20 + int(update_count))))(average, latest, update_count)


class _TrainingRun:
    def __init__(self, network: nn.Module, task: TrainingTask, output_directory: Path, schedule: Schedule) -> None:
        self.network = network.requires_grad_()
        self.output_directory, self.schedule = output_directory, schedule
        self.device = next(network.parameters()).device
        self.average = AveragedModel(network, multi_avg_fn=_update_average, use_buffers=True)
        self.modules = nn.ModuleDict({"network": network, "average": self.average})
        self.compute_loss = task.compute_loss
        if schedule.compiled:
            self.compute_loss = torch.compile(task.compute_loss, dynamic=False, fullgraph=True)
        use_graph = self.device.type == "cuda"
        self.optimize = CudaGraphStep(self._run_optimizer_step, self.device) if use_graph else self._run_optimizer_step
        rate = torch.zeros((), device=self.device)  # a tensor, so that a CUDA graph reads its current value
        matrices = [parameter for parameter in network.parameters() if parameter.ndim > 1]
        vectors = [parameter for parameter in network.parameters() if parameter.ndim <= 1]
        self.soap = SOAP(matrices, rate, weight_decay=0.01)
        self.optimizers = [self.soap, torch.optim.Adam(vectors, rate, (0.95, 0.99), fused=True, capturable=use_graph)]
        self.step, self.seconds = 0, 0.0
        self.state_path = get_state_path(output_directory, str(network.role))
        if self.state_path.exists():
            self._load_state()
        elif (weights_path := output_directory / get_checkpoint_filename(str(network.role))).exists():
            raise OutputError(f"{weights_path} exists, and training would replace it. Choose another directory.")
        self.batches = task.iter_batches(schedule.seed * 2**32 + self.step)
        self.batch = next(self.batches)

    @property
    def progress(self) -> float:
        steps, minutes = self.schedule.steps, self.schedule.minutes
        return min(1, self.step / steps if steps else self.seconds / 60 / minutes)

    def run_step(self) -> float:
        """Take one optimiser step, and return its loss."""
        start = time.monotonic()
        rate = self.schedule.rate * min((self.step + 1) / WARMUP_STEPS, 1, (1 - self.progress) / DECAY_FRACTION)
        for optimizer in self.optimizers:
            optimizer.param_groups[0]["lr"].fill_(rate)
        result = self.optimize(self.batch)
        next_batch = next(self.batches)  # on a GPU, this overlaps with the step
        if self.device.type == "cuda":
            torch.cuda.synchronize(self.device)
        self.batch = next_batch
        self.step += 1
        loss, gradient_norm = result.tolist()
        if not math.isfinite(gradient_norm):
            raise TrainingError(
                f"Training diverged at step {self.step} with rate={self.schedule.rate}. Rerun it with a lower rate."
            )
        self.soap.update_bases(self.step)
        self.seconds += time.monotonic() - start
        if self.step % AVERAGE_INTERVAL == 0 or self.progress >= 1:
            self.average.update_parameters(self.network)
        return float(loss)

    def _run_optimizer_step(self, batch: Any) -> Tensor:
        """Return the loss and the gradient norm, without synchronising with the device."""
        with create_autocast(self.device):
            loss = self.compute_loss(self.network, batch)
        loss.backward()
        gradient_norm = nn.utils.clip_grad_norm_(self.network.parameters(), 1)
        for optimizer in self.optimizers:
            optimizer.step()
            optimizer.zero_grad()
        return torch.stack([loss.detach(), gradient_norm])

    def save(self) -> None:
        tensors = {f"modules/{name}": tensor for name, tensor in self.modules.state_dict().items()}
        for optimizer_index, optimizer in enumerate(self.optimizers):
            for parameter_index, state in optimizer.state_dict()["state"].items():
                tensors |= {f"{optimizer_index}/{parameter_index}/{name}": tensor for name, tensor in state.items()}
        write_checkpoint(self.state_path, STATE_ROLE, {"step": self.step, "seconds": self.seconds}, tensors)
        save_pretrained(self.average.module, self.output_directory)

    def _load_state(self) -> None:
        counters, tensors = read_checkpoint(self.state_path, STATE_ROLE)
        self.step, self.seconds = counters["step"], counters["seconds"]
        modules: dict[str, Tensor] = {}
        states: list[dict[int, dict[str, Tensor]]] = [{} for _ in self.optimizers]
        for key, tensor in tensors.items():
            match key.split("/"):
                case ["modules", name]:
                    modules[name] = tensor
                case [optimizer_index, parameter_index, name]:
                    states[int(optimizer_index)].setdefault(int(parameter_index), {})[name] = tensor
        try:
            self.modules.load_state_dict(modules)
        except RuntimeError as error:
            raise InputError(
                f"{self.output_directory} holds a run of another network. Choose another directory."
            ) from error
        for optimizer, state in zip(self.optimizers, states, strict=True):
            optimizer.load_state_dict({**optimizer.state_dict(), "state": state})
