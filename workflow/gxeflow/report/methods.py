"""The report's methods paragraph, and its references."""

import math
from collections.abc import Collection, Iterator, Mapping

from gxeflow.config.dataset import DatasetConfig
from gxeflow.config.limits import (
    LIST_TEST_RECORD_QUOTA,
    MAX_LIST_PARTITION_COUNT,
    MAX_TEST_YEAR_COUNT,
)
from gxeflow.config.model import ModelConfig
from gxeflow.config.model_settings import get_kernel_choice, has_loci
from gxeflow.config.names import LIST_MODEL, get_trait_setting
from gxeflow.config.ranking import ListConfig
from gxeflow.config.registry import (
    KERNEL_SETTINGS,
    get_registered_schemes,
    get_registered_structures,
    has_free_correlations,
    is_published,
)
from gxeflow.config.scheme import SchemeConfig
from gxeflow.config.study import StudyConfig
from gxeflow.config.version import VERSION
from gxeflow.findings.phrases import format_sites
from gxeflow.report.wording import describe_hidden_traits

COMPARISON_SENTENCE = (
    "Each model was compared with the most accurate by a paired t test, with the correction of "
    "Nadeau and Bengio (2003) for overlapping training sets, and Bonferroni's for the number of "
    "tests."
)
CROSSES_SENTENCE = (
    " The mean and variance of each cross's progeny were predicted from additive marker effects "
    "and their posterior covariance (Lehermeier et al. 2017), and crosses were chosen by integer "
    "programming."
)
NEXT_SEASON_SENTENCES = (
    "Values and their standard errors were {target}: they include the lines' interactions with "
    "locations and treatments and a trend over cohorts, and exclude those with past years. To "
    f"validate the list, each of up to {MAX_TEST_YEAR_COUNT} last years was predicted by a fit "
    "to the years before it, for new and for retested lines. Genetic gain was the regression of "
    "the lines' values on their year of first test, without checks."
)
UNSEEN_ENVIRONMENT_SENTENCE = (
    "An environment without training records was predicted through its location and year or its "
    "covariates where the structure had them, else as the average of the others; "
    "single-environment fits were skipped "
    "there. Its mean was unknown, which inflates MSEP but leaves accuracy alone."
)
TRANSFORMATION_PHRASES = {"count": "after a square root transformation", "binary": "as 0 or 1"}


REFERENCES = {
    "Crossa et al.": "Crossa et al. (2019). Deep kernel and deep learning for genome-based "
    "prediction of single traits in multienvironment breeding trials. Frontiers in Genetics "
    "10:1168. doi:10.3389/fgene.2019.01168",
    "Lehermeier": "Lehermeier, Teyssèdre and Schön (2017). Genetics 207:1651. "
    "doi:10.1534/genetics.117.300403",
    "Nadeau": "Nadeau and Bengio (2003). Inference for the generalization error. Machine Learning "
    "52:239.",
    "Wang et al.": "Wang, Sarkar, Carbonetto and Stephens (2020). Journal of the Royal Statistical "
    "Society B 82:1273.",
    "Zhao": "Zhao and Sheng (2025). Comparing artificial and convolutional neural networks with "
    "traditional models for genomic prediction in wheat. doi:10.1007/s11032-025-01598-6",
}


def list_references(text: str) -> list[str]:
    """Return the references that `text` cites."""
    return [reference for citation, reference in REFERENCES.items() if citation in text]


