"""The size of a statistical check, and the tolerance that follows from it."""

import math
from dataclasses import dataclass

STANDARD_ERROR_COUNT = 3
# Approximate standard deviations between simulated trials of a few hundred lines.
COVERAGE_SD = 0.03
RELIABILITY_BIAS_SD = 0.1  # mean reliability minus squared accuracy
ACCURACY_GAIN_SD = 0.04  # the difference between two accuracies on one trial


@dataclass(frozen=True)
class Replicates:
    """A check runs the first `count` of the `full_count` replicates that its bounds are set for."""

    count: int
    full_count: int

    def list_seeds(self, first_seed):
        return range(first_seed, first_seed + self.count)

    def compute_margin(self, replicate_sd):
        """Return how far to widen a bound on a mean; exactly 0 if `count` is `full_count`.

        It is a multiple of the standard error of the difference between the mean of `count`
        replicates and that of all, where one replicate's value has the SD `replicate_sd`.
        """
        return STANDARD_ERROR_COUNT * replicate_sd * math.sqrt(1 / self.count - 1 / self.full_count)
