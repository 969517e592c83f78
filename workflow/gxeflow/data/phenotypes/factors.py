"""Reads each environment's location, year and treatment: from columns, or else from its name."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from gxeflow.config.dataset import ColumnsConfig
from gxeflow.data.phenotypes.factor_columns import (
    find_factor_columns,
    get_configured_factors,
    is_input_column,
)
from gxeflow.data.phenotypes.years import (
    parse_full_years,
    parse_short_years,
    parse_year_column,
    remove_year,
)
from gxeflow.data.spellings import normalise_name
from gxeflow.data.tables import headings
from gxeflow.data.tables.columns import Columns, Labels
from gxeflow.data.tables.numbers import is_missing
from gxeflow.data.tables.structure import is_nested
from gxeflow.errors import GxeflowError, format_examples
from gxeflow.findings import Finding, make_finding
from gxeflow.trial import Indices
from gxeflow.trial.tables import FACTORS, EnvironmentTable

NAME_ORIGIN = "the environments' names"
NUMBERING_WORDS = (headings.TRIAL_WORDS | headings.KEY_WORDS) - {"env", "environment"}


@dataclass(frozen=True)
class Factors:
    """What one file says of one environment."""

    # The part of its name that no factor's column explains. It may hold a year and a location.
    stem: str = ""
    location: str = ""
    year: int | None = None
    treatment: str = ""
    attributes: Mapping[str, str] = field(default_factory=dict)  # by heading
    origins: Mapping[str, str] = field(default_factory=dict)  # by factor, for the finding
    column_indices: Mapping[str, int] = field(default_factory=dict)  # by factor, in its file
    is_numbered: bool = False  # whether `stem` is a trial's number
    stem_heading: str = ""  # of the column that `stem` is from, if there is only one

    @property
    def names_environment(self) -> bool:
        """Whether the heading of `stem` is that of an environment or a trial."""
        return headings.has_word(self.stem_heading, headings.TRIAL_WORDS)


def read_factors(
    columns: Columns,
    configured: ColumnsConfig,
    name_columns: list[int],
    other_columns: Collection[int],
    environments: Labels,
    rows: Indices,
    prefixes: Labels | None,
) -> dict[str, Factors]:
    """Return the factors by environment.

    `environments` and `rows` have an entry per recorded plot, as has `prefixes`: the part of the
    environment's name that is from no column of `name_columns`, such as a wide table's heading.
    """
    header = columns.table.header
    factor_columns = get_configured_factors(columns.table, configured)
    constants = {
        i: values
        for i in {*name_columns, *other_columns, *factor_columns.values()}
        if (
            values := _get_constant_labels(
                columns.join_labels([i]), environments, rows, i in name_columns
            )
        )
    }
    for factor, column in factor_columns.items():
        if column not in constants:
            raise GxeflowError(
                f"{columns.table.source}: `columns: {{{factor}: }}` names {header[column]!r}, "
                "which is empty or varies within an environment. Add it to "
                "`columns: {environment: }`."
            )
    candidates = constants.keys() - factor_columns.values()
    candidates -= set(columns.table.find(configured.ignore))
    # An input that divides no site and year, such as each site's usual N rate, only describes it.
    candidates -= {i for i in candidates if i not in name_columns and is_input_column(columns, i)}
    inferred = find_factor_columns(columns, candidates)
    if "treatment" in inferred:  # blank is a level of a treatment
        codes = columns.get_labels(inferred["treatment"]).codes[rows]
        if not (inferred["treatment"] in name_columns or is_nested(environments.codes, codes)):
            del inferred["treatment"]
    factor_columns = inferred | factor_columns
    blanks = [""] * len(environments.names)
    locations, year_labels, treatments = (
        constants[factor_columns[factor]] if factor in factor_columns else blanks
        for factor in FACTORS
    )
    years = parse_year_column(year_labels)
    if invalid := [
        label for label, year in zip(year_labels, years, strict=True) if label and not year
    ]:
        raise GxeflowError(
            f"{columns.table.source}: the column {header[factor_columns['year']]!r} has "
            f"{format_examples(dict.fromkeys(invalid))}, but a year is like 2024 or 2023-24. "
            "Correct it, or `columns: {year: }`."
        )
    origins = {factor: f"the column {header[i]!r}" for factor, i in factor_columns.items()}
    unexplained = [i for i in name_columns if i in constants and i not in factor_columns.values()]
    # Beside a location or a first part of the name, a further part is a treatment, or a trial.
    has_site = "location" in factor_columns or prefixes is not None
    stem_columns = unexplained[: not has_site]
    treatment_columns = [
        i
        for i in unexplained[len(stem_columns) :]
        if not headings.has_word(header[i], headings.TRIAL_WORDS)
        if not any(parse_full_years(constants[i]))
    ]
    for i in treatment_columns:
        origins.setdefault("treatment", f"the column {header[i]!r}")
    stem_columns = [i for i in unexplained if i not in treatment_columns]
    stem_parts = [constants[i] for i in stem_columns]
    # Trials that are numbered 2001, 2002, … are not of those years.
    is_numbered = any(
        headings.has_word(header[i], NUMBERING_WORDS) and all(map(str.isdigit, constants[i]))
        for i in stem_columns
    )
    if prefixes is not None:
        stem_parts.insert(
            0, _get_constant_labels(prefixes, environments, slice(None), True) or blanks
        )
    has_seasons = len({year.remainder for year in years if year}) > 1  # such as 2024A and 2024B
    return {
        name: Factors(
            stem=" ".join(part[k] for part in stem_parts),
            location=locations[k],
            year=year.year if year else None,
            treatment=" ".join(
                filter(
                    None,
                    [
                        treatments[k],
                        year.remainder if year and has_seasons else "",
                        *(constants[i][k] for i in treatment_columns),
                    ],
                )
            ),
            attributes={header[i]: constants[i][k] for i in sorted(constants) if header[i]},
            origins=origins,
            column_indices=factor_columns,
            is_numbered=is_numbered,
            stem_heading=header[stem_columns[0]]
            if len(stem_columns) == len(stem_parts) == 1
            else "",
        )
        for k, (name, year) in enumerate(zip(environments.names, years, strict=True))
    }


def _get_constant_labels(
    labels: Labels, environments: Labels, rows: Indices | slice, is_name: bool
) -> list[str] | None:
    """Return each environment's only label; None if one has several, or if all are blank.

    With `is_name`, several labels are spellings that `aliases` merged, and the commonest is taken.
    """
    is_filled = np.array([bool(n) if is_name else not is_missing(n) for n in labels.names])
    codes = labels.codes[rows]
    pairs = (environments.codes * len(labels.names) + codes)[is_filled[codes]]
    pairs, counts = np.unique(pairs, return_counts=True)
    values = [""] * len(environments.names)
    for pair in pairs[np.argsort(counts, kind="stable")].tolist():
        environment, code = divmod(pair, len(labels.names))
        if values[environment] and not is_name:
            return None
        values[environment] = labels.names[code]
    return values if any(values) else None


def build_environment_table(
    factors_by_name: Mapping[str, Factors], environments: Sequence[str]
) -> tuple[EnvironmentTable, list[Finding]]:
    """Tabulate the factors of `environments`, which `complete_factors` has completed."""
    findings: list[Finding] = []
    factors = [factors_by_name[name] for name in environments]
    attribute_headings = dict.fromkeys(heading for f in factors for heading in f.attributes)
    table = EnvironmentTable(
        merge_level_spellings([f.location for f in factors]),
        np.array([f.year for f in factors], dtype=float),
        merge_level_spellings([f.treatment for f in factors]),
        {h: np.array([f.attributes.get(h, "") for f in factors]) for h in attribute_headings},
        np.array(environments, dtype=str),
    )
    origins = {
        factor: dict.fromkeys(f.origins[factor] for f in factors if factor in f.origins)
        for factor in FACTORS
    }
    if parts := [f"{factor} from {' or '.join(o)}" for factor, o in origins.items() if o]:
        findings.append(make_finding("factors_read", description="; ".join(parts)))
    parsed = parse_full_years([f.stem * (not f.is_numbered) for f in factors])
    is_dated = ~np.isnan(table.years) | np.array([dated is not None for dated in parsed])
    if is_dated.any():
        undated = table.names[~is_dated].tolist()
        findings += [make_finding("environment_has_no_year", name=name) for name in undated]
    return table, findings


def complete_factors(factors: Mapping[str, Factors]) -> tuple[dict[str, Factors], list[Finding]]:
    """Take the missing years and locations from the environments' names."""
    dated, findings = infer_years(list(factors.values()))
    return dict(zip(factors, _infer_locations(dated), strict=True)), findings


