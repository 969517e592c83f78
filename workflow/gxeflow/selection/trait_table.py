"""`trait_correlations.csv`, and the finding that names a joint fit's auxiliary traits."""

import numpy as np
import pandas as pd

from gxeflow.findings import Finding, make_finding
from gxeflow.selection.saved_model import SavedModel

COLUMNS = ["trait", "other_trait", "genetic_correlation", "residual_correlation"]


def tabulate_trait_correlations(model: SavedModel) -> pd.DataFrame:
    """A row per ordered pair of traits; under `single`, their mean over the environments."""
    tables = []
    for _, posterior in model.fitted.iter_posteriors():
        if posterior.auxiliary_traits and (correlations := posterior.trait_correlations):
            names = [model.trait, *posterior.auxiliary_traits.names]
            pairs = np.repeat(names, len(names)), np.tile(names, len(names))
            columns = *pairs, correlations.genetic.ravel(), correlations.residual.ravel()
            tables.append(pd.DataFrame(dict(zip(COLUMNS, columns, strict=True))))
    if not tables:
        return pd.DataFrame(columns=COLUMNS)
    table = pd.concat(tables).groupby(COLUMNS[:2], sort=False, as_index=False).mean()
    # Shrink by the probability that the trait has any genetic variance.
    involves_trait = (table["trait"] == model.trait) != (table["other_trait"] == model.trait)
    table.loc[involves_trait, "genetic_correlation"] *= model.chance_of_signal
    return table


def describe_auxiliary_traits(model: SavedModel) -> list[Finding]:
    names = dict.fromkeys(
        name
        for _, posterior in model.fitted.iter_posteriors()
        if posterior.auxiliary_traits
        for name in posterior.auxiliary_traits.names
    )
    if not names:
        return []
    traits = [name for name in names if not name.startswith("component ")]
    return [
        make_finding(
            "auxiliary_traits_used",
            model.trait,
            traits=traits,
            component_count=len(names) - len(traits),
        )
    ]
