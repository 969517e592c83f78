"""The role inferred for each column of a table, and the questions if it is ambiguous."""

import numpy as np
import pandas as pd
import pytest

import gxeflow
from gxeflow import GxeflowError
from helpers import assert_same_trial, load_trial_files, make_small_tables, write_files
from questions import list_answers

LONG, CALLS = make_small_tables(lines=60, environments=4)
WIDE = LONG.pivot(index="line", columns="environment", values="yield").loc[CALLS.index]
RNG = np.random.default_rng(0)
HEIGHT = (85 + 6 * RNG.normal(size=len(LONG))).round()
MEAN = WIDE.mean(axis=1)


@pytest.fixture
def clean(tmp_path):
    trial = load_trial_files(tmp_path, LONG, CALLS)
    assert not trial.notes
    return trial


def get_answer(error, index=0):
    """Return the keys of the answer at `index`, as a user would paste them."""
    return list_answers(error.value)[index]


@pytest.mark.parametrize(
    "extra",
    [
        {"Mean": MEAN.round(2), "Rank": MEAN.rank(ascending=False)},
        {"Ø": MEAN.round(1), "Platz": MEAN.round(1).rank(ascending=False, method="min")},
        {"No.": np.arange(60) + 1},
        {"编号": RNG.permutation(60) + 1001},
        {"s": WIDE.std(axis=1).round(2), "hi": WIDE.max(axis=1), "%": (MEAN / 0.065).round(1)},
        {"E1 (kg)": WIDE["E1"] * 1000, "gap": (WIDE["E1"] - WIDE["E2"]).round(2)},
    ],
    ids=lambda extra: " ".join(extra),
)
def test_computed_columns_are_excluded_and_reported(tmp_path, clean, extra):
    trial = load_trial_files(tmp_path, WIDE.assign(**extra), CALLS)
    assert_same_trial(trial, clean)
    assert all(name in " ".join(trial.notes) for name in extra)


@pytest.mark.parametrize("traits", [None, ["yield"], ["hieght"]])
def test_traits_are_never_averaged_as_environments(tmp_path, traits):
    table = pd.DataFrame({"grain_yield": WIDE["E1"], "height": HEIGHT[:60], "protein": WIDE["E4"]})
    with pytest.raises(GxeflowError, match="different traits, or") as error:
        load_trial_files(tmp_path, table, CALLS, **({"traits": traits} if traits else {}))
    trial = load_trial_files(tmp_path, table, CALLS, **get_answer(error))
    assert list(trial.traits) == list(table)
    np.testing.assert_array_equal(trial.traits["height"].means[0], HEIGHT[:60])


def test_unknown_traits_are_distinguished_from_sites_by_their_values(tmp_path, clean):
    with pytest.raises(GxeflowError, match="'Wuchs' about 8"):
        load_trial_files(tmp_path, pd.DataFrame({"Korn": WIDE["E1"], "Wuchs": HEIGHT[:60]}), CALLS)
    sites = WIDE.set_axis(["Batán", "Celaya", "Obregón", "Toluca"], axis=1)
    trial = load_trial_files(tmp_path, sites, CALLS, traits=["height"])
    np.testing.assert_array_equal(trial.traits["height"].means, clean.traits["yield"].means)


def make_respelled_table():
    is_respelled = LONG["environment"] > "E2"
    return LONG.assign(line=LONG["line"].mask(is_respelled, LONG["line"].str.replace("L", "L-0")))


def test_two_spellings_of_lines_are_asked_about_and_joined(tmp_path, clean):
    with pytest.raises(GxeflowError, match=r"'L-01' and 'L1'.*differ only in spelling") as error:
        load_trial_files(tmp_path, make_respelled_table(), CALLS)
    pairs = {name.replace("L", "L-0"): name for name in CALLS.index}
    listed = pd.DataFrame({"typed": list(pairs), "name": list(pairs.values())})
    for keys in get_answer(error), {"aliases": pairs}, write_files(tmp_path, aliases=listed):
        assert_same_trial(load_trial_files(tmp_path, make_respelled_table(), CALLS, **keys), clean)


def test_aliases_may_respell_the_genotypes_or_keep_lines_apart(tmp_path, clean):
    renamed = CALLS.rename({"L1": "sample 17"})
    assert_same_trial(load_trial_files(tmp_path, LONG, renamed, aliases={"sample 17": "L1"}), clean)
    other = pd.concat([LONG, LONG[:1].assign(line="L-1")])
    trial = load_trial_files(tmp_path, other, CALLS, aliases={"L-1": "L-1"})
    assert_same_trial(trial, clean)
    assert "Kept 1 line without markers (not genotyped): L-1." in trial.notes
    with pytest.raises(GxeflowError, match="stand for each other"):
        load_trial_files(tmp_path, LONG, CALLS, aliases={"a": "b", "b": "a"})


