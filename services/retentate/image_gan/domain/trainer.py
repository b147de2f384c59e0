"""What the training of every model has: its networks, their optimizers, and checkpoints."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import safetensors.torch
import torch
from torch import Tensor, nn

from retentate.core.formats import FORMAT_VERSION


class Trainer(ABC):
    """Trains `networks`, of which one is named "generator".

    Attributes:
        parallel: The same networks, which average their gradients over the processes.
        averaged: The generator that is stored.
    """

    batch_size: int
    optimizers: list[torch.optim.Optimizer]

    def __init__(
        self, networks: dict[str, nn.Module], averaged: nn.Module, device: torch.device
    ) -> None:
        self.device = device
        self.networks = self.parallel = {
            name: network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
            for name, network in networks.items()
        }
        self.averaged = averaged.to(device)

    @abstractmethod
    def step(
        self, real: Tensor, layouts: Tensor, conditions: Tensor, number: int, share: float
    ) -> tuple[float, ...]:
        """Updates each network once, `share` of the way through. Returns their losses."""

    def distribute(self, wrap: Callable[[nn.Module], nn.Module]) -> None:
        self.parallel = {name: wrap(network) for name, network in self.networks.items()}

    def tensors(self) -> dict[str, Tensor]:
        """Checkpoint: the weights and the optimizers' state."""
        state = {
            f"{name}.{key}": value
            for name, module in self._modules().items()
            for key, value in module.state_dict().items()
        }
        for number, optimizer in enumerate(self.optimizers):
            for index, moments in optimizer.state_dict()["state"].items():
                state |= {f"moments.{number}.{index}.{key}": v for key, v in moments.items()}
        return state

    def restore(self, state: dict[str, Tensor]) -> None:
        for name, module in self._modules().items():
            module.load_state_dict({key: state[f"{name}.{key}"] for key in module.state_dict()})
        for number, optimizer in enumerate(self.optimizers):
            saved = optimizer.state_dict()
            for index, weight in enumerate(optimizer.param_groups[0]["params"]):
                prefix = f"moments.{number}.{index}."
                # The fused update needs each moment laid out in memory as its weight is.
                saved["state"][index] = {
                    key.removeprefix(prefix): torch.empty_like(weight).copy_(v) if v.ndim else v
                    for key, v in state.items()
                    if key.startswith(prefix)
                }
            saved["state"] = {index: own for index, own in saved["state"].items() if own}
            optimizer.load_state_dict(saved)

    def _modules(self) -> dict[str, nn.Module]:
        return self.networks | {"averaged": self.averaged}


def tensor_bytes(tensors: dict[str, Tensor]) -> bytes:
    plain = {
        name: value.detach().cpu().clone(memory_format=torch.contiguous_format)
        for name, value in tensors.items()
    }
    return safetensors.torch.save(plain, {"format_version": str(FORMAT_VERSION)})
