"""The network. It sees bright particles about 8 pixels across, and answers on a grid of 2 pixels."""

import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn import functional

from retentate.core.arrays import Pixels
from retentate.core.formats import FORMAT_VERSION


class Network(nn.Module):
    """A centre-point detector, as in CenterNet (Zhou, Wang and Krähenbühl, 2019).

    From (images, 1, rows, columns), it gives each cell a centre's logit, the offset to that centre (x,
    y), and its log radius ratio. Most of the work is at a quarter of the resolution, for speed. A
    branch at an eighth adds the context that tells a bead from a membrane's nodules.
    """

    def __init__(self, *, batch_norm: bool = False) -> None:
        fine = 16  # channels at half the resolution, chosen with the EMPS folds in view
        middle = 32  # those at a quarter
        coarse = 48  # those at an eighth
        super().__init__()

        def layer(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
            padding = (kernel - stride + 1) // 2
            return nn.Sequential(
                nn.Conv2d(inputs, outputs, kernel, stride, padding),
                nn.BatchNorm2d(outputs) if batch_norm else nn.Identity(),
                nn.ReLU(inplace=True),
            )

        self.stem = nn.Sequential(layer(1, fine, 6, 2), layer(fine, middle, 4, 2))
        self.local = layer(middle, middle)
        self.context = nn.Sequential(
            layer(middle, coarse, 2, 2), layer(coarse, coarse), layer(coarse, middle)
        )
        self.merge = nn.Sequential(layer(middle, middle), layer(middle, middle))
        self.head = nn.Conv2d(middle, 4 * 4, 1)

    def forward(self, images: Tensor) -> Tensor:
        features = self.stem(images)
        features = features + self.local(features)
        features = features + functional.interpolate(self.context(features), scale_factor=2)
        return functional.pixel_shuffle(self.head(features + self.merge(features)), 2)

    def maps(self, image: Pixels) -> Pixels:
        """Returns the answer (4, rows, columns) for one standardised image."""
        torch.set_num_threads(1)
        with torch.inference_mode():
            found: Pixels = self(torch.from_numpy(image)[None, None])[0].numpy()
        return found

    def to_bytes(self) -> bytes:
        """Folds any batch normalisation into the convolutions."""
        weights = {name: value for name, value in self.state_dict().items() if "head" in name}
        for name, block in self.eval().named_modules():
            if isinstance(block, nn.Sequential) and isinstance(convolution := block[0], nn.Conv2d):
                if isinstance(norm := block[1], nn.BatchNorm2d):
                    convolution = nn.utils.fuse_conv_bn_eval(convolution, norm)
                weights |= {f"{name}.0.{key}": v for key, v in convolution.state_dict().items()}
        return safetensors.torch.save(
            {name: value.contiguous() for name, value in weights.items()},
            {"format_version": str(FORMAT_VERSION)},
        )

    @classmethod
    def from_bytes(cls, data: bytes) -> "Network":
        network = cls()
        network.load_state_dict(safetensors.torch.load(data))
        return network.eval().to(memory_format=torch.channels_last)  # type: ignore[call-overload,no-any-return]
