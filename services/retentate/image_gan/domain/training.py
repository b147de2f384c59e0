"""The training loop: its budget, its checkpoints, and its refusal to pass on a broken model."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import safetensors.torch
import torch

from retentate.core.errors import RetentateError
from retentate.core.progress import Progress
from retentate.image_gan.domain import crops
from retentate.image_gan.domain.contest import Contest, tensor_bytes
from retentate.image_gan.domain.crops import Pool, Source
from retentate.image_gan.domain.generator import Blueprint, Generator
from retentate.image_gan.domain.team import team

CHECKPOINT_S = 60.0
_REFRESH_STEPS, _MAX_LOSS = 4, 1e4
# Generated tiles that differ from each other by less than this share of what real ones do.
_COLLAPSED = 0.1


class TrainingError(RetentateError):
    """Training diverged or collapsed."""


@dataclass(frozen=True)
class Budget:
    """Training ends at whichever comes first."""

    seconds: float = math.inf
    steps: float = math.inf


@dataclass
class Run:
    """`losses` has a row every 50 steps: the step, the seconds, and both networks' losses."""

    steps: int = 0
    seconds: float = 0.0
    losses: list[list[float]] = field(default_factory=list)

    def share_of(self, budget: Budget) -> float:
        return max(self.seconds / budget.seconds, self.steps / budget.steps)


def train(
    blueprint: Blueprint,
    sources: Sequence[Source],
    budget: Budget,
    seed: int,
    progress: Progress,
    *,
    processes: int = 1,
    resume: bytes | None = None,
    save: Callable[[bytes, Generator, Run], None] = lambda checkpoint, generator, run: None,
) -> tuple[Generator, Run]:
    """Calls `save` every minute and at the end, with a checkpoint that `resume` takes."""
    torch.manual_seed(seed)
    contest, run = (
        blueprint.contest(torch.device("cuda" if torch.cuda.is_available() else "cpu")),
        Run(),
    )
    if resume:
        contest.restore(state := safetensors.torch.load(resume))
        run = Run(int(state["run"][0]), float(state["run"][1]), state["losses"].tolist())
        torch.manual_seed(seed + run.steps)
    pool = _pool(blueprint, sources, np.random.default_rng([seed, run.steps]))
    generator, saved_s, resumed_at = Generator(blueprint, contest.averaged), run.seconds, run.steps
    with team(contest, blueprint, processes, seed + run.steps) as step:
        start = time.monotonic() - run.seconds
        while (share := run.share_of(budget)) < 1:
            progress(share, f"Training, step {run.steps:,}")
            pictures, layouts, conditions = pool.batch(
                contest.batch_size * processes, blueprint.crop_px
            )
            pictures = (pictures - np.float32(blueprint.grey[0])) / np.float32(blueprint.grey[1])
            losses = step(
                list(map(torch.from_numpy, (pictures, layouts, blueprint.coded(conditions)))),
                run.steps,
                share,
            )
            if not all(abs(loss) < _MAX_LOSS for loss in losses):
                raise TrainingError(
                    f"Training diverged at step {run.steps:,}, so nothing was stored. Try another --seed."
                )
            run.steps, run.seconds = run.steps + 1, time.monotonic() - start
            if run.steps % 50 == 0 or run.steps < 50:
                run.losses.append([run.steps, run.seconds, *losses])
            if run.steps % _REFRESH_STEPS == 0:
                pool.refresh()
            if run.seconds - saved_s >= CHECKPOINT_S:
                save(_checkpoint(contest, run), generator, run)
                saved_s = run.seconds
    if run.steps > resumed_at and run.seconds > saved_s:
        save(_checkpoint(contest, run), generator, run)
    _refuse_collapse(generator, pool)
    return generator, run


def _pool(blueprint: Blueprint, sources: Sequence[Source], rng: np.random.Generator) -> Pool:
    def cut(source: Source) -> list[crops.Piece]:
        if blueprint.preset == "paper":
            return [
                (tile, None, source.condition)
                for tile in crops.paper_tiles(source.read(), source.particles)
            ]
        if blueprint.blank and source.condition == 0:  # whatever was found there is membrane
            source = replace(source, particles=np.empty((0, 3)))
        return crops.undistorted_pieces(source, blueprint.crop_px, rng)

    return Pool(sources, cut, rng)


def _checkpoint(contest: Contest, run: Run) -> bytes:
    position = {"run": [run.steps, run.seconds], "losses": run.losses}
    return tensor_bytes(
        contest.tensors() | {k: torch.tensor(v, dtype=torch.float64) for k, v in position.items()}
    )


def _refuse_collapse(generator: Generator, pool: Pool) -> None:
    plan = generator.blueprint
    tiles = [generator.tile(plan.values[-1], plan.crop_px, [n])[0] for n in range(8)]
    # By the median, so that particles in new places cannot hide a membrane that is always the same.
    real, own = (
        np.median(np.abs(np.diff(np.array(pictures, float), axis=0)))
        for pictures in (pool.batch(32, plan.crop_px)[0], tiles)
    )
    if own < _COLLAPSED * real:
        raise TrainingError(
            f"The generator has collapsed: its tiles differ from each other only {own / real:.0%} as much "
            "as real ones. Nothing was stored. Train for longer, or try another --seed."
        )
