"""Times gxeflow against its peers: `make benchmark [SUITES="kernels ..."]`.

Everything runs on one thread, one program at a time. The result is a Markdown table.
"""

import os
import sys
from importlib import import_module

SUITES = (
    "kernels",
    "lists",
    "accuracy",
    "seasons",
    "samplers",
    "samplers_large",
    "mixing",
    "steps",
    "networks",
    "search",
    "readers",
    "scale",
    "sweeps",
    "reml",
    "loci",
    "fields",
    "traits",
    "parents",
    "study",
    "cores",
    "interfaces",
    "features",
    "report",
)

for name in ("OMP", "OPENBLAS", "MKL", "NUMBA", "RAYON"):
    os.environ[f"{name}_NUM_THREADS"] = "1"
for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "PYTHONDONTWRITEBYTECODE"):
    os.environ.pop(name, None)

if __name__ == "__main__":
    print(import_module("measure").describe_machine(), end="\n\n")
    print("| task | gxeflow | peer | its figure | ratio |\n|---|---|---|---|---|")
    for suite in sys.argv[1:] or SUITES:
        for row in import_module(f"bench_{suite}").generate_rows():
            print("| " + " | ".join([*row, "", "", ""][:5]) + " |", flush=True)
