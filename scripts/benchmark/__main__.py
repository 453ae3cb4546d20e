"""Time csens beside its peers, on the same work in one run. Close other programs first."""

import argparse
import platform

import torch

from csens.threads import thread_count
from scripts.benchmark import knn, mlp

SUITES = ["mlp", "knn"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m scripts.benchmark", description=__doc__)
    parser.add_argument("--suites", nargs="+", choices=SUITES, default=SUITES)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--members", nargs="+", type=int, default=[200])
    parser.add_argument("--peers", nargs="*", choices=mlp.PEERS, help="of the mlp suite")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()

    device = options.device
    card = f", {torch.cuda.get_device_name(device)}" if device.startswith("cuda") else ""
    print(f"{thread_count(None)} {platform.machine()} cores{card}; torch {torch.__version__}")
    if "mlp" in options.suites:
        peers = mlp.default_peers(device) if options.peers is None else options.peers
        for members in options.members:
            mlp.report(device, members, peers, options.repeats)
    if "knn" in options.suites:
        knn.report(device, options.members[0], options.repeats)


if __name__ == "__main__":
    main()
