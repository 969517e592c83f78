"""The values of the checks that a list's lines are compared with."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from gxeflow.findings import Finding, make_finding
from gxeflow.selection.list_target import build_list_target
from gxeflow.selection.saved_model import SavedModel


def describe_untested_checks(
    model: SavedModel, lines: pd.DataFrame, names: Sequence[str]
) -> list[Finding]:
    """Warn of the checks in `names` that are only predicted. `lines` is from `appraise_lines`."""
    predicted_lines = {*lines["line"][lines["records"] == 0], *model.known_checks}
    predicted_lines -= {*lines["line"][lines["records"] > 0]}
    if not (model.fitted.parts and (checks := sorted(predicted_lines.intersection(names)))):
        return []
    return [make_finding("checks_have_no_records", model.trait, names=checks)]


def compute_check_values(
    model: SavedModel, lines: pd.DataFrame, names: Sequence[str], user_weights: dict[str, float]
) -> tuple[pd.Series, list[Finding]]:
    """The value of each check in `names` in the target of `user_weights`, with findings.

    `lines` is from `appraise_lines`. The fit lacks an ungenotyped check only if it is of hybrids,
    by a model that needs genotypes, or from a file of format 2. That check is valued by its
    records, and where it has none by the tested lines' mean plus its mean difference from them.
    """
    values, findings = lines.drop_duplicates("line").set_index("line")["genomic"].to_dict(), []
    columns = [f"genomic_{name}" for name in model.genotypes.environments]
    for name in (name for name in names if name not in values):
        target = build_list_target(model, user_weights)
        if name in model.known_checks:
            values[name] = target.combine_environments(np.array(model.known_checks[name]))
            continue
        tested_means = lines.loc[lines["records"] > 0, columns].mean().to_numpy()
        differences = np.array(model.unlisted_records[name], dtype=float) - tested_means
        if not (has_record := ~np.isnan(differences)).any():
            values[name] = np.nan
            findings.append(make_finding("check_has_no_value", model.trait, name=name))
            continue
        differences = np.where(has_record, differences, differences[has_record].mean())
        differences[model.fitted.is_constant] = 0
        values[name] = target.combine_environments(tested_means + differences)
        findings.append(
            make_finding(
                "check_valued_by_records",
                model.trait,
                name=name,
                value=float(values[name]),
                recorded_count=int(has_record.sum()),
                environment_count=len(has_record),
            )
        )
    return pd.Series({name: values[name] for name in names}, dtype=float), findings
