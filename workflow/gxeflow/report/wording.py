"""The report's sentences on the comparison of methods."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, cast

import pandas as pd

from gxeflow.config.dataset import DatasetConfig
from gxeflow.config.limits import LIST_TEST_RECORD_QUOTA, MAX_LIST_PARTITION_COUNT
from gxeflow.config.model import ModelConfig
from gxeflow.config.names import LIST_MODEL, LIST_SCHEMES
from gxeflow.config.registry import (
    get_model_title,
    get_registered_schemes,
    get_registered_structures,
    get_structure_title,
)
from gxeflow.config.scheme import SchemeConfig
from gxeflow.config.study import StudyConfig
from gxeflow.errors import format_examples
from gxeflow.evaluation.metrics import OVERALL
from gxeflow.findings.rendering import render_notes_by_code
from gxeflow.report.results import Results

# By kind of scheme: the key in a list's `accuracy`, and the lines that it applies to.
TEST_LINES = {
    "cv1": ("new", "lines without records"),
    "cv2": ("retested", "lines tested in other environments"),
}


def describe_method(config: StudyConfig, dataset: str, label: str, structure: str) -> str:
    """Describe a model and structure in words, followed by their names in the tables."""
    if _is_list_method(config, dataset, label, structure):
        return f"the list's model ({label}, {structure})"
    model = config.models[label]
    if model.only_structure:
        return f"the baseline {label}"
    return f"{get_model_title(model.name)} {get_structure_title(structure)} ({label}, {structure})"


def _is_list_method(config: StudyConfig, dataset: str, label: str, structure: str) -> bool:
    is_list_label = label == config.get_list_label(dataset)
    return is_list_label and structure == config.rankings[dataset].structure


def _describe_list_labels(config: StudyConfig) -> Iterator[tuple[str, str, str]]:
    """Yield a row of the glossary for each distinct model that ranks a data set."""
    datasets_by_method = defaultdict(list)
    for name, ranking in config.rankings.items():
        has_genotypes = config.datasets[name].has_genotypes
        title = get_model_title(ranking.model.name) if has_genotypes else "BLUP"
        datasets_by_method[config.get_list_label(name), title, ranking.structure].append(name)
    for (label, title, structure), names in datasets_by_method.items():
        yield (
            f"{label}, {structure}",
            "the list's model",
            f"It ranks the lines of {format_examples(names)}: {title} "
            f"{get_structure_title(structure)}."
            + f" It runs on at most {MAX_LIST_PARTITION_COUNT} partitions of a scheme, and on "
            f"fewer if those test {LIST_TEST_RECORD_QUOTA:,} records." * (label == LIST_MODEL),
        )


def has_markers(config: StudyConfig) -> bool:
    return any(dataset.markers or dataset.simulate for dataset in config.datasets.values())


def _explain_model(config: StudyConfig, model: ModelConfig) -> str:
    """Return `model.about`, unless that describes the use of markers that the study lacks."""
    if has_markers(config) or model.family != "kernel":
        return model.about
    if not any(dataset.has_genotypes for dataset in config.datasets.values()):
        return "Here the lines are taken as unrelated, so each is valued by its own records (BLUP)."
    if model.name == "gblup":
        return "Lines are alike as far as their kinship or parentage says, with additive effects."
    return model.about


def build_glossary(config: StudyConfig) -> pd.DataFrame:
    """Return a table that explains each of the study's models and structures."""
    used_structures = {
        name for model in config.models.values() for name in config.list_structures(model)
    } | {ranking.structure for ranking in config.rankings.values()}
    rows = list(_describe_list_labels(config))
    rows += [
        (
            label,
            "model",
            f"{(title := get_model_title(model.name))[0].upper()}{title[1:]}. "
            + _explain_model(config, model),
        )
        for label, model in config.models.items()
    ]
    rows += [
        (name, "structure", f"Fitted {entry['method']}.")
        for name, entry in get_registered_structures().items()
        if name in used_structures
    ]
    return pd.DataFrame(rows, columns=["name", "kind", "meaning"])


def describe_size(trait_results: list[Results], dataset: DatasetConfig) -> str:
    """Return a sentence with a data set's numbers of lines, markers, environments and records."""
    counts = trait_results[0].read_table("datasets").iloc[0]
    genotypes = "a kinship matrix" if dataset.kinship else "no markers"
    genotypes = "a pedigree" if dataset.has_only_pedigree else genotypes
    genotypes = genotypes if pd.isna(counts["markers"]) else f"{counts['markers']:,.0f} markers"
    records = ", ".join(
        f"{len(results.read_table('records')):,} of {results.trait}" for results in trait_results
    )
    return (
        f"After quality control, {counts['dataset']} had {counts['lines']:,} "
        f"{'hybrids' if dataset.has_parents else 'lines'}, {genotypes} and "
        f"{counts['environments']:,} environment{'s' * bool(counts['environments'] > 1)}, with "
        f"these records: {records}."
    )


