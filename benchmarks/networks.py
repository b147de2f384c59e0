"""What the training of the outline model and of the heap model share."""

import argparse
import re
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
import onnx
import safetensors.torch
import torch
from huggingface_hub import hf_hub_download
from onnxruntime import quantization
from torch import nn
from torch.nn import functional

from retentate.core.formats import FORMAT_VERSION
from retentate.image_analytics.domain.outlines.network import OutlineNetwork

_SURE = 8  # a logit beyond this is as good as certain
_NAMES = {
    r"^conv1": "stem.0",
    r"^bn1": "stem.1",
    r"^layer(\d)": lambda found: f"stages.{int(found[1]) - 1}",
    "conv1": "first.0",
    "bn1": "first.1",
    "conv2": "second.0",
    "bn2": "second.1",
}


def pretrained(channels):
    file = hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")
    network, weights = OutlineNetwork(channels), {}
    for name, value in safetensors.torch.load_file(file).items():
        for pattern, ours in _NAMES.items():
            name = re.sub(pattern, ours, name)
        weights[name] = value.sum(1, keepdim=True) if name == "stem.0.weight" else value
    missing = network.load_state_dict(weights, strict=False).missing_keys
    assert not [name for name in missing if name.startswith("st")]
    return network


def starting_point(description, checkpoint, channels, shipped):
    """Reads a training script's options. Returns them, and the network to go on from."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "--checkpoint",
        type=Path,
        default=Path(__file__).with_name(checkpoint),
        help="where to keep the weights before rounding",
    )
    parser.add_argument(
        "--done", type=int, default=0, help="how many stages those have had already"
    )
    parser.add_argument("--save", type=Path, default=shipped)
    options = parser.parse_args()
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    torch.manual_seed(0)
    if not options.done:
        return options, pretrained(channels)
    network = OutlineNetwork(channels)
    network.load_state_dict(safetensors.torch.load_file(options.checkpoint))
    return options, network


def follow(steps, checkpoint):
    """Runs the steps of a training, keeps the weights now and then, and returns the last."""
    losses, start = [], time.process_time()
    for loss, average in steps:
        losses.append(loss)
        if len(losses) % 250 == 0:
            checkpoint.write_bytes(average.to_bytes())
            minutes = (time.process_time() - start) / 60
            print(
                f"{len(losses)} steps, {minutes:.1f} minutes: {np.mean(losses[-250:]):.3f}",
                flush=True,
            )
    return average


class _Doubled(nn.Module):
    """Repeats each pixel's channels in one piece, which ONNX Runtime does far sooner than a resize."""

    def forward(self, features):
        features = features.permute(0, 2, 3, 1)
        for axis in (2, 1):
            features = features.index_select(axis, torch.arange(2 * features.shape[axis]) // 2)
        return features.permute(0, 3, 1, 2)


class _Shipped(nn.Module):
    """The network as `model.answer` runs it: on quarters, and with chances in place of logits."""

    def __init__(self, network, gains):
        super().__init__()
        for block in network.eval().modules():
            match list(block.children()):
                case [nn.Conv2d() as convolution, nn.BatchNorm2d() as norm]:
                    block.add_module("0", nn.utils.fuse_conv_bn_eval(convolution, norm))
                    block.add_module("1", nn.Identity())
        # The same sums on four channels, which suit the processor far better than one does.
        wide, stem = network.stem[0], nn.Conv2d(4, 64, 4)
        stem.weight.data = functional.pixel_unshuffle(functional.pad(wide.weight, (1, 0, 1, 0)), 2)
        stem.bias, network.stem = wide.bias, nn.Sequential(nn.ZeroPad2d((2, 1, 2, 1)), stem)
        network.enlarge = _Doubled()
        scales = torch.tensor([gain or 1 for gain in gains]).repeat_interleave(4)
        network.head.weight.data *= scales[:, None, None, None]
        network.head.bias.data *= scales
        self.network, self.gains = network, gains

    def forward(self, quarters):
        parts = self.network.quarters(quarters).clamp(-_SURE, _SURE).split(4, dim=1)
        pairs = zip(parts, self.gains, strict=True)
        return torch.cat([part / gain if gain else part.sigmoid() for part, gain in pairs], dim=1)


class _Samples(quantization.CalibrationDataReader):
    def __init__(self, batches):
        rng = np.random.default_rng(0)
        self._images = (torch.from_numpy(batches(rng)[:, :1]) for _ in range(40))

    def get_next(self):
        images = next(self._images, None)
        return (
            None if images is None else {"quarters": functional.pixel_unshuffle(images, 2).numpy()}
        )


def ship(network, gains, batches, file):
    """Writes the network with whole numbers of 8 bits, whose ranges suit the training images.

    All channels share 256 steps, so `gains` stretches each to fill them. A chance has None.
    """
    with tempfile.TemporaryDirectory() as scratch:
        torch.onnx.export(
            _Shipped(network, gains),
            torch.zeros(1, 4, 64, 64),
            exact := Path(scratch, "exact.onnx"),
            input_names=["quarters"],
            dynamic_axes={"quarters": {0: "images", 2: "rows", 3: "columns"}},
            opset_version=17,
            dynamo=False,
        )
        quantization.quant_pre_process(exact, exact, skip_symbolic_shape=True)
        quantization.quantize_static(
            exact,
            file,
            _Samples(batches),
            quantization.QuantFormat.QOperator,
            ["Conv", "Add", "Relu", "Clip", "MaxPool", "Transpose", "Gather"],
            per_channel=True,
            reduce_range=True,  # weights of 7 bits cannot overflow, so every processor gives the same sums
            activation_type=quantization.QuantType.QUInt8,
            extra_options={"CalibMovingAverage": True, "CalibMovingAverageConstant": 0.1},
        )
    onnx.helper.set_model_props(model := onnx.load(file), {"format_version": str(FORMAT_VERSION)})
    onnx.save(model, file)
