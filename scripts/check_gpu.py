"""On a machine with a CUDA GPU: run the GPU tests, then the benchmark. Hydra is not needed."""

import subprocess
import sys

import torch

TESTS = ["tests/gpu/test_agreement.py", "tests/gpu/test_on_gpu.py"]
SUITES = ["mlp", "predict", "knn"]
BENCHMARK = ["scripts.benchmark", "--device=cuda", "--suites", *SUITES]


def main() -> None:
    if not torch.cuda.is_available():
        sys.exit("torch finds no CUDA GPU on this machine.")
    for arguments in ["pytest", "-q", *TESTS], [*BENCHMARK, *sys.argv[1:]]:
        if status := subprocess.call([sys.executable, "-m", *arguments]):
            sys.exit(status)


if __name__ == "__main__":
    main()
