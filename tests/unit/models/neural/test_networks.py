import os
import subprocess
import sys
from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pandas as pd
import pytest

import gxeflow
from gxeflow import GxeflowError
from gxeflow.config.resolve import resolve_model
from gxeflow.kernels.kernel import Kernel
from gxeflow.kernels.lines import Lines
from gxeflow.kernels.panel import Panel
from gxeflow.models.interface import Task, build_settings
from gxeflow.models.neural import model, search, training
from gxeflow.models.neural.batches import Examples, arrange_batches
from gxeflow.models.neural.grid import list_grid_points
from gxeflow.models.neural.inputs import build_basis, compute_features
from gxeflow.models.neural.networks import (
    Network,
    initialise_weights,
    run_forward_pass,
    split_gradients,
)
from gxeflow.models.neural.settings import NetworkSettings
from gxeflow.models.neural.steps import (
    OPTIMISERS,
    compile_epoch,
    compute_loss,
    generate_dropout_masks,
)
from gxeflow.models.neural.validation import ScoredTraining, build_inner_splits
from helpers import load_trial_files, make_small_tables

PHENOTYPES, CALLS = make_small_tables(lines=60)
GRID = {"layers": 1, "units": 8, "dropout": [0, 0.1, 0.3], "rate": [0.002, 0.01], "inner_folds": 2}


@pytest.fixture(scope="module")
def trial(tmp_path_factory):
    return load_trial_files(tmp_path_factory.mktemp("trial"), PHENOTYPES, CALLS)


def compute_reference_outputs(network, weights, x):
    """Evaluate the published architecture on the full input vector, with JAX's convolution."""
    m, slot_count, r = x.shape
    indicators = jnp.repeat(jnp.eye(m), slot_count, axis=0)
    rows = x.reshape(-1, r)
    blocks = [rows * indicators[:, [e]] for e in range(m) if network.has_interaction]
    hidden = jnp.hstack([indicators, rows, *blocks])
    if network.filters:
        hidden, window = hidden[..., None], (1, network.pool, 1)
        for i in range(3):
            layout = ("NWC", "WIO", "NWC")
            hidden = jax.lax.conv_general_dilated(
                hidden, weights[f"kernel{i}"], (1,), "VALID", None, None, layout
            )
            hidden = jax.nn.relu(hidden + weights[f"shift{i}"])
            hidden = jax.lax.reduce_window(hidden, -np.inf, jax.lax.max, window, window, "VALID")
        hidden = hidden.reshape(m * slot_count, -1) @ weights["first"]
    else:
        main, blocks = weights["main"], weights["features"] if network.has_interaction else []
        hidden = hidden @ jnp.vstack(
            [weights["indicators"], main.T, *(block.T for block in blocks)]
        )
    hidden += weights["bias0"]
    for layer in range(1, network.layers + 1):
        hidden = jax.nn.relu(hidden) @ weights[f"weight{layer}"] + weights[f"bias{layer}"]
    return hidden.reshape(m, slot_count)


def convert_to_reference_weights(network, weights):
    """Split the summed first-layer weights into main and environment weights, as published."""
    if network.filters:
        return weights
    reference_weights = dict(weights)
    if network.has_interaction:
        reference_weights["main"] = 0.3 * weights["features"][0]
        reference_weights["features"] = weights["features"] - reference_weights["main"]
    else:
        reference_weights["main"] = reference_weights.pop("features")
    return reference_weights


def compute_reference_loss(network, weights, x, y, sample_weights):
    return jnp.average(
        (compute_reference_outputs(network, weights, x) - y) ** 2, weights=sample_weights
    )