def infer_years(factors: list[Factors]) -> tuple[list[Factors], list[Finding]]:
    """Take the missing years from the names, if each of those names has one.

    Years are removed from the stems, and from the locations if all are like `Hancock19`.
    """
    undated = [k for k, f in enumerate(factors) if f.year is None and not f.is_numbered]
    names, findings = [factors[k].stem or factors[k].location for k in undated], []
    dated = list(filter(None, parse_full_years(names)))
    if undated and not dated and (dated := parse_short_years(names) or []):
        name, (year, _) = min(zip(names, dated, strict=True))
        findings.append(make_finding("short_years_assumed", name=name, year=year))
    factors = list(factors)
    for k, (year, _) in zip(undated, dated, strict=True) if len(dated) == len(names) else ():
        origins = {**factors[k].origins, "year": NAME_ORIGIN}
        factors[k] = replace(factors[k], year=year, origins=origins)
    pairs = [
        (f.location, remove_year(f.location, f.year)) for f in factors if f.year and f.location
    ]
    locations = dict(pairs) if all(typed != bare for typed, bare in pairs) else {}
    return [
        replace(f, stem=remove_year(f.stem, f.year), location=locations.get(f.location, f.location))
        if f.year
        else f
        for f in factors
    ], findings


def _infer_locations(factors: list[Factors]) -> list[Factors]:
    """A name without its year, and without a prefix such as `YT_` that all share, is a location."""
    indices = [k for k, f in enumerate(factors) if f.year is not None and f.stem and not f.location]
    stems, factors = [factors[k].stem for k in indices], list(factors)
    prefixes, suffixes = ([stem.partition("_")[i] for stem in stems] for i in (0, 2))
    is_code = all(re.fullmatch("[A-Z]{1,4}", prefix) for prefix in prefixes)
    are_words = all(re.match(r"[^\W\d_]{2}", suffix) for suffix in suffixes)
    if is_code and are_words and len(set(prefixes)) == 1 < len(set(suffixes)):
        stems = suffixes
    for k, stem in zip(indices, stems, strict=True):
        origins = {**factors[k].origins, "location": NAME_ORIGIN}
        factors[k] = replace(factors[k], location=stem, origins=origins)
    return factors


def get_level_key(label: str) -> Sequence[object]:
    """Return the tokens of `label` without case or punctuation, and its signs: +N is not -N."""
    return normalise_name(label), tuple(re.findall(r"(?<!\w)[+−-](?=\w)", label))


def merge_level_spellings(labels: list[str]) -> np.ndarray:
    """Give labels that differ only in case or punctuation their most frequent spelling."""
    counts = Counter(labels)
    by_frequency = sorted(counts, key=lambda label: (counts[label], label))
    spellings = {get_level_key(label): label for label in by_frequency}
    return np.array([spellings[get_level_key(label)] for label in labels], dtype=str)
