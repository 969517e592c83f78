"""Dense and convolutional neural networks, in JAX.

A record's input is its environment's indicator, its line's r features and, under `gxe`, those
features again in that environment's block. That vector is never formed. A batch is an (m, slots, r)
array with the same number of slots for each of m environments, so a record's position in it
determines the indicator and the block.
"""

import os

# JAX reads these at import, and ignores OMP_NUM_THREADS, with which Snakemake limits threads.
if "OMP_NUM_THREADS" in os.environ:
    os.environ.setdefault("PJRT_NPROC", os.environ["OMP_NUM_THREADS"])
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
