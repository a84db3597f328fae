"""A bundle's run.py, with PyTorch on the CPU. The kernels use the stand-in driver."""

import torch
from glu_bench.gpu.device import Gpu
from glu_bench.gpu.driver import Driver
from glu_bench.gpu.main import main


class StandIn(Gpu):
    torch_device = "cpu"
    peak_side = 64
    has_grouped_kernel = True

    def __init__(self):
        torch.set_num_threads(1)
        self.name = "the stand-in"
        self.cache_bytes = 32 << 10
        self.driver = Driver()

    def capture_torch(self, work):
        def replay():
            # The stand-in records an event only once somebody waits.
            self.driver.synchronize()
            work()

        return replay

    def compile(self, function):
        return torch.compile(function, backend="eager", fullgraph=True, dynamic=False)


if __name__ == "__main__":
    main(StandIn)
