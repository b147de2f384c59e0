"""Trains the default model to recover real crops from under noise of every strength."""

import torch
from torch import Tensor

from retentate.image_gan.domain.denoiser import Denoiser
from retentate.image_gan.domain.painter import Painter
from retentate.image_gan.domain.trainer import Trainer
from retentate.imaging.precision import fast_precision, no_emulation

_MUON_RATE = 0.012  # of learning, for the convolutions
_ADAM_RATE = 2e-3  # for the rest
# The logarithm of the noise level is drawn from a normal distribution.
_LOG_LEVEL_MEAN = -0.2
_LOG_LEVEL_SD = 1.4


class DenoiserTrainer(Trainer):
    """The denoiser is given a real crop's own layout, and so learns to put particles where it says."""

    batch_size = 4

    def __init__(self, device: torch.device) -> None:
        denoiser, self._painter = Denoiser(), Painter().requires_grad_(False)
        super().__init__({"generator": denoiser}, self._painter, device)
        matrices = denoiser.matrices()
        others = [weight for weight in denoiser.parameters() if weight not in set(matrices)]
        self.optimizers = [
            torch.optim.Muon(matrices, _MUON_RATE, weight_decay=0.03, momentum=0.9, ns_steps=4),
            torch.optim.Adam(others, _ADAM_RATE, (0.9, 0.99), fused=True),
        ]
        if device.type == "cuda":
            self.batch_size = 64

    def step(
        self, real: Tensor, layouts: Tensor, conditions: Tensor, number: int, share: float
    ) -> tuple[float, ...]:
        warm_up_steps = 20  # in which the rate rises from zero
        averaged_share = 1 / 15  # of the steps so far, over which the stored weights are a mean
        early_share = 0.2  # of the training, after which the early denoiser stays as it is
        least_early_steps = 1500  # guidance by a rougher one sharpens too much
        pace = min(1, (number + 1) / warm_up_steps, 0.03 + 1.4 * (1 - share))
        for optimizer in self.optimizers:
            optimizer.param_groups[0]["lr"] = pace * optimizer.defaults["lr"]
            optimizer.zero_grad()
        # Each crop takes its level from a different part of the range, which steadies a small batch.
        quantiles = ((torch.arange(len(real)) + torch.rand(len(real))) / len(real)).to(self.device)
        normal = torch.special.ndtri(quantiles.clamp(0.002, 0.998))
        levels = (_LOG_LEVEL_MEAN + _LOG_LEVEL_SD * normal).exp()
        noisy = real + levels[:, None, None, None] * torch.randn_like(real)
        with fast_precision(self.device.type):
            clean = self.parallel["generator"](noisy, levels, layouts, conditions)
        errors = (clean - real).square().mean((1, 2, 3))
        # The logarithm makes a gain of 1% count alike at every level.
        errors.log().mean().backward()
        with no_emulation(self.device.type):
            for optimizer in self.optimizers:
                optimizer.step()
        with torch.no_grad():
            for mean, weight in zip(
                self._painter.final.parameters(),
                self.networks["generator"].parameters(),
                strict=True,
            ):
                mean.lerp_(weight, 1 / (1 + averaged_share * number))
        if share < early_share or number < least_early_steps:
            self._painter.early.load_state_dict(self._painter.final.state_dict())
        return (float((errors.detach() * (1 + levels**-2)).mean()),)
