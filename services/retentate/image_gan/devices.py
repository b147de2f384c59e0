"""Whether image-gan works on the processor or on GPUs."""

import torch

from retentate.core.errors import InputError
from retentate.core.settings import load_settings


def chosen_device() -> torch.device:
    wanted = load_settings().device
    if wanted == "gpu" and not torch.cuda.is_available():
        cause = (
            "torch finds none. Check the driver, and that LD_LIBRARY_PATH has its libraries"
            if torch.version.cuda
            else "this build of torch is for the CPU only. Install a CUDA build"
        )
        raise InputError(f"RETENTATE_DEVICE asks for a GPU, and {cause}.")
    return torch.device("cuda" if wanted != "cpu" and torch.cuda.is_available() else "cpu")
