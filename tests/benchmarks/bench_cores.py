"""The wall time of a run that is one large fit, on one core and on two. It needs both idle."""

import tempfile

from measure import format_comparison, measure_workflow

STUDY = {"datasets": {"soybean": {"source": "soynam"}}}


def generate_rows():
    wall_seconds = {}
    for cores in 1, 2:
        with tempfile.TemporaryDirectory() as directory:
            wall_seconds[cores] = measure_workflow(STUDY, directory, "lists", cores=cores)[0]
    yield format_comparison(
        "the target `lists` of soynam on two cores", wall_seconds[2], "on one", wall_seconds[1]
    )
