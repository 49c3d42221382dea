"""This machine's peak speed, which gives the shortest time that a case could take."""

import platform
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter

import torch

from selfdebias.core.model.hub import best_device
from selfdebias.core.model.packing import PackedLinear, can_pack


@dataclass(frozen=True)
class Machine:
    name: str
    threads: int
    flops: float
    bytes_a_second: float

    @classmethod
    def measure(cls) -> "Machine":
        device = best_device()
        x, weight = torch.rand(384, 768, device=device), torch.rand(3072, 768, device=device)
        products = [lambda: weight @ x.T]
        if device.type == "cpu" and can_pack():
            packed = PackedLinear(weight, None)
            products.append(lambda: packed(x))
        flops = 2 * len(x) * weight.numel() / min(_fastest(product, 30) for product in products)
        memory = torch.ones(2**27, device=device)
        return cls(_name(device), torch.get_num_threads(), flops, memory.nbytes / _fastest(memory.sum, 5))

    def least_seconds(self, multiplications: int, weights: int) -> float:
        """For one pass, which must both do its float32 arithmetic and read its weights."""
        return max(2 * multiplications / self.flops, 4 * weights / self.bytes_a_second)


def _fastest(work: Callable[[], torch.Tensor], tries: int) -> float:
    times = []
    for _ in range(tries):
        start = perf_counter()
        work().flatten()[0].item()
        times.append(perf_counter() - start)
    return min(times)


def _name(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    name = platform.processor() or platform.machine()
    with suppress(OSError, StopIteration):
        lines = Path("/proc/cpuinfo").read_text().splitlines()
        name = next(line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return f"{name} ({torch.backends.cpu.get_cpu_capability() if device.type == 'cpu' else device.type})"