@pytest.mark.parametrize(
    "network",
    [
        Network(1, 37, False, 1, 9),
        Network(3, 37, False, 2, 9),
        Network(3, 37, True, 4, 9),
        Network(1, 37, False, 1, 9, filters=4),
        Network(4, 61, True, 1, 9, filters=4),
        Network(5, 7, True, 1, 9, filters=4),
        # Blocks that share the head's convolutions.
        Network(3, 64, True, 1, 9, filters=4),
        Network(2, 243, True, 1, 9, filters=2, kernel_width=4, pool=3),
        Network(3, 90, True, 2, 9, filters=3, kernel_width=4, pool=3),
        Network(2, 16, True, 1, 9, filters=3, kernel_width=2, pool=1),
    ],
    ids=str,
)
def test_outputs_and_gradients_equal_the_reference_network(network):
    rng = np.random.default_rng(0)
    # With nonzero biases, the input's blocks of zeros affect the output.
    weights = {
        name: np.float32(value + 0.2 * rng.normal(size=value.shape))
        for name, value in initialise_weights(network, rng).items()
    }
    x = np.float32(rng.normal(size=(network.environment_count, 5, network.feature_count)))
    y, sample_weights = np.float32(rng.random((2, network.environment_count, 5)))

    def compute_actual(weights):
        gradients = jax.grad(compute_loss, 1)(network, weights, x, y, sample_weights)
        return run_forward_pass(network, weights, x), split_gradients(gradients)

    def compute_expected(weights):
        gradients = jax.grad(compute_reference_loss, 1)(network, weights, x, y, sample_weights)
        return compute_reference_outputs(network, weights, x), gradients

    results = (
        jax.jit(compute_actual)(weights),
        jax.jit(compute_expected)(convert_to_reference_weights(network, weights)),
    )
    if "main" in results[1][1] and not network.has_interaction:
        results[1][1]["features"] = results[1][1].pop("main")
    for a, b in zip(*map(jax.tree.leaves, results), strict=True):
        assert np.abs(b).max() > 0
        np.testing.assert_allclose(a, b, rtol=0, atol=2e-5 * np.abs(b).max())


@pytest.mark.parametrize("name", ["adam", "rmsprop"])
def test_an_epoch_equals_optax_on_the_reference_network(name):
    rng, network = np.random.default_rng(0), Network(3, 11, True, 2, 9)
    examples = Examples(
        *(np.float32(rng.normal(size=shape)) for shape in [(20, 11), (3, 20)]),
        np.ones((3, 20), np.float32),
    )
    batches, step_count = examples.shuffle_batches(examples.sample_weights > 0, 4, rng)
    weights = initialise_weights(network, rng)
    reference_weights = convert_to_reference_weights(network, weights)
    optimiser = optax.adam(0.01, eps=0) if name == "adam" else optax.rmsprop(0.01, eps=1e-7)
    moments = optimiser.init(reference_weights)
    for lines, y, sample_weights in zip(*batches, strict=True):
        gradients = jax.grad(compute_reference_loss, 1)(
            network, reference_weights, examples.features[lines], y, sample_weights
        )
        updates, moments = optimiser.update(gradients, moments)
        reference_weights = optax.apply_updates(
            reference_weights, jax.tree.map(jnp.nan_to_num, updates)
        )

    state = weights, OPTIMISERS[name].init(split_gradients(weights))
    run_parameters = np.uint32(0), np.float32(0), np.float32(0.01)
    trained, _ = compile_epoch(network, name, False)(
        state, examples.features, batches, step_count, run_parameters
    )
    x = examples.features[batches[0][0]]
    np.testing.assert_allclose(
        run_forward_pass(network, trained, x),
        compute_reference_outputs(network, reference_weights, x),
        atol=2e-3,
    )


def test_dropout_masks_are_independent_and_keep_the_mean():
    masks = np.array(
        [generate_dropout_masks(np.uint32(7), step, (56, 80), 0.25) for step in range(50)]
    )
    assert (masks == 0).mean() == pytest.approx(0.25, abs=0.003)
    assert masks.mean() == pytest.approx(1, abs=0.004)
    for axis in range(3):
        assert abs(np.corrcoef(masks.ravel(), np.roll(masks, 1, axis).ravel())[0, 1]) < 0.007


def test_an_epoch_holds_each_record_once():
    rng = np.random.default_rng(0)
    cells = rng.random((3, 50)) < [[0.9], [0.5], [0.05]]
    lines, is_filled, step_count = arrange_batches(cells, 7, rng)
    assert not is_filled[step_count:].any()
    assert np.ptp(is_filled[:step_count].sum(axis=2), axis=0).max() <= 1
    for e in range(3):
        assert sorted(lines[:, e][is_filled[:, e]]) == list(np.flatnonzero(cells[e]))


@pytest.mark.parametrize("kind", ["root", "cholesky", "markers"])
def test_features_reproduce_the_kernel_for_old_and_new_lines(trial, kind):
    panel = Panel.from_trial(trial)
    feature_basis = build_basis(kind, panel, seed=1)
    x = compute_features(feature_basis, panel, Lines(rows=np.arange(60)), False)
    np.testing.assert_allclose(
        x @ x.T, Kernel(panel, "gblup").matrix, atol=0.03 if kind == "markers" else 1e-3
    )
    np.testing.assert_allclose(
        compute_features(feature_basis, panel, Lines(dosages=panel.calls[:3].copy()), False),
        x[:3],
        atol=1e-5,
    )


