"""Gives the environments of several phenotype files their factors, and names that are distinct."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

from gxeflow.data.phenotypes.factor_levels import apply_level_aliases
from gxeflow.data.phenotypes.factors import Factors, get_level_key, infer_years
from gxeflow.data.phenotypes.file_treatments import LevelKeys, convert_stems_to_treatments
from gxeflow.data.phenotypes.files import PhenotypeFile, list_name_parts
from gxeflow.data.phenotypes.plots import DEFAULT_ENVIRONMENT, Plots
from gxeflow.data.phenotypes.years import parse_full_years, remove_year
from gxeflow.data.spellings import Aliases, normalise_name
from gxeflow.errors import GxeflowError
from gxeflow.findings import Finding
from gxeflow.trial.tables import FACTORS


def add_file_factors(file: PhenotypeFile, plots: Plots) -> Plots:
    """Complete the factors with those of the file's entry, and with the year in its name."""
    stems = [f.stem or f.location for f in plots.factors.values()]
    # A file's name may be the date of an export of several years, so other evidence comes first.
    name_years = {f.year for f in infer_years(list(plots.factors.values()))[0]} - {None}
    is_dated = len(name_years) > 1 or any(parse_full_years(stems))
    completed = {}
    for name, factors in plots.factors.items():
        for factor in file.constants:
            is_explicit = getattr(file.entry, factor) is not None
            value = file.year if factor == "year" else file.constants[factor]
            if (known := getattr(factors, factor)) and is_explicit and known != value:
                raise GxeflowError(
                    f"{file.source}: its entry has `{factor}: {value}`, but "
                    f"{factors.origins[factor]} has {known!r}. Remove the key."
                )
            if not known and (is_explicit or not is_dated):
                origin = "the files' entries" if is_explicit else "the files' or sheets' names"
                changes = {factor: value, "origins": {**factors.origins, factor: origin}}
                factors = replace(factors, **changes)  # type: ignore[arg-type]
        completed[name] = factors
    return replace(plots, factors=completed)


def name_environments(
    files: Sequence[PhenotypeFile], parts: Sequence[Plots], aliases: Aliases
) -> tuple[list[Plots], list[Finding]]:
    """Extend each name by the factors that vary among the environments, and that it lacks."""
    treatments = {
        get_level_key(f.treatment) for p in parts for f in p.factors.values() if f.treatment
    }
    parts = [
        convert_stems_to_treatments(*pair, treatments) for pair in zip(files, parts, strict=True)
    ]
    labelled = [
        apply_level_aliases(plots.factors, aliases, plots.lines.names)
        for plots in _add_label_factors(files, parts, treatments)
    ]
    keys = [(k, name) for k, plots in enumerate(parts) for name in plots.factors]
    factors, findings = infer_years([labelled[k][name] for k, name in keys])
    varying = [
        factor
        for factor in FACTORS
        if len({normalise_name(str(getattr(f, factor))) for f in factors}) > 1
    ]
    names = {
        (k, name): _format_name(name if parts[k].factors[name].stem else "", f, varying) or name
        for (k, name), f in zip(keys, factors, strict=True)
    }
    factors_by_key = dict(zip(keys, factors, strict=True))
    return [
        replace(
            plots,
            environments=plots.environments.rename_levels(
                [names.get((k, name), name) for name in plots.environments.names]
            ),
            factors={names[k, name]: factors_by_key[k, name] for name in plots.factors},
        )
        for k, plots in enumerate(parts)
    ], findings


def list_distinct_labels(files: Sequence[PhenotypeFile]) -> list[str]:
    """Join those of the directory's, file's and sheet's names that differ within a year."""
    names = [
        [remove_year(name, f.year) if f.year else name for name in list_name_parts(f.entry)]
        for f in files
    ]
    varying = [
        {
            i
            for other, other_names in zip(files, names, strict=True)
            for i, name in enumerate(file_names)
            if other.year == file.year and name != other_names[i]
        }
        for file, file_names in zip(files, names, strict=True)
    ]
    # A year's only file is labelled as those of the other years are.
    return [
        " ".join(filter(None, (file_names[i] for i in sorted(indices or set().union(*varying)))))
        for file_names, indices in zip(names, varying, strict=True)
    ]


def _add_label_factors(
    files: Sequence[PhenotypeFile], parts: Sequence[Plots], treatments: LevelKeys
) -> list[Plots]:
    """Take the files' labels as their locations, or as treatments if they are in `treatments`.

    That is done if nothing else locates them, and two of one year and trait differ in label.
    """
    unnamed = [
        k for k, p in enumerate(parts) if not any(f.stem or f.location for f in p.factors.values())
    ]
    labels = dict(zip(unnamed, list_distinct_labels([files[k] for k in unnamed]), strict=True))
    has_sites = any(
        labels[j] != labels[k]
        and files[j].year == files[k].year
        and parts[j].values.keys() & parts[k].values.keys()
        for j, k in combinations(unnamed, 2)
    )

    def add_label(factors: Factors, label: str) -> Factors:
        origin = "the files' or sheets' names"
        if get_level_key(label) in treatments and not factors.treatment:
            return replace(
                factors, treatment=label, origins={**factors.origins, "treatment": origin}
            )
        if factors.year is None:  # the label may hold the year
            return replace(factors, stem=label)
        return replace(factors, location=label, origins={**factors.origins, "location": origin})

    return [
        replace(plots, factors={n: add_label(f, labels[k]) for n, f in plots.factors.items()})
        if has_sites and labels.get(k)
        else plots
        for k, plots in enumerate(parts)
    ]


def _format_name(name: str, factors: Factors, varying: list[str]) -> str:
    """Append the `varying` factors to `name`, which is empty if factors alone named it."""
    parts = [name or factors.stem]
    for factor in varying:
        if (value := getattr(factors, factor)) is None or value == "":
            continue
        if factor == "year":
            is_named = remove_year(name, value) != name
        else:
            # A name such as YT_Urb_22 abbreviates its location, so it is distinct if it has a year.
            has_year = factors.year is not None and remove_year(name, factors.year) != name
            is_named = value.casefold() in name.casefold() or (factor == "location" and has_year)
        parts += [] if is_named else [str(value)]
    return " ".join(part for part in parts if part and part != DEFAULT_ENVIRONMENT)
