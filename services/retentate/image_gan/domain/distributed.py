"""Shares training between processes through DistributedDataParallel, one for each GPU.

The first process reads the images and times the run. It sends each replica its share of every
batch, so they need no store of their own.
"""

import os
import signal
import tempfile
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import partial
from pathlib import Path

import psutil
import safetensors.torch
import torch
from loky.backend import get_context
from torch import Tensor, distributed
from torch.nn.parallel import DistributedDataParallel

from retentate.core.parallel import core_count
from retentate.image_gan.domain.generator import GeneratorConfig
from retentate.image_gan.domain.trainer import Trainer, tensor_bytes

# Takes pictures, layouts and conditions, the step's number and the share done. Returns the losses.
Step = Callable[[list[Tensor], int, float], tuple[float, ...]]
# torch has one group of processes at a time.
_PROCESS_GROUP_LOCK = threading.Lock()


@contextmanager
def data_parallel(
    trainer: Trainer, config: GeneratorConfig, processes: int, seed: int
) -> Iterator[Step]:
    def parallel_step(batch: list[Tensor], number: int, share: float) -> tuple[float, ...]:
        shares = [[part[rank::processes].clone() for part in batch] for rank in range(processes)]
        return _step(trainer, [(own, number, share) for own in shares])

    torch.set_num_threads(max(core_count() // processes, 1))
    if processes == 1:
        yield partial(_local_step, trainer)
        return
    with _PROCESS_GROUP_LOCK, tempfile.TemporaryDirectory() as scratch:
        (Path(scratch) / "state").write_bytes(tensor_bytes(trainer.tensors()))
        # Unlike the standard library's, loky's processes do not run the user's script again.
        replicas = [
            get_context("loky").Process(
                target=_run_replica,
                args=(config, trainer.device, rank, processes, seed, scratch),
                daemon=True,
            )
            for rank in range(1, processes)
        ]
        try:
            for replica in replicas:
                replica.start()
            _join_process_group(trainer, 0, processes, scratch)
            yield parallel_step
        finally:
            for replica in replicas:
                if replica.is_alive():
                    replica.terminate()
                    replica.join()
            if distributed.is_initialized():
                distributed.destroy_process_group()


def _join_process_group(trainer: Trainer, rank: int, processes: int, scratch: str) -> None:
    # Listen only on the loopback interface.
    interfaces = psutil.net_if_addrs().items()
    loopback = next(name for name, own in interfaces if any(a.address == "127.0.0.1" for a in own))
    for variable in ("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"):
        os.environ.setdefault(variable, loopback)
    backend = "nccl" if trainer.device.type == "cuda" else "gloo"
    meeting = distributed.FileStore(str(Path(scratch) / "group"), processes)  # type: ignore[attr-defined]
    distributed.init_process_group(backend, None, timedelta(minutes=5), processes, rank, meeting)
    # This warning is given for 1 by 1 kernels, whose two layouts in memory are the same.
    warnings.filterwarnings("ignore", "Grad strides do not match")
    trainer.distribute(DistributedDataParallel)


def _step(
    trainer: Trainer, shares: list[tuple[list[Tensor], int, float]] | None
) -> tuple[float, ...]:
    received: list[tuple[list[Tensor], int, float]] = [([], 0, 0.0)]
    distributed.scatter_object_list(received, shares)
    return _local_step(trainer, *received[0])


def _local_step(
    trainer: Trainer, batch: list[Tensor], number: int, share: float
) -> tuple[float, ...]:
    real, layouts, conditions = (part.to(trainer.device) for part in batch)
    return trainer.step(real, layouts, conditions, number, share)


def _run_replica(
    config: GeneratorConfig,
    device: torch.device,
    rank: int,
    processes: int,
    seed: int,
    scratch: str,
) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    torch.set_num_threads(max(core_count() // processes, 1))
    torch.manual_seed(seed + rank)
    if device.type == "cuda":
        torch.cuda.set_device(rank)
    trainer = config.trainer(device)
    trainer.restore(safetensors.torch.load_file(Path(scratch) / "state"))
    _join_process_group(trainer, rank, processes, scratch)
    with suppress(RuntimeError):  # the first process has gone
        while True:
            _step(trainer, None)
