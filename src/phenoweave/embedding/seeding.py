"""Seeds for libraries that draw from global generators, without lasting effects."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

_GLOBAL_STATE = threading.RLock()


@contextmanager
def seeded_numpy(seed: int) -> Iterator[None]:
    """Seed NumPy's global generator and put its state back afterwards, one thread at a time."""
    with _GLOBAL_STATE:
        state = np.random.get_state()  # noqa: NPY002
        np.random.seed(seed % 2**32)  # noqa: NPY002
        try:
            yield
        finally:
            np.random.set_state(state)  # noqa: NPY002


@contextmanager
def seeded_torch(seed: int, *, device: str, threads: int) -> Iterator[None]:
    """The same for PyTorch, whose number of threads also changes its results."""
    import torch

    gpus = [torch.cuda.current_device()] if device == "cuda" else []
    with seeded_numpy(seed), torch.random.fork_rng(gpus):
        before = torch.get_num_threads()
        torch.set_num_threads(threads)
        torch.default_generator.manual_seed(seed)
        if gpus:
            torch.cuda.manual_seed(seed)
        try:
            yield
        finally:
            torch.set_num_threads(before)