@pytest.mark.parametrize(
    ("name", "typed"),
    [("Obregon", "Obregón"), ("E1", "E 1"), ("North", "North."), ("Obregon", "Obergon")],
)
def test_two_spellings_of_an_environment(tmp_path, name, typed):
    table = LONG.replace({"E1": name})
    expected = load_trial_files(tmp_path, table, CALLS)
    table.loc[:2, "environment"] = typed
    with pytest.raises(GxeflowError, match="differ only in spelling") as error:
        load_trial_files(tmp_path, table, CALLS)
    for index in range(2):
        assert_same_trial(
            load_trial_files(tmp_path, table, CALLS, **get_answer(error, index)), expected
        )
    assert typed in load_trial_files(tmp_path, table, CALLS, **get_answer(error, 2)).environments


@pytest.mark.parametrize("names", [["N+", "N-", "1.5", "15"], ["Site A", "Site B", "1-12", "11-2"]])
def test_environments_that_only_look_alike_pass(tmp_path, names):
    table = LONG.replace(dict(zip(WIDE, names, strict=True)))
    assert set(load_trial_files(tmp_path, table, CALLS).environments) == set(names)


@pytest.mark.parametrize("pattern", ["Site{}", "Site{} 2025"])
def test_a_small_trial_at_a_lettered_site_is_no_misspelling(tmp_path, pattern):
    table = LONG.replace({"E1": pattern.format("A")})
    table.loc[:3, "environment"] = pattern.format("B")
    trial = load_trial_files(tmp_path, table, CALLS)
    assert pattern.format("B") in " ".join([*trial.environments, *trial.notes])
    assert not np.isfinite(
        trial.traits["yield"].means[trial.environments.index(pattern.format("A"))]
    ).all()