def write_methods(
    config: StudyConfig,
    adjusted_datasets: Collection[str],
    size_sentences: Mapping[str, str],
    target_sites: Mapping[str, Mapping[str, float]],
    scales: Mapping[str, Mapping[str, str]],
) -> str:
    """Return the methods paragraph.

    `adjusted_datasets` are those whose plots were adjusted for field effects. `size_sentences` has
    a sentence for each data set, and `target_sites` the sites of each list for next season.
    `scales` has each data set's `Results.scale` by trait.
    """
    scheme_entries = [get_registered_schemes()[s.kind] for s in config.schemes.values()]
    models = "; ".join(_describe_model(*item) for item in config.models.items())
    sentences = [
        f"Predictions were made with gxeflow {VERSION} (seed {config.seed}), which "
        "implements the methods of Crossa et al. (2019) and Zhao and Sheng (2025).",
        *(
            f"{_describe_qc(name, dataset, scales.get(name, {}))} {size_sentences[name]}"
            for name, dataset in config.datasets.items()
        ),
        *(
            _describe_field_adjustment(name, dataset)
            for name, dataset in config.datasets.items()
            if name in adjusted_datasets
        ),
        *(
            sentence
            for name, dataset in config.datasets.items()
            for sentence in _describe_scales(name, dataset, scales.get(name, {}))
        ),
        f"The models were: {models}.",
        *_describe_structures(config),
        *(_describe_scheme(name, scheme) for name, scheme in config.schemes.items()),
        *(
            sentence
            for name in config.datasets
            for sentence in _describe_auxiliary_traits(config, name)
        ),
        *(
            [UNSEEN_ENVIRONMENT_SENTENCE]
            if any(entry.get("unseen_environments") for entry in scheme_entries)
            else []
        ),
        "All models had the same partitions, and every scaling of phenotypes and choice of "
        "hyperparameters used training records only. Accuracy was the Pearson correlation of "
        "predicted with observed records within an environment, averaged over environments and "
        "partitions.",
        *([COMPARISON_SENTENCE] if _count_methods(config) > 1 else []),
        *(_describe_ranking(config, name, target_sites.get(name, {})) for name in config.rankings),
    ]
    return " ".join(sentences)


def _count_methods(config: StudyConfig) -> int:
    has_list_row = any(config.get_list_label(name) == LIST_MODEL for name in config.datasets)
    return len(config.models) * len(config.structures) + has_list_row


def _describe_scales(name: str, dataset: DatasetConfig, scales: Mapping[str, str]) -> Iterator[str]:
    bounded = {trait: scale for trait, scale in scales.items() if scale != "linear"}
    if not bounded:
        return
    clauses = [
        f"{trait} ({scale}) " + TRANSFORMATION_PHRASES.get(scale, "after an angular transformation")
        for trait, scale in bounded.items()
    ]
    yield (
        f"In {name}, bounded traits were cleaned and fitted as follows: {_join_with_and(clauses)}. "
        "Their predictions were transformed back to expected records, within the bounds."
    )
    if inferred := [t for t in bounded if get_trait_setting(dataset.scales, t) in (None, "auto")]:
        structures = _join_with_and(list(filter(is_published, get_registered_structures())))
        yield (
            f"The papers' structures ({structures}) fit a trait's records as given unless the key "
            f"scales names it, which it did not for {_join_with_and(inferred)}."
        )
    if "binary" in bounded.values():
        yield "For yes or no, the AUC counted a mean of several plots by its fractions of each."


def _describe_structures(config: StudyConfig) -> Iterator[str]:
    labels_by_structures: dict[tuple[str, ...], list[str]] = {}
    for label, model in config.models.items():
        if not model.only_structure and (names := config.list_structures(model)):
            labels_by_structures.setdefault(tuple(names), []).append(label)
    for structures, labels in labels_by_structures.items():
        verb = "were" if len(labels) > 1 else "was"
        phrase = _join_with_and(
            [get_registered_structures()[name]["method"] for name in structures]
        )
        yield f"The model{'s' * (len(labels) > 1)} {_join_with_and(labels)} {verb} fitted {phrase}."
    yield "Each environment had a fixed mean."
    if any(
        has_free_correlations(name) for structures in labels_by_structures for name in structures
    ):
        yield "Where covariances were free or factor-analytic, the likelihood was penalised."


def _describe_validation(config: StudyConfig, name: str, sites: Mapping[str, float]) -> str:
    """Return the sentences on how the model of the list of data set `name` was tested."""
    label, sentences = config.get_list_label(name), []
    if any(name in scheme.datasets for scheme in config.schemes.values()):
        limit = (
            f", up to {MAX_LIST_PARTITION_COUNT} of each scheme or as many as tested "
            f"{LIST_TEST_RECORD_QUOTA:,} records"
        )
        sentences.append(
            f"That model ({label}) was compared with the others on the same partitions"
            f"{limit * (label == LIST_MODEL)}."
        )
    if sites:
        return " ".join([*sentences, NEXT_SEASON_SENTENCES.format(target=format_sites(sites))])
    units = {"cv2": "cells"} | ({"cv1": "lines"} if config.datasets[name].has_genotypes else {})
    clauses = [
        f"{unit} in {config.find_validation_scheme(name, kind) or 'separate folds'}"
        for kind, unit in units.items()
    ]
    return " ".join(
        [*sentences, f"The list's accuracy was from holding out {', and '.join(clauses)}."]
    )


