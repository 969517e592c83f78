"""A kernel model's row of `fits.csv`, in the records' original units."""

import numpy as np

from gxeflow.models.interface import DetailsRow
from gxeflow.models.mixed.estimation import Estimation
from gxeflow.models.mixed.parameterisation import Structure
from gxeflow.reml.newton import Optimum
from gxeflow.trial import Array, Records


def summarise_fit(
    estimation: Estimation, loci_covariance: Array, records: Records, scale: float, structure: str
) -> DetailsRow:
    """Return the fit's details. `loci_covariance`, (m, m), is what large loci add to A."""
    details = _summarise_variances(
        estimation.genetic + loci_covariance, estimation.residual, records, scale
    )
    optima = [optimum for _, optimum in estimation.fits.values()]
    if structure in estimation.fits:
        details = _add_components(*estimation.fits[structure], records, scale, details)
    else:
        details |= {f"weight_{name}": weight for name, weight in estimation.weights.items()}
        details["note"] = ""
    details |= estimation.details | {
        "route": "grid" if estimation.solver_name == "narrow" else estimation.solver_name
    }
    if optima:
        details["iterations"] = sum(optimum.iterations for optimum in optima)
    return details | {"converged": all(optimum.converged for optimum in optima)}


def _summarise_variances(
    genetic: Array, residual: Array, records: Records, scale: float
) -> DetailsRow:
    """Return the mean variances, and the genomic heritabilities of a record and a line mean."""
    environment_count, noise = len(genetic), records.compute_mean_noise()
    genetic_variance, error_variance = np.diag(genetic).mean(), np.diag(residual).mean()
    heritabilities = {
        "heritability": genetic_variance / (genetic_variance + error_variance + noise)
    }
    if environment_count > 1:
        between_covariance = max(genetic[np.triu_indices(environment_count, 1)].mean(), 0)
        heritabilities["heritability_line_mean"] = between_covariance / (
            (genetic + residual).mean() + noise / environment_count
        )
    variances: dict[str, float] = {
        "var_genetic": genetic_variance * scale**2,
        "var_error": error_variance * scale**2,
    }
    variances |= {"var_plot": noise * scale**2} if noise else {}
    return {name: float(value) for name, value in (variances | heritabilities).items()}


def _add_components(
    structure: Structure, optimum: Optimum, records: Records, scale: float, details: DetailsRow
) -> DetailsRow:
    """Add one structure's variance components and log-likelihood to `details`."""
    components = dict(zip(structure.names, optimum.parameters * scale**2, strict=False))
    if components:
        details = components | {
            name: value
            for name, value in details.items()
            if name not in ("var_genetic", "var_error")
        }
    at_zero = [
        name
        for name, is_at_bound in zip(
            structure.names, optimum.parameters <= structure.lower, strict=False
        )
        if is_at_bound
    ]
    offset = (records.observed.sum() - len(records.values)) * np.log(scale)
    log_likelihood = optimum.log_likelihood - offset
    note = f"{' and '.join(at_zero)} at zero" if at_zero else ""
    return details | {"log_likelihood": float(log_likelihood), "note": note}