def describe_poor_trials(trait_results: list[Results]) -> Iterator[str]:
    """Yield one sentence if any environment has a flag."""
    tables = {results.trait: results.read_table("environments") for results in trait_results}
    flagged = {trait: table[table["flags"] != ""] for trait, table in tables.items()}
    parts = [
        f"for {trait}, {format_examples(table['environment'], 3)}"
        for trait, table in flagged.items()
        if len(table)
    ]
    if parts:
        remainder = f"; and for {len(parts) - 3} more traits" * (len(parts) > 3)
        yield f"Some trials were poor: {'; '.join(parts[:3])}{remainder}. “The trials” says why."


def _get_question(kind: str, has_one_environment: bool) -> str:
    """Return what a `kind` of scheme tests. In one environment, a held-out cell is a whole line."""
    if has_one_environment and kind in ("cv2", "cv2_sparse"):
        return TEST_LINES["cv1"][1]
    return get_registered_schemes()[kind]["question"]


def describe_best_methods(results: Results, config: StudyConfig) -> Iterator[tuple[str, str]]:
    """Yield, per scheme, a headline with the best model, and sentences on its lead."""
    if results.best.empty:
        yield (
            "No accuracy could be measured in the comparison.",
            "See the notes on fits, under Details.",
        )
    has_one_environment = results.read_table("records")["environment"].nunique() == 1
    for best in results.best.itertuples():
        scheme, dataset = config.schemes[best.scheme], config.datasets[results.dataset]
        question = _get_question(scheme.kind, has_one_environment)
        if scheme.kind == "cv1" and dataset.secondary and not scheme.hide_secondary:
            question = f"lines without records of {results.trait}"
        is_only_method = (results.overall["scheme"] == best.scheme).sum() == 1
        is_partial = (
            results.against_best.query("scheme == @best.scheme")["partitions"] < best.partitions
        )
        scope = f" of those that ran on all {best.partitions} partitions" * bool(is_partial.any())
        headline = (
            f"For {question} ({best.scheme}), "
            f"{describe_method(config, results.dataset, best.model, best.structure)} "
            f"{'has an accuracy of' if is_only_method else f'is the most accurate{scope}, at'} "
            f"{best.pearson_mean:.3f}."
        )
        if not pd.isna(auc := getattr(best, "auc_mean", None)):
            headline += f" Its AUC is {auc:.3f}."
        if not (pd.isna(best.pearson_new) or pd.isna(best.pearson_retested)):
            headline += (
                f" Its test lines were of two kinds: {best.pearson_retested:.3f} for those with "
                f"training records, and {best.pearson_new:.3f} for those left without any."
            )
        if not pd.isna(single_trait_accuracy := getattr(best, "pearson_alone", None)):
            hidden_sentence = describe_hidden_traits(scheme, dataset)
            gain = best.pearson_mean - single_trait_accuracy
            headline += f" The other traits bring {gain:+.3f} of it. {hidden_sentence}"
        alternatives = results.against_best.query("scheme == @best.scheme").sort_values(
            "difference", ascending=False
        )
        is_list = (alternatives["model"] == config.get_list_label(results.dataset)) & (
            alternatives["structure"] == results.list_structure
        )
        sentences = [
            *_describe_margins(alternatives[~is_list], config, bool(is_list.any())),
            *(
                _describe_list_margin(row, best.partitions)
                for row in alternatives[is_list].itertuples()
            ),
        ]
        yield headline, " ".join(sentences)


def _describe_list_margin(row: Any, partition_count: int) -> str:
    """Return a sentence on the list's model, from its `row` of `Results.against_best`."""
    subject = f"The list's model ({row.model}, {row.structure})"
    if row.partitions < partition_count:
        subject += f", on the {_format_partition_count(row.partitions)} that they share,"
    best_name = f"{row.other_model} under {row.other_structure}"
    direction = "ahead of" if row.difference > 0 else "behind"
    margin = f"is {direction} {best_name} by {abs(row.difference):.3f}"
    if abs(row.difference) < 0.0005:
        margin = f"differs from {best_name} by under 0.001"
    if pd.isna(row.high):
        return f"{subject} {margin}; one partition is too few for a test."
    return f"{subject} {margin}, {_format_verdict(row)}."


def _format_verdict(comparison: Any) -> str:
    """Two partitions leave one degree of freedom, with which even a large lead is not clear."""
    if not comparison.clear and comparison.partitions < 3:
        return "but two partitions are too few to tell that from noise"
    return f"which is {'more than' if comparison.clear else 'within'} noise"


def _format_partition_count(count: int) -> str:
    return f"{count} partition{'s' * bool(count != 1)}"


