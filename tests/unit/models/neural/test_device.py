from types import SimpleNamespace

import jax
import numpy as np
import pytest
import yaml

import gxeflow
from gxeflow import GxeflowError
from gxeflow.cli.commands import main
from gxeflow.models.neural.device import MAX_GROUP_SIZE, get_max_group_size, require_gpu
from gxeflow.models.neural.networks import Network, initialise_weights
from gxeflow.models.neural.steps import compute_loss
from helpers import ROOT


@pytest.fixture
def cpu_backend(monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: "cpu")


@pytest.mark.usefixtures("cpu_backend")
@pytest.mark.parametrize("step", ["fit", "train"])
def test_a_job_that_reserved_a_gpu_fails_on_a_cpu(step, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("gxeflow.progress.to_log", False)  # `run_job` sets it
    log_path = tmp_path / "job.log"
    (settings_path := log_path.with_name("settings.json")).write_text("{}")
    options = "--gpus", "1", "--log", str(log_path)
    assert main(["step", step, str(settings_path), "output=out", *options]) == 1
    for text in capsys.readouterr().err, log_path.read_text():
        assert "`gpu` is true, but JAX's backend is 'cpu'" in text


@pytest.mark.usefixtures("cpu_backend")
def test_the_python_interface_checks_gpu_too():
    trial = gxeflow.load(simulate={"lines": 30, "markers": 60})
    with pytest.raises(GxeflowError, match="`gpu` is true"):
        gxeflow.fit(trial, model="ann", gpu=True)
    with pytest.raises(GxeflowError, match="`gpu` is true"):
        gxeflow.cross_validate(trial, models=["ann"], settings={"ann": {"gpu": True}})


def test_require_gpu_reports_why_the_backend_failed(monkeypatch):
    def raise_backend_error():
        raise RuntimeError("no CUDA driver")

    monkeypatch.setattr(jax, "default_backend", raise_backend_error)
    with pytest.raises(GxeflowError, match="no CUDA driver"):
        require_gpu()


def test_groups_fit_in_the_memory_of_the_gpu(monkeypatch):
    device = SimpleNamespace(memory_stats=lambda: {"bytes_limit": 8 * 10**9})
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    monkeypatch.setattr(jax, "devices", lambda: [device])
    require_gpu()
    small, large, oversized = (
        get_max_group_size(Network(4, feature_count, True, 1, 400), 56)
        for feature_count in (1000, 20_000, 10**6)
    )
    assert (small, oversized) == (MAX_GROUP_SIZE, 1)
    # Adam holds a weight, its gradient and two moments, of 4 bytes each.
    assert 1 < large < 8e9 / (16 * 5 * 20_000 * 400)


@pytest.mark.parametrize("filter_count", [0, 2])
def test_every_matrix_product_has_full_precision(filter_count):
    network = Network(2, 40, True, 2, 3, filter_count)
    weights = initialise_weights(network, np.random.default_rng(0))
    x, y = np.ones((2, 3, 40), np.float32), np.ones((2, 3), np.float32)
    lowered = jax.jit(jax.grad(compute_loss, 1), static_argnums=0).lower(network, weights, x, y, y)
    products = [line for line in lowered.as_text().splitlines() if "dot_general" in line]
    assert products
    assert all("[HIGHEST, HIGHEST]" in line for line in products)


def test_the_gpu_environment_differs_only_in_its_jax():
    cpu_text, gpu_text = (
        (ROOT / "envs" / name).read_text() for name in ("gxeflow.yaml", "gxeflow-gpu.yaml")
    )
    assert yaml.safe_load(gpu_text) == yaml.safe_load(cpu_text.replace("- jax ", "- jax[cuda13] "))
