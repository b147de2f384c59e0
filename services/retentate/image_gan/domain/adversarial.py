"""The base class for adversarial training of a generator and a critic (Goodfellow and others, 2014)."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable

import safetensors.torch
import torch
from torch import Tensor, nn

from retentate.core.formats import FORMAT_VERSION


class AdversarialTrainer(ABC):
    """`parallel_generator` and `parallel_critic` average their gradients over the processes."""

    batch_size: int

    def __init__(
        self,
        generator: nn.Module,
        critic: nn.Module,
        device: torch.device,
        rate: float,
        betas: tuple[float, float],
    ) -> None:
        self.device, self.rate = device, rate
        self.generator, self.critic = (
            module.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
            for module in (generator, critic)
        )
        self.parallel_generator, self.parallel_critic = self.generator, self.critic
        self.averaged = copy.deepcopy(self.generator).requires_grad_(False).eval()
        self.optimizers = [
            torch.optim.Adam(module.parameters(), rate, betas, fused=True)
            for module in (self.generator, self.critic)
        ]

    @abstractmethod
    def step(
        self, real: Tensor, layouts: Tensor, conditions: Tensor, number: int, share: float
    ) -> tuple[float, float]:
        """Updates both networks once, `share` of the way through. Returns their losses."""

    def distribute(self, wrap: Callable[[nn.Module], nn.Module]) -> None:
        self.parallel_generator, self.parallel_critic = wrap(self.generator), wrap(self.critic)

    def optimizer_step(self, optimizer: torch.optim.Optimizer, losses: Iterable[Tensor]) -> float:
        """Takes one optimizer step on the sum of the losses, which may be computed one at a time."""
        optimizer.zero_grad()
        total = 0.0
        for loss in losses:
            torch.autograd.backward(loss)
            total += float(loss.detach())
        optimizer.step()
        return total

    def tensors(self) -> dict[str, Tensor]:
        """Checkpoint: the weights and Adam's state."""
        state = {
            f"{name}.{key}": value
            for name, module in self._modules().items()
            for key, value in module.state_dict().items()
        }
        for number, optimizer in enumerate(self.optimizers):
            for index, moments in optimizer.state_dict()["state"].items():
                state |= {f"adam.{number}.{index}.{key}": value for key, value in moments.items()}
        return state

    def restore(self, state: dict[str, Tensor]) -> None:
        for name, module in self._modules().items():
            module.load_state_dict({key: state[f"{name}.{key}"] for key in module.state_dict()})
        for number, optimizer in enumerate(self.optimizers):
            saved = optimizer.state_dict()
            for index, weight in enumerate(optimizer.param_groups[0]["params"]):
                if (prefix := f"adam.{number}.{index}.") + "step" in state:
                    # The fused update needs each moment laid out in memory as its weight is.
                    moments = {
                        key: torch.empty_like(weight).copy_(state[prefix + key])
                        for key in ("exp_avg", "exp_avg_sq")
                    }
                    saved["state"][index] = moments | {"step": state[prefix + "step"]}
            optimizer.load_state_dict(saved)

    def _modules(self) -> dict[str, nn.Module]:
        return {"generator": self.generator, "critic": self.critic, "averaged": self.averaged}


def tensor_bytes(tensors: dict[str, Tensor]) -> bytes:
    plain = {
        name: value.detach().cpu().clone(memory_format=torch.contiguous_format)
        for name, value in tensors.items()
    }
    return safetensors.torch.save(plain, {"format_version": str(FORMAT_VERSION)})
