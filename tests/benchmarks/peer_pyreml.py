"""pyreml's side of bench_reml.py: free genetic and residual covariances."""

import time

import numpy as np
import pandas as pd
import torch
from pyreml import MixedModel, Random, Residual

torch.set_num_threads(1)
x, y = np.load("x.npy"), np.load("y.npy")
kinship = x @ x.T
kinship = kinship / np.diag(kinship).mean() + 1e-6 * np.eye(len(x))
names = [f"E{e}" for e in range(y.shape[1])]
data = pd.DataFrame(y, columns=names).assign(line=np.arange(len(y)))
started = time.perf_counter()
lines = Random(
    "line", left_hand="full", right_hand="str", covariance=kinship, matrix_index=list(data["line"])
)
model = MixedModel.from_dataframe(data, names, random=lines, residual=Residual(left_hand="full"))
model.fit(verbose=False)
np.savez(
    "fit.npz", seconds=time.perf_counter() - started, genetic=model.random[0].variance["sigma"]
)
