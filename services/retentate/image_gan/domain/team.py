"""Shares training between processes through DistributedDataParallel, one for each GPU.

The first process reads the images and keeps the clock. It sends each of the others its share of every
batch, so they need no store of their own.
"""

import os
import signal
import sys
import tempfile
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path

import safetensors.torch
import torch
from loky.backend import get_context
from torch import Tensor, distributed
from torch.nn.parallel import DistributedDataParallel

from retentate.core.parallel import core_count
from retentate.image_gan.domain.contest import Contest, tensor_bytes
from retentate.image_gan.domain.generator import Blueprint

# Takes pictures, layouts and conditions, the step's number and the share done. Returns the losses.
Step = Callable[[list[Tensor], int, float], tuple[float, float]]
# torch has one group of processes at a time.
_ONE_TEAM = threading.Lock()


@contextmanager
def team(contest: Contest, blueprint: Blueprint, processes: int, seed: int) -> Iterator[Step]:
    def alone(batch: list[Tensor], number: int, share: float) -> tuple[float, float]:
        real, layouts, conditions = (part.to(contest.device) for part in batch)
        return contest.step(real, layouts, conditions, number, share)

    def together(batch: list[Tensor], number: int, share: float) -> tuple[float, float]:
        shares = [[part[rank::processes].clone() for part in batch] for rank in range(processes)]
        return _step(contest, [(own, number, share) for own in shares])

    torch.set_num_threads(max(core_count() // processes, 1))
    if processes == 1:
        yield alone
        return
    with _ONE_TEAM, tempfile.TemporaryDirectory() as scratch:
        (Path(scratch) / "state").write_bytes(tensor_bytes(contest.tensors()))
        # Unlike the standard library's, loky's processes do not run the user's script again.
        helpers = [
            get_context("loky").Process(
                target=_help, args=(blueprint, rank, processes, seed, scratch), daemon=True
            )
            for rank in range(1, processes)
        ]
        try:
            for helper in helpers:
                helper.start()
            _join(contest, 0, processes, scratch)
            yield together
        finally:
            for helper in helpers:
                if helper.is_alive():
                    helper.terminate()
                    helper.join()
            if distributed.is_initialized():
                distributed.destroy_process_group()


def _join(contest: Contest, rank: int, processes: int, scratch: str) -> None:
    for variable in (
        "GLOO_SOCKET_IFNAME",
        "NCCL_SOCKET_IFNAME",
    ):  # never listen beyond this machine
        os.environ.setdefault(variable, "lo0" if sys.platform == "darwin" else "lo")
    backend = "nccl" if contest.device.type == "cuda" else "gloo"
    distributed.init_process_group(
        backend, (Path(scratch) / "group").as_uri(), timedelta(minutes=5), processes, rank
    )
    # It is given for 1 by 1 kernels, whose two layouts in memory are the same.
    warnings.filterwarnings("ignore", "Grad strides do not match")
    contest.share_with(DistributedDataParallel)


def _step(
    contest: Contest, shares: list[tuple[list[Tensor], int, float]] | None
) -> tuple[float, float]:
    received: list[tuple[list[Tensor], int, float]] = [([], 0, 0.0)]
    distributed.scatter_object_list(received, shares)
    batch, number, share = received[0]
    real, layouts, conditions = (part.to(contest.device) for part in batch)
    return contest.step(real, layouts, conditions, number, share)


def _help(blueprint: Blueprint, rank: int, processes: int, seed: int, scratch: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    torch.set_num_threads(max(core_count() // processes, 1))
    torch.manual_seed(seed + rank)
    if torch.cuda.is_available():
        torch.cuda.set_device(rank)
    contest = blueprint.contest(torch.device("cuda" if torch.cuda.is_available() else "cpu"))
    contest.restore(safetensors.torch.load_file(Path(scratch) / "state"))
    _join(contest, rank, processes, scratch)
    with suppress(RuntimeError):  # the first process has gone
        while True:
            _step(contest, None)
