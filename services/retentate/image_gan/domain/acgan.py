"""The paper's auxiliary-classifier GAN (Odena, Olah and Shlens, 2017), after its Table A1."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.nn import functional

from retentate.image_gan.domain.trainer import Trainer
from retentate.imaging.paper import TILE_PX
from retentate.imaging.precision import fast_precision

# From the paper.
LATENT_SIZE = 100
ITERATIONS = 80_000  # as in the paper
# Four doublings take the table's 10 only to 160. From 13 they give 208, of which the middle is kept.
_SEED_PX = 13


def _normalised(layer: nn.Module, width: int) -> list[nn.Module]:
    return [layer, nn.BatchNorm2d(width), nn.LeakyReLU(0.2)]


class PaperGenerator(nn.Module):
    def __init__(self, classes: int) -> None:
        super().__init__()
        self.classes = classes
        layers: list[nn.Module] = [nn.Linear(LATENT_SIZE + classes, 256 * _SEED_PX**2)]
        layers += _normalised(nn.Unflatten(1, (256, _SEED_PX, _SEED_PX)), 256)
        for inputs, outputs in ((256, 256), (256, 128), (128, 64), (64, 1)):
            layers += _normalised(nn.ConvTranspose2d(inputs, outputs, 5, 2, 2, 1), outputs)
        self.layers = nn.Sequential(*layers[:-1], nn.Tanh())

    def forward(self, latent: Tensor, labels: Tensor) -> Tensor:
        pictures: Tensor = self.layers(
            torch.cat([latent, functional.one_hot(labels, self.classes)], 1)
        )
        edge = (16 * _SEED_PX - TILE_PX) // 2
        return pictures[:, :, edge:-edge, edge:-edge].float()


class PaperDiscriminator(nn.Sequential):
    """Gives the logit of being real, and then one for each class."""

    def __init__(self, classes: int) -> None:
        layers = []
        for inputs, outputs in ((1, 64), (64, 64), (64, 128), (128, 256)):
            layers += _normalised(nn.Conv2d(inputs, outputs, 5, 2, 2), outputs)
        dense = (nn.Linear(256 * _SEED_PX**2, 256), nn.BatchNorm1d(256), nn.LeakyReLU(0.2))
        super().__init__(
            *layers,
            nn.Dropout(0.5),
            nn.Flatten(),
            *dense,
            nn.Dropout(0.5),
            nn.Linear(256, 1 + classes),
        )


class Acgan(Trainer):
    """Its conditions are class numbers. The paper gives Adam's rate; the 0.5 is the usual one for GANs."""

    batch_size = 30

    def __init__(self, classes: int, device: torch.device) -> None:
        self.generator, self.critic = PaperGenerator(classes), PaperDiscriminator(classes)
        super().__init__(
            {"generator": self.generator, "critic": self.critic}, self.generator, device
        )
        self.optimizers = [
            torch.optim.Adam(network.parameters(), 2e-4, (0.5, 0.999), fused=True)
            for network in self.networks.values()
        ]

    def step(
        self, real: Tensor, layouts: Tensor, conditions: Tensor, number: int, share: float
    ) -> tuple[float, ...]:
        labels = conditions[:, 0].long()

        def loss(critic: nn.Module, pictures: Tensor, truth: float) -> Tensor:
            with fast_precision(self.device.type):
                logits = critic(pictures).float()
            source = functional.binary_cross_entropy_with_logits(
                logits[:, 0], torch.full_like(logits[:, 0], truth)
            )
            return source + functional.cross_entropy(logits[:, 1:], labels)

        self.generator.train()
        with fast_precision(self.device.type):
            fake = self.parallel["generator"](
                torch.randn(len(real), LATENT_SIZE, device=self.device), labels
            )
        judged = (loss(self.parallel["critic"], *pair) for pair in ((real, 1), (fake.detach(), 0)))
        critic_loss = _descend(self.optimizers[1], judged)
        self.critic.requires_grad_(False)
        generator_loss = _descend(self.optimizers[0], [loss(self.critic, fake, 1)])
        self.critic.requires_grad_(True)
        return generator_loss, critic_loss


def _descend(optimizer: torch.optim.Optimizer, losses: Iterable[Tensor]) -> float:
    """Takes one optimizer step on the sum of the losses, which may be computed one at a time."""
    optimizer.zero_grad()
    total = 0.0
    for loss in losses:
        torch.autograd.backward(loss)
        total += float(loss.detach())
    optimizer.step()
    return total