def _describe_ranking(config: StudyConfig, name: str, sites: Mapping[str, float]) -> str:
    ranking, dataset = config.rankings[name], config.datasets[name]
    structure_phrase = get_registered_structures()[ranking.structure]["method"]
    validation = _describe_validation(config, name, sites)
    if not dataset.has_genotypes:
        return (
            f"The lines of {name} were ranked by BLUP, fitted to all records {structure_phrase}. "
            + validation
        )
    if has_loci(ranking.model.settings, ranking.structure) and (
        dataset.markers or dataset.simulate
    ):
        structure_phrase += ", with large loci as a sum of single effects (Wang et al. 2020)"
    if dataset.pedigree and not dataset.has_only_pedigree and "pedigree" in ranking.model.inputs:
        structure_phrase += (
            ", and with any ungenotyped lines included by a single step on the pedigree"
        )
    return (
        f"The lines of {name} were ranked by {ranking.model.method}, fitted to all "
        f"records {structure_phrase}. {validation}"
    ) + CROSSES_SENTENCE * bool(ranking.crosses)


def describe_criteria(name: str, leading_trait: str, settings: ListConfig) -> str:
    """Return the sentences on a list's index, limits and checks, as criteria.js words them."""

    def format_direction(trait: str) -> str:
        return ", lower being better" * (trait in settings.lower_is_better)

    objective = f"their predicted values of {leading_trait}{format_direction(leading_trait)}"
    if settings.index:
        terms = (
            f"{t} (weight {w:g}{format_direction(t)})" for t, w in sorted(settings.index.items())
        )
        objective = (
            "an index of predicted values, each in standard deviations of its trait's records: "
            + ", ".join(terms)
        )
    conditions = [
        f"{trait} {word} {bound:g}" + " under high pressure" * (bounds.get("pressure") == "high")
        for trait, bounds in sorted(settings.limits.items())
        for word, bound in (("under", bounds.get("min")), ("over", bounds.get("max")))
        if bound is not None
    ]
    return (
        f"The list of {name} ordered the lines by {objective}."
        + f" Lines were culled for a predicted {', or '.join(conditions)}." * bool(conditions)
        + f" The checks were: {', '.join(settings.checks)}." * bool(settings.checks)
    )


def _join_with_and(parts: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))


def _describe_qc(name: str, dataset: DatasetConfig, scales: Mapping[str, str]) -> str:
    qc, has_bounded_traits = dataset.qc, any(scale != "linear" for scale in scales.values())
    cleaning = (
        f"Before partitioning, {'' if qc.keep_outliers else 'gross errors were set aside, and '}"
        "environments without differences between lines were left out of the fits"
        + ", though a bounded trait's value there counted in each line's mean" * has_bounded_traits
        + "."
    )
    if not dataset.has_genotypes:
        return f"For {name} there were no markers, and lines were taken as unrelated. {cleaning}"
    if dataset.has_parents and not dataset.markers:
        sources = {"a kinship matrix": dataset.kinship, "a pedigree": dataset.pedigree}
        source = " and ".join(title for title, entry in sources.items() if entry)
        relation = f"related by {source}" if dataset.pedigree or dataset.kinship else "unrelated"
        return (
            f"For {name} there were no markers. Hybrids were related through their parents, which "
            f"were taken as {relation}. {cleaning}"
        )
    if dataset.has_only_pedigree:
        return f"For {name} there were no markers, and the pedigree related the lines. {cleaning}"
    if dataset.kinship:
        return f"For {name}, a kinship matrix stood in for markers. {cleaning}"
    maf_clause = f" or a minor allele frequency under {qc.min_maf:g}" if qc.min_maf else ""
    count_clause = f" or fewer than {qc.min_line_calls:,} calls" if qc.min_line_calls else ""
    hybrid_text = " A hybrid's calls were the mean of its parents'." + (
        " An ungenotyped parent's were predicted from the pedigree." * bool(dataset.pedigree)
    )
    return (
        f"For {name}{', a simulated trial' if dataset.simulate else ''}, markers with over "
        f"{qc.max_marker_missing:.0%} of calls missing{maf_clause} were dropped, then lines "
        f"with a call rate under {qc.min_line_call_rate:.0%}{count_clause}; other missing calls "
        f"took the marker's mean. {cleaning}"
    ) + hybrid_text * dataset.has_parents