def test_the_cholesky_factor_does_not_leak_the_order_of_names(trial):
    panel = Panel.from_trial(trial)
    x = compute_features(build_basis("cholesky", panel, 1), panel, Lines(rows=np.arange(60)), False)
    # the end of each triangular row
    last_nonzero = (np.abs(x) > 0.02).cumsum(axis=1).argmax(axis=1)
    assert abs(np.corrcoef(last_nonzero, np.arange(60))[0, 1]) < 0.3


def resolve_settings(name, keys):
    return build_settings(NetworkSettings, resolve_model(name, keys, "").settings)


def test_default_grids_are_the_papers():
    sizes = [len(list_grid_points(resolve_settings(name, {}))) for name in ("mlp", "ann", "cnn")]
    assert sizes == [120, 8, 8]


def make_task(**settings):
    return Task("gxe", resolve_settings("mlp", GRID | {"epochs": 30} | settings), 1)


def test_inner_splits_match_the_outer_scheme():
    observed = np.ones((3, 20), dtype=bool)
    for untested in False, True:
        cells = build_inner_splits(observed, replace(make_task(), untested=untested))[0]
        assert (cells == cells[0]).all() == untested


@pytest.mark.parametrize("name", ["mlp", "ann"])
def test_networks_are_nearly_as_accurate_as_gblup(name):
    trial = gxeflow.load(
        simulate={"lines": 200, "markers": 300, "environments": 2, "missing_cells": 0}
    )
    test_cells = pd.DataFrame({"line": trial.lines[::2], "environment": "E1"})
    observed = pd.Series(trial.traits["yield"].means[0, ::2])
    exact = gxeflow.fit(trial, holdout=test_cells).predict(cells=test_cells)
    fit = gxeflow.fit(
        trial, model=name, holdout=test_cells, layers=1, units=30, batch=56, dropout=0.05
    )
    assert (
        fit.predict(cells=test_cells)["predicted"].corr(observed)
        > exact["predicted"].corr(observed) - 0.08
    )


def test_halving_keeps_the_best_and_exhaustive_trains_all_in_full(trial):
    halving = gxeflow.fit(trial, model="mlp", **GRID | {"units": [4, 8]})
    table = halving.diagnostics["search"]
    architectures, expanded, last = (
        part.groupby("point")["loss"].mean() for _, part in table.groupby("round")
    )
    points = table.groupby("point")[["units", "dropout"]].first()
    assert sorted(points.loc[architectures.index, "units"]) == [4, 8]
    best = points[points["units"] == points.loc[architectures.idxmin(), "units"]]
    assert sorted(best["dropout"]) == sorted(2 * GRID["dropout"])
    assert set(last.index) == set(expanded.nsmallest(2).index)
    assert set(table[table["chosen"]]["point"]) == {last.idxmin()}
    assert halving.details.loc[0, "inner_loss"] == pytest.approx(last.min())

    options = {"search": "exhaustive", "epochs": 9, "criterion": "correlation"}
    table = gxeflow.fit(trial, model="mlp", **GRID, **options).diagnostics["search"]
    assert list(table["epochs"]) == [9] * 12
    assert table["loss"].between(-1, 0).any()


def test_a_diverging_point_is_rejected_and_noted(trial):
    grid = GRID | {"layers": 3, "dropout": 0, "rate": [0.002, 1e30]}
    row = gxeflow.fit(trial, model="mlp", **grid).details.loc[0]
    assert (row["rate"], row["note"]) == (0.002, "1 grid points diverged")
    with pytest.raises(GxeflowError, match="every network diverged"):
        gxeflow.fit(trial, model="mlp", **grid | {"rate": 1e30})