@pytest.mark.parametrize(
    ("heading", "labels"),
    [
        ("harvested", [2023, 2024]),
        ("cycle", [1, 2]),
        ("trialName", ["EYT", "AYT"]),
        ("Anbau", ["früh", "spät"]),
        ("sown", ["2023-04-02", "2024-04-11"]),
    ],
)
@pytest.mark.parametrize("shared", [True, False])
def test_a_column_that_splits_environments_is_asked_about(tmp_path, heading, labels, shared):
    number = pd.factorize(LONG["environment"])[0]
    second, retested = number % 2, LONG.index % 60 < 20
    table = LONG.rename(columns={"environment": "location"}).assign(
        location=np.array(["North", "South"])[number // 2], **{heading: np.array(labels)[second]}
    )
    table["yield"] += 2 * second
    table = table[np.where(second, retested, shared | ~retested)]
    with pytest.raises(GxeflowError, match=f"column '{heading}' splits") as error:
        load_trial_files(tmp_path, table, CALLS, traits=["yield"])
    assert (
        len(
            load_trial_files(
                tmp_path, table, CALLS, traits=["yield"], **get_answer(error)
            ).environments
        )
        == 4
    )
    assert (
        len(
            load_trial_files(
                tmp_path, table, CALLS, traits=["yield"], **get_answer(error, -2)
            ).environments
        )
        == 2
    )
    with pytest.raises(
        GxeflowError, match="splits"
    ):  # naming the sites does not separate the years
        load_trial_files(
            tmp_path, table, CALLS, traits=["yield"], columns={"environment": "location"}
        )


def test_replicates_families_and_other_traits_split_nothing(tmp_path, clean):
    plots = pd.concat([LONG.assign(Gjentak=1), LONG.assign(Gjentak=2)], ignore_index=True)
    plots["yield"] += np.where(plots["Gjentak"] == 1, 0.5, -0.5)
    plots["Kreuzung"] = plots["line"].map(MEAN.median() < MEAN).map({True: "A×B", False: "C×D"})
    plots["vigour"] = (plots["yield"] + RNG.normal(size=len(plots))).round()
    trial = load_trial_files(tmp_path, plots, CALLS, traits=["yield"])
    np.testing.assert_allclose(trial.traits["yield"].means, clean.traits["yield"].means)
    assert not trial.notes


YIELD_VARIABLE, HEIGHT_VARIABLE = (
    "Grain yield - t/ha|CO_321:0001218",
    "Plant height - cm|CO_321:0001301",
)
PLOTS = pd.DataFrame(
    {
        "studyYear": np.repeat([2023, 2024], 120),
        "programDbId": 7,
        "studyDbId": np.repeat([11, 12, 13, 14], 60),
        "studyName": LONG["environment"],
        "plotWidth": 1.5,
        "plantingDate": np.repeat(["2023-April-02", "2024-April-11"], 120),
        "locationName": np.tile(np.repeat(["North", "South"], 60), 2),
        "germplasmDbId": np.tile(np.arange(60) + 5000, 4),
        "germplasmName": LONG["line"],
        "observationLevel": "plot",
        "observationUnitName": [f"plot_{i}" for i in LONG.index],
        "replicate": 1,
        "blockNumber": LONG.index % 60 // 10 + 1,
        "plotNumber": LONG.index % 60 + 101,
        "entryType": "test",
    }
)


def make_observation_table(plots, trait, value, names=(YIELD_VARIABLE, HEIGHT_VARIABLE)):
    pairs = zip(names, (LONG["yield"], HEIGHT), strict=True)
    return pd.concat([plots.assign(**{trait: name, value: values}) for name, values in pairs])


def make_field_book_export():
    plots = LONG[["line", "environment"]].set_axis(["seed_name", "field"], axis=1)
    table = make_observation_table(
        plots.assign(plot_id=LONG.index), "trait", "value", ("yield", "height")
    )
    table = pd.concat([table, table[:9].assign(trait="remark", value="bird damage")])
    coordinates = [f"39.{i}; -96.5" for i in range(len(table))]
    return table.assign(
        timestamp="2024-07-01 10:00:00.000-05:00", person="", location=coordinates, number=1
    )


EXPORTS = {
    "Breedbase": '"Date of Download: 2025-01-05"\n"Search parameters: all"\n\n'
    + PLOTS.assign(
        **{YIELD_VARIABLE: LONG["yield"], HEIGHT_VARIABLE: HEIGHT, "Awns|CO_321:0000027": None}
    )
    .assign(notes="")
    .to_csv(index=False, quoting=1),
    "timestamps": PLOTS.assign(
        **{
            YIELD_VARIABLE: LONG["yield"].astype(str) + ",2024-07-01 10:00:00+0000",
            HEIGHT_VARIABLE: HEIGHT,
        }
    ),
    "BrAPI": make_observation_table(PLOTS, "observationVariableName", "value"),
    "T3": make_observation_table(
        PLOTS[["studyYear", "studyName", "germplasmName"]].set_axis(
            ["year", "study_name", "germplasm_name"], axis=1
        ),
        "observation_variable_name",
        "value",
    ),
    "Field Book": make_field_book_export(),
}


@pytest.mark.parametrize("export", EXPORTS)
def test_database_exports_load_as_they_are(tmp_path, clean, export):
    assert_same_trial(load_trial_files(tmp_path, EXPORTS[export], CALLS, traits=["yield"]), clean)
    _, height = load_trial_files(tmp_path, EXPORTS[export], CALLS).traits.values()
    np.testing.assert_array_equal(height.means.ravel(), HEIGHT)


def test_a_variable_is_named_by_its_term_and_never_guessed(tmp_path):
    trial = load_trial_files(tmp_path, EXPORTS["T3"], CALLS, traits=["CO_321:0001301"])
    np.testing.assert_array_equal(trial.traits["CO_321:0001301"].means.ravel(), HEIGHT)
    with pytest.raises(GxeflowError, match="could be any of"):
        load_trial_files(
            tmp_path,
            EXPORTS["T3"].replace(HEIGHT_VARIABLE, "Straw yield|CO_1:2"),
            CALLS,
            traits=["yield"],
        )
    with pytest.raises(GxeflowError, match="has no trait 'protein'"):
        load_trial_files(tmp_path, EXPORTS["T3"], CALLS, traits=["protein"])


def test_observations_under_any_heading(tmp_path, clean):
    table = make_observation_table(LONG.drop(columns="yield"), "Merkmal", "Wert", ("yield", "Höhe"))
    with pytest.raises(GxeflowError, match="trait: Merkmal, value: Wert"):
        load_trial_files(tmp_path, table, CALLS)
    table.iloc[:2, 2] = ["Yield", "yield."]
    keys = {"columns": {"trait": "Merkmal", "value": "Wert"}, "traits": ["yield"]}
    assert_same_trial(load_trial_files(tmp_path, table, CALLS, **keys), clean)


def test_keep_chooses_rows(tmp_path, clean):
    table = pd.concat([LONG.assign(stage=2), LONG.assign(stage=1, **{"yield": "lost"})])
    assert_same_trial(
        load_trial_files(tmp_path, table, CALLS, traits="yield", keep={"stage": 2}), clean
    )
    with pytest.raises(GxeflowError, match="asks for '3' in the column 'stage'"):
        load_trial_files(tmp_path, table, CALLS, keep={"stage": [2, 3]})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_one_name_in_another_script_is_kept(tmp_path, encoding):
    table = LONG.replace({"L1": "郑麦9023"}).to_csv(index=False).encode(encoding)
    trial = load_trial_files(tmp_path, table, CALLS.rename({"L1": "郑麦9023"}))
    assert trial.traits["yield"].observed[:, trial.lines.index("郑麦9023")].all()


@pytest.mark.parametrize("markers", [CALLS, CALLS.T.rename_axis("marker")])
def test_the_column_that_matches_the_genotypes_is_the_line(tmp_path, clean, markers):
    table = LONG.rename(columns={"line": "Probe"}).assign(variety=LONG["line"] + " Gold")
    table["variety"] = table["variety"].str.replace("L", "Nova ")
    assert_same_trial(load_trial_files(tmp_path, table, markers), clean)
    numbered = LONG.rename(columns={"line": "Linie"}).rename_axis("Nr")
    assert_same_trial(load_trial_files(tmp_path, numbered, markers, traits=["yield"]), clean)


@pytest.mark.parametrize("first", ["Elter", "plot", "Parzelle", ""])
def test_a_column_to_the_left_that_also_matches_is_not_the_line(tmp_path, first):
    numbers = dict(zip(CALLS.index, RNG.permutation(60) + 1, strict=True))
    calls, table = CALLS.rename(numbers), LONG.assign(line=LONG["line"].map(numbers))
    expected = load_trial_files(tmp_path, table, calls)
    table = table.rename(columns={"line": "Sorte"})
    table.insert(0, first, table["Sorte"] % 20 + 1 if first == "Elter" else table.index + 1)
    assert_same_trial(load_trial_files(tmp_path, table, calls, traits=["yield"]), expected)
    with pytest.raises(GxeflowError, match=r"which column holds the lines.*line: Sorte"):
        load_trial_files(
            tmp_path, table.assign(Entry=table.index % 60 + 1), calls, traits=["yield"]
        )


def test_summaries_in_a_long_table_are_excluded(tmp_path, clean):
    summaries = WIDE.assign(Promedio=MEAN.round(2), Platz=MEAN.rank(ascending=False))
    melted = summaries.reset_index().melt("line", var_name="environment", value_name="yield")
    assert_same_trial(load_trial_files(tmp_path, melted, CALLS), clean)
    totals = pd.concat([LONG.assign(rep=1), LONG.assign(rep="Total", **{"yield": 11})])
    assert_same_trial(load_trial_files(tmp_path, totals, CALLS), clean)


def test_years_without_a_column_are_asked_about(tmp_path):
    second_year = LONG[LONG.index % 60 < 25].assign(**{"yield": lambda t: t["yield"] + 4})
    with pytest.raises(GxeflowError, match="differ far more than plots") as error:
        load_trial_files(tmp_path, pd.concat([LONG, second_year]), CALLS)
    assert load_trial_files(
        tmp_path, pd.concat([LONG, second_year]), CALLS, **get_answer(error)
    ).traits


@pytest.mark.parametrize(("calls", "code"), [(CALLS, -1), (CALLS, 3), (CALLS // 2, -1)])
def test_a_code_for_missing_calls_is_asked_about(tmp_path, calls, code):
    is_missing = RNG.random(calls.shape) < 0.05
    with pytest.raises(GxeflowError, match="stands for a missing call") as error:
        load_trial_files(tmp_path, LONG, calls.mask(is_missing, code))
    coded = load_trial_files(tmp_path, LONG, calls.mask(is_missing, code), **get_answer(error))
    assert_same_trial(coded, load_trial_files(tmp_path, LONG, calls.mask(is_missing)))


def test_parents_are_offered_but_not_taken_for_the_lines(tmp_path):
    hybrids = LONG.assign(line=[f"H{i}" for i in LONG.index], mother=LONG["line"])
    with pytest.raises(GxeflowError, match=r"columns: \{line: mother\}"):
        load_trial_files(tmp_path, hybrids, CALLS)


def test_covariates_keep_any_heading_and_may_lack_environments(tmp_path):
    weather = "env,MAT,MAP,range\nE1,10,300,1\nE2,20,100,2\nE3,30,200,3\n"
    trial = load_trial_files(tmp_path, LONG, CALLS, **write_files(tmp_path, covariates=weather))
    scaled = np.sqrt(1.5) * np.array([[-1, 0, 1], [1, -1, 0], [-1, 0, 1]])
    np.testing.assert_allclose(trial.similarity[:3, :3], scaled.T @ scaled / 3, atol=1e-12)
    np.testing.assert_array_equal(trial.similarity[3], [0, 0, 0, 1])
    assert "absent from the covariates" in trial.notes[0]
    assert gxeflow.fit(trial, structure="covariates").details.loc[0, "converged"]