def _describe_field_adjustment(name: str, dataset: DatasetConfig) -> str:
    kinship_sentence = " For fits on all records, that model also had the lines' kinship."
    return (
        f"Before partitioning, the plots of {name} were adjusted field by field"
        f"{' and without relationships' * dataset.has_genotypes}, by REML with random effects of "
        "lines and, where the layout had them, of replicates, blocks, rows, columns and two "
        "separable exponential trends."
    ) + kinship_sentence * dataset.has_genotypes


def _describe_model(label: str, model: ModelConfig) -> str:
    settings, notes = model.settings, []
    kernel, parameter = get_kernel_choice(settings)
    if setting := KERNEL_SETTINGS.get(kernel):
        value = "chosen from the restricted likelihood" if parameter == "auto" else parameter
        notes.append(f"{'' if kernel == model.name else f'{kernel} kernel, '}{setting} {value}")
    if settings.get("joint"):
        notes.append("jointly with the other ranked traits")
    if settings.get("secondary") is False:
        notes.append("without secondary traits")
    if settings.get("loci"):
        notes.append("with large loci")
    if model.family == "bayesian":
        iterations = settings["iterations"]
        duration = "run to convergence" if iterations == "auto" else f"{iterations:,} sweeps"
        notes.append(f"{duration}, the first {settings['burn_in']:,} sweeps discarded")
    if model.family == "network":
        search = "successive halving" if settings["search"] == "halving" else "exhaustive search"
        fold_count = settings["inner_folds"]
        point_count = math.prod(
            len(value) for value in settings.values() if isinstance(value, list)
        )
        # Halving needs more than its last round's three points to drop any.
        search = (
            search
            if point_count > 3
            else f"comparing {point_count} designs"
            if point_count > 1
            else "early stopping alone"
        )
        splits = f"{fold_count} inner folds" if fold_count > 1 else "one inner split"
        notes.append(f"tuned by {search} on {splits}")
    if model.max_partitions:
        notes.append(f"on at most {model.max_partitions} of each scheme's partitions")
    return f"{label}, {model.method}" + (f" ({'; '.join(notes)})" if notes else "")


def _describe_scheme(name: str, scheme: SchemeConfig) -> str:
    """Return the sentence on a resolved `scheme`, from its template in `config/schemes.yaml`."""
    entry = get_registered_schemes()[scheme.kind]
    template = entry["method"]
    if scheme.folds:
        template = entry.get("method_with_folds", template)
    times = "once" if scheme.repeats == 1 else f"{scheme.repeats} times"
    return f"In {name}, {template.format(**vars(scheme), **scheme.options, times=times)}."


def _describe_auxiliary_traits(config: StudyConfig, name: str) -> Iterator[str]:
    dataset = config.datasets[name]
    models = [
        *config.models.values(),
        *([config.rankings[name].model] if name in config.rankings else []),
    ]
    has_secondary_traits = bool(dataset.secondary)
    if any(
        model.settings.get("joint") or (has_secondary_traits and model.settings.get("secondary"))
        for model in models
    ):
        yield (
            f"For {name}, kernel models with other traits had covariances that were sums of "
            "products of a covariance between traits and one between environments, blended with "
            "those of the trait alone by inner cross-validation."
        )
        if has_secondary_traits:
            yield (
                "Any group of more than twelve secondary traits entered as principal components. "
                "Where test plots kept secondary records, accuracy was that of the genetic values, "
                "corrected for their fitted covariance with the test records' errors."
            )
        for label, scheme in config.schemes.items():
            yield f"In {label}, t{describe_hidden_traits(scheme, dataset)[1:]}"
