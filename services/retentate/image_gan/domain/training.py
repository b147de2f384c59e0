"""The training loop, with its budget, checkpoints, and checks for divergence and mode collapse."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import safetensors.torch
import torch

from retentate.core.errors import RetentateError
from retentate.core.options import option
from retentate.core.progress import Progress
from retentate.image_gan.domain import crops
from retentate.image_gan.domain.crops import PatchPool, SourceImage
from retentate.image_gan.domain.distributed import data_parallel
from retentate.image_gan.domain.generator import Generator, GeneratorConfig
from retentate.image_gan.domain.trainer import Trainer, tensor_bytes

CHECKPOINT_S = 60.0  # the most training that a kill loses
# Mode collapse: generated tiles differ from each other by less than this share of what real ones do.
_COLLAPSE_RATIO = 0.1


class TrainingError(RetentateError):
    """Training diverged or collapsed."""


@dataclass(frozen=True)
class Budget:
    """Training ends at whichever comes first."""

    seconds: float = math.inf
    steps: float = math.inf


@dataclass
class TrainingHistory:
    """`losses` has a row every 50 steps: the step, the seconds, and each network's mean loss."""

    steps: int = 0
    seconds: float = 0.0
    losses: list[list[float]] = field(default_factory=list)

    def share_of(self, budget: Budget) -> float:
        return max(self.seconds / budget.seconds, self.steps / budget.steps)


def train(
    config: GeneratorConfig,
    sources: Sequence[SourceImage],
    budget: Budget,
    seed: int,
    progress: Progress,
    *,
    device: torch.device | None = None,
    processes: int = 1,
    resume: bytes | None = None,
    save: Callable[[bytes, Generator, TrainingHistory], None] = lambda checkpoint, generator, run: (
        None
    ),
    refresh_steps: int = 16,
    most_loss: float = 1e4,
) -> tuple[Generator, TrainingHistory]:
    """Calls `save` every minute and at the end, with a checkpoint that `resume` takes.

    Args:
        refresh_steps: Between new patches, since decoding is slow.
        most_loss: Beyond this, training has diverged.
    """
    torch.manual_seed(seed)
    trainer = config.trainer(device or torch.device("cpu"))
    run = TrainingHistory()
    if resume:
        trainer.restore(state := safetensors.torch.load(resume))
        run = TrainingHistory(
            int(state["run"][0]), float(state["run"][1]), state["losses"].tolist()
        )
        torch.manual_seed(seed + run.steps)
    pool = _pool(config, sources, np.random.default_rng([seed, run.steps]))
    generator, saved_s, resumed_at = Generator(config, trainer.averaged), run.seconds, run.steps
    recent: list[tuple[float, ...]] = []
    with data_parallel(trainer, config, processes, seed + run.steps) as step:
        start = time.monotonic() - run.seconds
        while (share := run.share_of(budget)) < 1:
            progress(share, f"Training, step {run.steps:,}")
            pictures, layouts, conditions = pool.batch(
                trainer.batch_size * processes, config.crop_px
            )
            pictures = (pictures - np.float32(config.grey[0])) / np.float32(config.grey[1])
            losses = step(
                list(map(torch.from_numpy, (pictures, layouts, config.coded(conditions)))),
                run.steps,
                share,
            )
            if not all(abs(loss) < most_loss for loss in losses):
                raise TrainingError(
                    f"Training diverged at step {run.steps:,}, so nothing was stored. "
                    f"Try another {option('seed')}."
                )
            run.steps, run.seconds = run.steps + 1, time.monotonic() - start
            recent.append(losses)
            if run.steps % 50 == 0 or run.steps < 50:
                run.losses.append([run.steps, run.seconds, *np.mean(recent, axis=0).tolist()])
                recent.clear()
            if run.steps % refresh_steps == 0:
                pool.refresh()
            if run.seconds - saved_s >= CHECKPOINT_S:
                save(_checkpoint(trainer, run), generator, run)
                saved_s = run.seconds
    if run.steps > resumed_at and run.seconds > saved_s:
        save(_checkpoint(trainer, run), generator, run)
    _check_mode_collapse(generator, pool)
    return generator, run


def _pool(
    config: GeneratorConfig, sources: Sequence[SourceImage], rng: np.random.Generator
) -> PatchPool:
    def cut(source: SourceImage) -> list[crops.Patch]:
        if config.preset == "paper":
            return [
                (tile, np.zeros_like(tile), [source.condition])
                for tile in crops.paper_tiles(source.read(), source.particles)
            ]
        if config.blank and source.condition == 0:  # whatever was found there is membrane
            source = replace(source, particles=np.empty((0, 3)))
        return crops.undistorted_patches(source, rng)

    return PatchPool(sources, cut, rng)


def _checkpoint(trainer: Trainer, run: TrainingHistory) -> bytes:
    position = {"run": [run.steps, run.seconds], "losses": run.losses}
    return tensor_bytes(
        trainer.tensors() | {k: torch.tensor(v, dtype=torch.float64) for k, v in position.items()}
    )


def _check_mode_collapse(generator: Generator, pool: PatchPool) -> None:
    config = generator.config
    tiles = [generator.tile(config.values[-1], config.crop_px, [n])[0] for n in range(8)]
    # The median ignores the particles, whose new places would hide a membrane that never changes.
    real, own = (
        np.median(np.abs(np.diff(np.array(pictures, float), axis=0)))
        for pictures in (pool.batch(32, config.crop_px)[0], tiles)
    )
    if own < _COLLAPSE_RATIO * real:
        raise TrainingError(
            f"The generator has collapsed: its tiles differ from each other only {own / real:.0%} as much "
            f"as real ones. Nothing was stored. Train for longer, or try another {option('seed')}."
        )
