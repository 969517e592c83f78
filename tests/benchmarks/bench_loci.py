"""The default list against each reference model on real traits, with and without large loci."""

from dataclasses import replace

import numpy as np
from bench_accuracy import compute_accuracy
from bench_kernels import draw_cv2_masks, list_cells, predict_holdout
from measure import format_comparison, measure_seconds

import gxeflow
from gxeflow.config.scheme import SchemeConfig
from gxeflow.partitions.random import draw_partitions
from gxeflow.trial import Trait

TRAITS = {
    "barley": ["amylase", "diapow", "hddate", "lodging", "malt", "height", "protein", "yield"],
    "barley_parents": ["FHB", "DON", "Yield", "Height"],
    "rice_japonica": ["GY", "PHR", "GC", "PH"],
}
DEFAULT, REFERENCE_MODELS = {"model": "ak", "structure": "auto"}, ("gblup", "ak", "bayesb")


def reduce_to_line_means(trial, name):
    """One environment, with each line's mean deviation from the environments' means."""
    means, observed = trial.traits[name].means, trial.traits[name].observed
    centred = np.nan_to_num(
        means - np.nansum(means, 1)[:, None] / np.maximum(observed.sum(1), 1)[:, None]
    )
    tested = observed.any(axis=0, keepdims=True)
    values = np.where(tested, centred.sum(axis=0) / np.maximum(observed.sum(axis=0), 1), np.nan)
    trait = Trait(values, 1.0 * tested, *np.zeros((2, *tested.shape)))
    return replace(
        trial,
        environments=("mean",),
        traits={name: trait},
        similarity=None,
        environment_table=None,
        all_lines=None,
    )


def compare_accuracies(trial, name, scheme, structure, repeats):
    """Return the default model's accuracy, then each reference model's."""
    trait = trial.traits[name]
    trial = replace(trial, traits={name: trait}, all_lines=None)
    design = SchemeConfig(scheme, folds=5, repeats=repeats)
    tests = draw_partitions(trait.observed, design, seed=11).values()
    models = [DEFAULT, *({"model": model, "structure": structure} for model in REFERENCE_MODELS)]
    return [
        np.mean(
            [
                compute_accuracy(
                    trait.means, t, predict_holdout(trial, list_cells(trial, t), **keys)
                )
                for t in tests
            ]
        )
        for keys in models
    ]


def format_score_rows(title, scores):
    mean = np.mean([*scores.values()], axis=0)
    for name, (default_score, *reference_scores) in (*scores.items(), ("mean", mean)):
        peers = " / ".join(f"`{model}`" for model in REFERENCE_MODELS)
        peer_scores = " / ".join(f"{score:.3f}" for score in reference_scores)
        yield (
            f"{title}, {name}",
            f"{default_score:.3f}",
            peers,
            peer_scores,
            f"{default_score - max(reference_scores):+.3f}",
        )


def measure_fit_times(source):
    """Time fits from markers: `replace` makes a copy of the trial with no cached kernel."""
    trial = gxeflow.load(source=source)
    for task, holdout in (
        ("all records", None),
        ("a CV2 partition", list_cells(trial, draw_cv2_masks(trial)[0])),
    ):
        default_seconds, bayesb_seconds = (
            measure_seconds(lambda k=keys, h=holdout: gxeflow.fit(replace(trial), holdout=h, **k))
            for keys in (DEFAULT, {"model": "bayesb"})
        )
        yield format_comparison(
            f"{source}, the default on {task}",
            default_seconds,
            "our `bayesb` `gxe`",
            bayesb_seconds,
        )


def generate_rows():
    for source in "wheat599", "barley":
        yield from measure_fit_times(source)
    trials = {source: gxeflow.load(source=source, traits=names) for source, names in TRAITS.items()}
    means = {
        f"{source} {name}": compare_accuracies(
            reduce_to_line_means(trial, name), name, "cv1", "single", 3
        )
        for source, trial in trials.items()
        for name in trial.traits
    }
    yield from format_score_rows("line means", means)
    for scheme in "cv1", "cv2":
        scores = {
            n: compare_accuracies(trials["barley"], n, scheme, "gxe", 3) for n in TRAITS["barley"]
        }
        yield from format_score_rows(f"barley's environments, {scheme}", scores)
