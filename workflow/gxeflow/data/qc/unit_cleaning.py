"""Cleaning steps for units: applies `units`, and asks about records on another scale."""

from typing import cast

import numpy as np

from gxeflow.data.qc.dates import detect_date_format
from gxeflow.data.qc.trait_records import TraitRecords
from gxeflow.data.qc.units import (
    EnvironmentScales,
    find_other_units,
    find_other_units_by_sd,
    find_two_magnitudes,
)
from gxeflow.findings.questions import Answer
from gxeflow.trial import Array

MAX_ERROR_TO_SD_RATIO = 5  # the records' SD already includes their errors


def convert_units(trait: TraitRecords) -> None:
    names = trait.plots.environments.names
    factors = np.array([trait.units.get(name, 1) for name in names])[trait.plots.environments.codes]
    trait.values *= factors
    trait.errors = None if trait.errors is None else trait.errors * factors
    for name, factor in trait.units.items():
        if factor != 1 and name in names:
            trait.add_finding("units_converted", name=name, factor=factor)


def ask_about_standard_errors(trait: TraitRecords) -> None:
    for rows in trait.groups if trait.errors is not None else ():
        median_error, sd = np.median(cast(Array, trait.errors)[rows]), trait.values[rows].std()
        if len(rows) >= 8 and median_error > MAX_ERROR_TO_SD_RATIO * sd:
            trait_names = [*trait.dataset.ignore_standard_errors, trait.name]
            trait.add_question(
                "standard_errors_in_other_units",
                [{"ignore_standard_errors": trait_names}],
                environment=trait.get_environment_name(rows[0]),
                standard_error=float(median_error),
                sd=float(sd),
            )
            # The next trait's answer replaces this list, so it must extend it.
            trait.dataset.ignore_standard_errors.append(trait.name)
            return


def ask_about_mixed_units(trait: TraitRecords) -> None:
    is_real = trait.is_real
    for rows in trait.groups:
        name, values = trait.get_environment_name(rows[0]), trait.values[rows[~is_real[rows]]]
        if name in trait.units:
            continue
        answers = [_make_units_answer(trait, {name: 1})]
        if date_format := detect_date_format(values):
            trait.add_question(
                "records_are_dates", answers, environment=name, date_format=date_format
            )
        elif medians := find_two_magnitudes(values):
            low, high = map(float, medians)
            trait.add_question(
                "environment_in_two_units", answers, environment=name, low=low, high=high
            )
        else:
            continue
        trait.units[name] = 1


def ask_about_units(trait: TraitRecords) -> None:
    # A factor of 1 confirms an environment's unit. Converted environments are tested again.
    groups = [
        rows for rows in trait.groups if trait.units.get(trait.get_environment_name(rows[0])) != 1
    ]
    if len(groups) < 2:
        return
    scales = EnvironmentScales.from_values([trait.values[rows] for rows in groups])
    is_rescaled, ratio = find_other_units_by_sd(scales, trait.compute_line_means(groups))
    if not is_rescaled.any():
        is_rescaled, ratio = find_other_units(scales)
    if is_rescaled.any():
        names = [trait.get_environment_name(groups[i][0]) for i in np.flatnonzero(is_rescaled)]
        power = 10.0 ** round(-np.log10(ratio))
        factor = power if 0.5 < power * ratio < 2 else float(f"{1 / ratio:.2g}")
        suggested_factors = {
            name: float(f"{factor * trait.units.get(name, 1):.6g}") for name in names
        }
        trait.add_question(
            "environment_in_other_units",
            [
                _make_units_answer(trait, suggested_factors),
                _make_units_answer(trait, dict.fromkeys(names, 1)),
            ],
            environments=names,
            mean=float(np.median(scales.means[is_rescaled])),
            sd=float(np.median(scales.sds[is_rescaled])),
            other_mean=float(np.median(scales.means[~is_rescaled])),
            other_sd=float(np.median(scales.sds[~is_rescaled])),
        )


def _make_units_answer(trait: TraitRecords, factors: dict[str, float]) -> Answer:
    is_by_trait = isinstance(trait.dataset.units.get(trait.name), dict)
    return {"units": {trait.name: factors} if trait.has_other_traits or is_by_trait else factors}
