"""Size thresholds at which the kernel models switch solver. Resource estimates use them too."""

# Up to this many lines, every kernel in a search grid is decomposed once for all fits.
MAX_SHARED_KERNEL_LINES = 2000
# In a larger trial, kernels exclude untested lines if the tested fraction is below this.
MIN_TESTED_FRACTION = 0.8
TYPICAL_ITERATION_COUNT = 6  # REML iterations of a typical fit
MAX_DIRECT_OPERATIONS = 6e11  # per fit; above this, the iterative solver is used
MAX_DIRECT_EQUATION_COUNT = (MAX_DIRECT_OPERATIONS / TYPICAL_ITERATION_COUNT) ** (
    1 / 3
)  # about 4,600 equations
# The accuracy of a list for next season is from this many last years, with one fit for each.
MAX_TEST_YEAR_COUNT = 5
# A joint fit estimates its covariances on whole environments, until it has this many columns and
# the minimum of records. It then subsamples lines to about the maximum.
JOINT_SAMPLE_COLUMNS = 100
MIN_JOINT_SAMPLE_RECORDS, MAX_JOINT_SAMPLE_RECORDS = 8000, 30_000
# Limits of `joint`. Its parameters grow with the square of the traits, and its memory with that of
# the columns, which are traits times environments.
MAX_JOINT_TRAITS, MAX_JOINT_COLUMNS = 30, 1000
# Up to this many environments, `auto` may blend a factor structure with the simple ones.
MAX_FACTOR_ENVIRONMENTS = 300
# The list's model joins the comparison on at most this many partitions of each scheme, and on no
# further one once its earlier partitions have this many test records.
MAX_LIST_PARTITION_COUNT, LIST_TEST_RECORD_QUOTA = 5, 4000