@pytest.mark.parametrize("early_stopping", [True, False])
def test_a_network_that_advances_continues_its_training(trial, monkeypatch, early_stopping):
    arguments = trial.traits["yield"].build_records(), Panel.from_trial(trial)
    tables, epoch_counts, original_train_epoch = [], [], training.Trainer.train_epoch

    def count_epochs(trainer):
        epoch_counts[-1] += 1
        original_train_epoch(trainer)

    monkeypatch.setattr(training.Trainer, "train_epoch", count_epochs)
    for max_bytes in search.MAX_PAUSED_BYTES, 0:
        monkeypatch.setattr(search, "MAX_PAUSED_BYTES", max_bytes)
        epoch_counts.append(0)
        tables.append(model.fit(*arguments, make_task(early_stopping=early_stopping)).tables)
    assert tables[0] == tables[1]
    saved_epochs = search.FINAL_ROUND_POINTS * search.FIRST_ROUND_EPOCHS
    assert epoch_counts[0] == epoch_counts[1] - saved_epochs


def test_an_interrupted_search_resumes_without_repeating_work(trial, tmp_path, monkeypatch):
    arguments = trial.traits["yield"].build_records(), Panel.from_trial(trial)
    calls, original_train_until = [], ScoredTraining.train_until

    def count_calls(*score_arguments):
        if len(calls) == max_calls:
            raise KeyboardInterrupt
        calls.append(1)
        return original_train_until(*score_arguments)

    monkeypatch.setattr(ScoredTraining, "train_until", count_calls)
    max_calls = None
    uninterrupted = model.fit(*arguments, make_task())
    full_call_count, max_calls = len(calls), len(calls) + 4
    with pytest.raises(KeyboardInterrupt):
        model.fit(*arguments, replace(make_task(), scratch=tmp_path))
    with next(tmp_path.iterdir()).open("a") as journal:
        journal.write("[[4, 0, ")
    max_calls = None
    resumed = model.fit(*arguments, replace(make_task(), scratch=tmp_path))
    assert len(calls) == 2 * full_call_count
    assert resumed.tables == uninterrupted.tables
    np.testing.assert_array_equal(
        resumed.state.weights["features"], uninterrupted.state.weights["features"]
    )


@pytest.mark.parametrize(
    ("network", "optimiser"),
    [(Network(3, 11, True, 2, 9), "rmsprop"), (Network(3, 11, True, 1, 5, filters=2), "adam")],
    ids=["dense", "convolutional"],
)
def test_vmapped_runs_with_unequal_step_counts_equal_single_runs(network, optimiser):
    rng = np.random.default_rng(0)
    examples = Examples(
        *(np.float32(rng.normal(size=shape)) for shape in [(30, 11), (3, 30)]),
        np.ones((3, 30), np.float32),
    )
    dense_cells, sparse_cells = rng.random((2, 3, 30)) < np.reshape([0.8, 0.3], (2, 1, 1))
    runs = [
        training.Run(0, 0.01, dense_cells, seed=1),
        training.Run(0.2, 0.002, dense_cells, seed=1),
        training.Run(0, 0.01, dense_cells, seed=2),
        training.Run(0, 0.01, sparse_cells, seed=1),
    ]

    def train_and_predict(group):
        trainer = training.Trainer(network, optimiser, 12, examples, group)
        for _ in range(3):
            trainer.train_epoch()
        return trainer.predict_cells([~run.cells for run in group])

    expected = np.concatenate([train_and_predict([run]) for run in runs])
    np.testing.assert_array_equal(np.isnan(expected), [run.cells for run in runs])
    np.testing.assert_allclose(train_and_predict(runs), expected, atol=1e-4)


def test_vmapped_training_gives_the_same_scores(trial, monkeypatch):
    arguments = trial.traits["yield"].build_records(), Panel.from_trial(trial), make_task()
    sequential = model.fit(*arguments).tables["search"]
    monkeypatch.setattr(search, "get_max_group_size", lambda *_: 5)
    vmapped = model.fit(*arguments).tables["search"]
    np.testing.assert_allclose(vmapped["loss"], sequential["loss"], rtol=1e-3)


@pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="reads /proc")
def test_jax_respects_omp_num_threads():
    code = (
        "import glob, gxeflow.models.neural.steps, jax; jax.numpy.ones(9).block_until_ready();"
        "print(sum('XLAEigen' in open(p).read() for p in glob.glob('/proc/self/task/*/comm')))"
    )
    base_environment = {name: value for name, value in os.environ.items() if name != "PJRT_NPROC"}
    for threads in "1", "3":
        environment = base_environment | {"OMP_NUM_THREADS": threads, "JAX_PLATFORMS": "cpu"}
        assert (
            subprocess.check_output(
                [sys.executable, "-c", code], env=environment, text=True
            ).strip()
            == threads
        )