def describe_list_accuracy(results: Results, config: StudyConfig) -> Iterator[tuple[str, str]]:
    """Yield the accuracy that the decision quotes, and how it relates to the comparison."""
    findings = results.read_list_findings()
    if notes := render_notes_by_code(findings, "forward_accuracy"):
        schemes = [n for n in results.best["scheme"] if config.schemes[n].kind != "forward"]
        reason = (
            f" The figures of {', '.join(schemes)} below do not apply to it: they only compare "
            "methods, with the test records' own seasons in training."
        )
        yield (
            "The list is for next season, so its forward accuracy applies to it.",
            notes[0] + reason * bool(schemes),
        )
    for finding in (finding for finding in findings if finding.code == "list_accuracy"):
        accuracy = cast(dict[str, Any], finding.values)["accuracy"]
        kinds = [kind for kind in LIST_SCHEMES if TEST_LINES[kind][0] in accuracy][::-1]
        values = {kind: accuracy[TEST_LINES[kind][0]] for kind in kinds}
        clauses = (f"{value:.2f} for {TEST_LINES[kind][1]}" for kind, value in values.items())
        yield (
            f"The list's model has an accuracy of {' and '.join(clauses)}.",
            " ".join(_describe_origin(results, config, *item) for item in values.items()),
        )


def _describe_origin(results: Results, config: StudyConfig, kind: str, value: float) -> str:
    """Return a sentence that relates the list's accuracy `value` to its row under a `kind`."""
    scheme = config.find_validation_scheme(results.dataset, kind)
    summary = results.read_table("summary")
    rows = summary[
        (summary["scheme"] == scheme)
        & (summary["model"] == config.get_list_label(results.dataset))
        & (summary["structure"] == results.list_structure)
        & (summary["environment"] == OVERALL)
    ]
    if rows.empty:
        return f"The {value:.2f} is from separate folds of {kind}, on which no other method ran."
    row = rows.iloc[0]
    source = (
        f"its {row['pearson_mean']:.3f} on {_format_partition_count(row['partitions'])} of {scheme}"
    )
    if f"{row['pearson_mean']:.2f}" == f"{value:.2f}":
        return f"The {value:.2f} is {source}, below."
    reasons = [
        *["weights the environments as the list does"]
        * bool(config.rankings[results.dataset].list.weights),
        *["omits the test lines that had no training record"]
        * bool(kind == "cv2" and row["n_new"]),
    ]
    reason = " and ".join(reasons) or "omits environments with too few such lines"
    return f"The {value:.2f} differs from {source}, below, since it {reason}."


def describe_hidden_traits(scheme: SchemeConfig, dataset: DatasetConfig) -> str:
    """Return a sentence on which other traits `scheme` hides in its test cells."""
    if not dataset.secondary:
        return "Test cells lost all traits."
    if scheme.hide_secondary:
        return "Test cells lost all traits, the secondary ones too."
    return "Test cells lost the ranked traits, and kept the secondary ones."


def tabulate_schemes(config: StudyConfig, has_one_environment: bool = False) -> pd.DataFrame:
    """Tabulate every kind of scheme, with its question and the study's schemes of that kind."""
    schemes = config.schemes
    rows = [
        (
            kind,
            _get_question(kind, has_one_environment),
            ", ".join(n for n, s in schemes.items() if s.kind == kind) or "not run",
        )
        for kind in get_registered_schemes()
    ]
    return pd.DataFrame(
        rows, columns=["scheme", "tells the accuracy for", "in the comparison of models"]
    )


def _describe_margins(
    alternatives: pd.DataFrame, config: StudyConfig, omits_list_model: bool
) -> Iterator[str]:
    """Yield sentences on the best model's lead over `alternatives`, sorted by `difference`."""
    testable, untestable = (
        alternatives.dropna(subset="high"),
        alternatives[alternatives["high"].isna()],
    )
    if len(testable):
        second = testable.iloc[0]
        name = describe_method(config, second.dataset, second.model, second.structure)
        if abs(second.difference) < 0.0005:
            lead = f"It differs from {name} by under 0.001"
        elif second.difference > 0:  # a model that ran on fewer partitions
            lead = f"On the partitions that they share, {name} is ahead by {second.difference:.3f}"
        else:
            lead = f"It leads {name} by {abs(second.difference):.3f}"
        yield f"{lead}, {_format_verdict(second)}."
    inferior, alternatives_phrase = (
        testable[testable["high"] < 0],
        f"{len(testable)} testable alternatives"
        + " other than the list's model" * omits_list_model,
    )
    if len(testable) > 1 and inferior.empty:
        yield f"It is not clearly ahead of any of the {alternatives_phrase}."
    elif len(testable) == len(inferior) > 1:
        yield f"It is clearly ahead of all {alternatives_phrase}."
    elif len(testable) > 1:
        nearest = inferior.iloc[0]
        name = describe_method(config, nearest.dataset, nearest.model, nearest.structure)
        yield (
            f"It is clearly ahead of {len(inferior)} of the {alternatives_phrase}, the nearest "
            f"being {name}, by {-nearest.difference:.3f}."
        )
    if len(untestable):
        subject = "One more shares" if len(untestable) == 1 else f"{len(untestable)} more share"
        yield f"{subject} only one partition with it, which is too few for a test."
