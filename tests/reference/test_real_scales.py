"""The scales that are inferred for public trials."""

import numpy as np
import pandas as pd
import pytest

import gxeflow
from gxeflow.data.qc.scale_inference import infer_scale

ILLINOIS = "illinois_wheat/ILYT_22-24-2024.07.19.csv"
LODGING = "Lodging incidence - 0-9 percentage scale|CO_321:0001282"
DISEASES = ["Stripe_rust", "Powdery_mildew", "Leaf_rust", "Septoria", "DTR", "Fusarium"]


@pytest.mark.parametrize(
    ("path", "separator", "factors", "first_trait", "expected"),
    [
        (
            "briwecs/BRIWECS_data_publication.csv",
            ";",
            ["Location", "Year", "Treatment"],
            "Sowing_date",
            dict.fromkeys(DISEASES, "percent"),
        ),
        ("barley/steptoe.morex.pheno.txt", r"\s+", ["env"], "amylase", {"lodging": "percent"}),
        ("cimmyt_eyt/Y_EYT_6.csv", ",", ["Env"], "DTHD", {}),
        (ILLINOIS, ",", ["studyName"], "plotNumber", {LODGING: "0 to 9"}),
    ],
)
def test_continuous_traits_stay_linear(real_data, path, separator, factors, first_trait, expected):
    table = pd.read_csv(real_data / path, sep=separator, na_values=[-9], low_memory=False)
    environments, labels = table.groupby(factors).ngroup().to_numpy(), {}
    for name, column in table.loc[:, first_trait:].select_dtypes("number").items():
        values = column.to_numpy(float)
        rows = pd.Series(np.flatnonzero(np.isfinite(values)))
        groups = [group.to_numpy() for _, group in rows.groupby(environments[rows])]
        if scale := infer_scale(name, values, groups):
            labels[name] = scale.label
        if name not in expected:  # also without the evidence of a heading
            assert infer_scale("trait", values, groups) is None, name
    assert labels == expected


def test_illinois_lodging_runs_from_its_export_to_a_list(real_data):
    trial = gxeflow.load(phenotypes=real_data / ILLINOIS, traits=["lodging"], missing=[-9])
    ranking = gxeflow.select_lines(trial, ranking={"lower_is_better": ["lodging"]}).selection
    assert trial.traits["lodging"].scale.label == "1 to 9"
    ranking = ranking[ranking["records"] > 0]
    assert len(ranking) > 1000
    assert ranking["genomic"].is_monotonic_increasing
    assert ranking[["lower", "genomic", "upper", "high_pressure"]].stack().between(1, 9).all()
    assert ranking["high_pressure"].mean() > ranking["genomic"].mean()
