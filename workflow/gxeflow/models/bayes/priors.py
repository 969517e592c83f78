"""The priors, which are BGLR's defaults, for records of unit variance within environments."""

from dataclasses import dataclass

from gxeflow.models.bayes.settings import PriorSettings

# Shape of the Gamma prior on the scale of the effects' variances, in BayesA and BayesB.
SCALE_SHAPE = 1.1


@dataclass(frozen=True)
class Priors:
    """Variances are scaled inverse chi-square, drawn as (sum of squares + scale) / χ²."""

    degrees_of_freedom: int
    error_scale: float
    term_scale: float  # for a term whose columns' variances add up to 1
    inclusion: tuple[float, float] | None  # the Beta prior of BayesB

    @classmethod
    def from_settings(cls, settings: PriorSettings, term_count: int) -> Priors:
        """Build priors whose modes divide the variance between error and `term_count` terms."""
        degrees_of_freedom, explained = settings.degrees_of_freedom, settings.explained
        inclusion, weight = settings.inclusion, settings.inclusion_weight
        return cls(
            degrees_of_freedom,
            error_scale=(1 - explained) * (degrees_of_freedom + 2),
            term_scale=explained / term_count * (degrees_of_freedom + 2) / inclusion,
            inclusion=(inclusion * weight, (1 - inclusion) * weight) if weight else None,
        )
