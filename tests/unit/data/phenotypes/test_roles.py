"""Column roles are inferred or asked about, and every offered key works when pasted."""

import numpy as np
import pandas as pd
import pytest
import yaml

import gxeflow
from gxeflow.findings.questions import QuestionError
from helpers import make_small_tables
from questions import get_question, list_answers, load_with_answers

SITES = ["Alden", "Brook", "Cedar", "Dover", "Essex", "Fargo"]
UNKNOWN_HEADINGS = [
    "Prüfglied",
    "Sted",
    "Kennung",
    "Lugar",
    "Material",
    "V1",
    "V2",
    "Nr",
    "名称",
    "x_1",
]


def simulate_plots(seed=0, line_count=48, site_count=3, replicate_count=2, presence=1.0):
    """Randomised complete blocks, and the lines' calls."""
    rng = np.random.default_rng(seed)
    means, calls = make_small_tables(line_count, 40, site_count, seed)
    means["environment"] = np.repeat(SITES[:site_count], line_count)
    means = means[rng.random(len(means)) < presence]
    plots = pd.concat([means.assign(rep=rep + 1) for rep in range(replicate_count)])
    plots = plots.sample(frac=1, random_state=seed).sort_values(
        ["environment", "rep"], kind="stable"
    )
    plots["yield"] = (plots["yield"] + 5 + 0.5 * rng.normal(size=len(plots))).round(2)
    return plots.reset_index(drop=True), calls


PLOTS, CALLS = simulate_plots()
MEANS = PLOTS[PLOTS["rep"] == 1].drop(columns="rep")
RNG = np.random.default_rng(1)


def get_records(trial):
    return trial.records.set_index(["line", "environment"])["observed"]


def assert_same_records(trial, table):
    expected = gxeflow.load(phenotypes=table, traits=["yield"])
    pd.testing.assert_series_equal(get_records(trial), get_records(expected))


def add_entry_numbers(plots, heading, rng):
    """Each site numbers its entries anew."""
    numbers = plots.groupby("environment")["line"].transform(
        lambda lines: rng.permutation(lines.nunique())[pd.factorize(lines)[0]] + 1
    )
    return plots.assign(**{heading: numbers})


def add_factor(plots, heading, labels, effect, rng):
    levels = rng.integers(len(labels), size=len(plots))
    plots = plots.assign(**{heading: np.array(labels, dtype=object)[levels]})
    return plots.assign(**{"yield": (plots["yield"] + effect * (levels == 0)).round(2)})


def add_blocks(plots, heading):
    blocks = plots.groupby(["environment", "rep"]).cumcount() // 8
    effects = RNG.normal(size=(6, 3, 6))[
        pd.factorize(plots["environment"])[0], plots["rep"], blocks
    ]
    return plots.assign(
        **{heading: "A" + blocks.astype(str), "yield": plots["yield"] + 1.5 * effects}
    )


def add_scoring_dates(plots):
    """Half of the lines miss the last of three dates."""
    dates = ["2026-06-10", "2026-06-17", "2026-06-24"]
    parts = [plots.assign(date=d, **{"yield": plots["yield"] + 2 * i}) for i, d in enumerate(dates)]
    return pd.concat([*parts[:2], parts[2][parts[2]["line"].str[-1] < "5"]])


def make_hybrids():
    pairs = RNG.permutation([(f"L{f}", f"L{m}") for f in range(1, 13) for m in range(21, 29)])[:48]
    parents = pd.DataFrame(pairs, CALLS.index, ["female", "male"])
    return MEANS.join(parents, on="line"), parents


HYBRIDS, PARENTS = make_hybrids()


@pytest.mark.parametrize(
    "names", [("Field-Location", "Pedigree"), ("Ort", "Sorte"), ("Station", "Cross")]
)
def test_sites_are_not_taken_for_lines(names):
    table = PLOTS.assign(Year=2026)[["Year", "environment", "line", "rep", "yield"]]
    table = table.rename(columns=dict(zip(("environment", "line"), names, strict=True)))
    assert_same_records(gxeflow.load(phenotypes=table, traits=["yield"]), PLOTS)


@pytest.mark.parametrize("names", [("Ort", "Sorte"), ("Localidad", "V1"), ("V1", "variety")])
def test_sites_may_outnumber_varieties_if_a_heading_identifies_them(names):
    table = PLOTS.rename(columns={"line": names[0], "environment": names[1]})
    assert gxeflow.load(phenotypes=table, adjust_plots=False).lines == tuple(SITES[:3])


def test_names_take_precedence_over_entry_numbers():
    table = add_entry_numbers(PLOTS, "entry", RNG).rename(columns={"line": "Bezeichnung"})
    assert_same_records(gxeflow.load(phenotypes=table, traits=["yield"]), PLOTS)


@pytest.mark.parametrize("keys", [{}, {"markers": CALLS}])
def test_a_field_book_has_its_lines_under_treatment(keys):
    book = PLOTS.rename(columns={"line": "TREATMENT", "environment": "LOCATION"})
    book = book.assign(ID=book.index + 1, EXPT="PYT", YEAR=2026, ENTRY=book["TREATMENT"].str[1:])
    assert_same_records(gxeflow.load(phenotypes=book, traits=["yield"], **keys), PLOTS)


@pytest.mark.parametrize("keys", [{}, {"markers": CALLS}])
def test_a_marked_filler_adjusts_the_field_and_is_not_ranked(keys):
    table = PLOTS.assign(entryType=np.where(PLOTS["line"] == "L7", "Filler", "test"))
    trial = gxeflow.load(phenotypes=table, **keys)
    assert "L7" not in trial.lines
    expected = get_records(gxeflow.load(phenotypes=PLOTS)).drop("L7", level="line")
    pd.testing.assert_series_equal(get_records(trial), expected)


def test_traits_with_similar_means_but_different_sds_are_not_environments():
    common = RNG.normal(size=200)
    scales = {"Kolben": (61, 20), "Bluete": (67, 6), "Dicke": (37, 4)}
    table = pd.DataFrame(
        {name: m + sd * (common + RNG.normal(size=200)) / 1.4 for name, (m, sd) in scales.items()},
        pd.Index([f"L{i}" for i in range(200)], name="Taxa"),
    )
    assert list(load_with_answers(phenotypes=table.round(1)).traits) != ["yield"]


TWO_YEARS = pd.concat(
    [
        MEANS.assign(year=2025),
        MEANS.assign(year=2026, **{"yield": PLOTS["yield"][::2].to_numpy() + 2}),
    ]
)
NUMBERS = MEANS["line"].str[1:].astype(int) - 1
SECONDARY = MEANS.assign(ndvi=RNG.random(len(MEANS))).drop(columns="yield")
NAMED_CALLS, NAMED_MEANS = CALLS.rename({"L1": "Brilliant"}), MEANS.replace({"L1": "Brillant"})
QUESTIONS = {
    "blank treatment": ("column_explains_records", add_factor(PLOTS, "N", [1, None], 3, RNG), {}),
    "numeric treatment": ("column_explains_records", add_factor(PLOTS, "N", [1.5, 0], 3, RNG), {}),
    "repeated scores": ("column_explains_records", add_scoring_dates(PLOTS), {}),
    "unknown blocks": ("column_explains_records", add_blocks(PLOTS, "alpha"), {}),
    "dates, some empty": (
        "column_explains_records",
        TWO_YEARS.assign(
            sown=TWO_YEARS["year"].astype(str) + "-04-02",
            cut=np.where(
                TWO_YEARS["environment"] == "Alden", "", TWO_YEARS["year"].astype(str) + "-08-01"
            ),
        ).drop(columns="year")[["cut", "sown", "environment", "line", "yield"]],
        {},
    ),
    "site and trial": (
        "environment_column_unclear",
        TWO_YEARS.rename(columns={"environment": "site", "year": "trial"}),
        {},
    ),
    "hybrids": ("rows_are_hybrids", HYBRIDS.drop(columns="line"), {}),
    "genotyped parents": ("rows_are_hybrids", HYBRIDS.drop(columns="line"), {"markers": CALLS}),
    "ungenotyped testers": (
        "rows_are_testcrosses",
        HYBRIDS.drop(columns="line"),
        {"markers": CALLS[:15]},
    ),
    "two columns of names": (
        "line_column_unclear",
        MEANS.assign(V2="S" + MEANS["line"] + np.where(MEANS.index % 9, "", "b")).rename(
            columns={"line": "V1"}
        ),
        {},
    ),
    "secondary environments": (
        "secondary_environments_unknown",
        MEANS,
        {"secondary": SECONDARY.replace({"Alden": "ALD", "Brook": "BRK"}), "markers": CALLS},
    ),
    "a misspelt name": (
        "line_names_nearly_match",
        NAMED_MEANS,
        {"markers": NAMED_CALLS, "aliases": "auto"},
    ),
    "spellings": ("names_differ_in_spelling", MEANS.replace({"L2": "l-02"}), {"markers": CALLS}),
    "more sites than varieties": (
        "lines_or_environments",
        simulate_plots(0, 12, 5)[0]
        .assign(**{"yield": lambda t: t["yield"] + 3 * pd.factorize(t["line"])[0]})
        .rename(columns={"line": "V1", "environment": "V2"}),
        {},
    ),
    "numbers anew in each family": (
        "lines_repeat_in_families",
        MEANS.assign(family=NUMBERS // 12, line=NUMBERS % 12),
        {},
    ),
    "sister lines": (
        "line_column_unclear",
        MEANS.assign(pedigree="P" + (NUMBERS // 2).astype(str), entry=NUMBERS).drop(columns="line"),
        {},
    ),
    "no such trait": ("trait_column_absent", MEANS.rename(columns={"yield": "Ertrag"}), {}),
    "no column of years": ("rows_differ_as_years", TWO_YEARS.drop(columns="year")[:-100], {}),
}


@pytest.mark.parametrize("case", QUESTIONS)
def test_every_offered_key_resolves_its_question(case):
    code, table, keys = QUESTIONS[case]
    keys = {"phenotypes": table, "traits": ["yield"]} | keys
    error = get_question(**keys)
    (question,) = error.questions
    assert question.code == code
    answers = list_answers(error)
    assert len(answers) == len(question.values["answers"]) > 0
    assert gxeflow.load(**keys | answers[0]).traits
    for answer in answers[1:]:
        assert load_with_answers(**keys | answer).traits


def test_the_first_answers_are_the_right_ones():
    def get_first_answer(case):
        _, table, keys = QUESTIONS[case]
        return list_answers(get_question(phenotypes=table, traits=["yield"], **keys))[0]

    assert get_first_answer("unknown blocks") == {"columns": {"block": "alpha"}}
    assert get_first_answer("numbers anew in each family") == {
        "columns": {"line": ["family", "line"]}
    }
    assert get_first_answer("hybrids") == {"columns": {"parents": ["female", "male"]}}
    assert get_first_answer("secondary environments") == {
        "aliases": {"ALD": "Alden", "BRK": "Brook"}
    }
    assert get_first_answer("a misspelt name") == {"aliases": ["auto", {"Brillant": "Brilliant"}]}


def test_a_coded_treatment_is_asked_about_without_traits_too():
    assert "'N'" in str(get_question(phenotypes=QUESTIONS["blank treatment"][1]))


def test_one_questionable_trait_among_many_unlisted_ones_is_dropped_and_reported():
    table = MEANS.join(
        pd.DataFrame(RNG.normal(9, 1, (len(MEANS), 60)), MEANS.index).add_prefix("t")
    )
    table.loc[table["environment"] == "Alden", "t0"] *= 1000
    trial = gxeflow.load(phenotypes=table)
    assert len(trial.traits) == 60
    assert "raise a question: t0." in " ".join(trial.notes)
    assert "other units" in str(get_question(phenotypes=table, traits=["t0"]))


def test_numbered_names_are_no_misspellings():
    trial = gxeflow.load(
        phenotypes=MEANS.replace({"L1": "IL19-20337"}), markers=CALLS.rename({"L1": "IL19-20338"})
    )
    assert "IL19-20338" in trial.lines


def test_all_questions_come_at_once_with_their_keys_together():
    table = (
        TWO_YEARS.rename(columns={"environment": "site", "year": "trial"})
        .replace({"L2": "l-02"})
        .reset_index(drop=True)
    )
    table = add_factor(table, "watering", ["drip", "none"], 2, RNG)
    table.loc[::9, "yield"] = 0
    keys = {"phenotypes": table, "markers": CALLS, "traits": ["yield"], "columns": {"line": "line"}}
    error = get_question(**keys)
    assert len(error.questions) == 4
    answers = yaml.safe_load(str(error).rpartition("these keys:\n")[2])
    assert answers["columns"] == {"line": "line", "environment": ["site", "trial", "watering"]}
    assert len(gxeflow.load(**keys | answers).environments) == 12


def test_a_parents_table_may_have_further_columns_in_any_order():
    phenotypes = MEANS.assign(line="H" + MEANS["line"])
    parents = PARENTS.set_axis("H" + PARENTS.index).rename_axis("Nr").reset_index()
    untidy = parents.assign(kind="biparental", year=2020).set_axis(list("abcde"), axis=1)
    trials = [
        gxeflow.load(phenotypes=phenotypes, markers=CALLS, parents=table)
        for table in (parents, untidy[list("dbeac")])
    ]
    np.testing.assert_array_equal(*(trial.markers.calls for trial in trials))


def test_two_names_of_one_cross_are_merged_and_named():
    table = HYBRIDS.assign(line="H" + HYBRIDS["line"])
    duplicate = table[table["line"] == "HL1"].assign(line="HL1 again")
    keys = {"markers": CALLS, "columns": {"parents": ["female", "male"]}}
    trial = gxeflow.load(phenotypes=pd.concat([table, duplicate]), **keys)
    assert "Merged 1 line (the same parents): HL1 again (with HL1)." in trial.notes


@pytest.mark.parametrize(
    "aliases",
    [
        {"other": ["line #1", "line #2"], "proper": ["L1", "L2"]},
        {"name": ["L1", "L2"], "synonym": ["line #1", "line #2"]},
        {"a": ["L1", "L2"], "b": ["line #1", "line #2"]},
        {"source": ["USDA", "own"], "a": ["L1", "L2"], "b": ["line #1", "line #2"], "year": [1, 2]},
    ],
    ids=lambda aliases: " ".join(aliases),
)
@pytest.mark.parametrize("keys", [{}, {"markers": CALLS}])
def test_the_proper_names_of_an_alias_table_are_found_by_evidence(aliases, keys):
    table = MEANS.replace({"L1": "line #1", "L2": "line #2"})
    assert_same_records(
        gxeflow.load(phenotypes=table, aliases=pd.DataFrame(aliases), **keys), MEANS
    )


def simulate_obfuscated_trial(seed):
    """Return clean plots, whether an added column has an effect, and keys with unknown headings."""
    rng = np.random.default_rng(seed)
    plots, calls = simulate_plots(
        seed, rng.integers(25, 70), rng.integers(2, 7), rng.integers(1, 4), rng.choice([1, 0.8])
    )
    headings = list(rng.permutation(UNKNOWN_HEADINGS))
    table, has_effect = plots, rng.random() < 0.25
    if rng.random() < 0.5:
        table = add_entry_numbers(table, rng.choice(["entry", "id", headings.pop()]), rng)
    if rng.random() < 0.3:
        table = table.assign(**{headings.pop(): table.groupby("environment").cumcount() + 101})
    if rng.random() < 0.3:
        table = table.assign(
            **{headings.pop(): "F" + (table["line"].str[1:].astype(int) % 5).astype(str)}
        )
    labels = [
        ["Ana", "Ben", "Cy"],
        ["x", ""],
        [0, 1.5],
        ["north", "south"],
        ["2026-05-01", "2026-05-09"],
    ]
    for effect in [3] * has_effect + [0] * rng.integers(3):
        table = add_factor(table, headings.pop(), labels[rng.integers(len(labels))], effect, rng)
    renamed = [name for name in ("line", "environment") if rng.random() < 0.8]
    table = table.rename(columns={name: headings.pop() for name in renamed})
    table = table[rng.permutation(table.columns)]
    keys = {"markers": calls} if seed % 2 else {}
    return (
        plots,
        has_effect,
        {"phenotypes": table, "traits": ["yield"], "adjust_plots": False} | keys,
    )


def test_obfuscated_trials_load_correctly_or_get_a_question():
    outcomes = []
    for seed in range(100):
        plots, has_effect, keys = simulate_obfuscated_trial(seed)
        if has_effect:
            assert "column_explains_records" in [q.code for q in get_question(**keys).questions], (
                seed
            )
            continue
        try:
            records = get_records(gxeflow.load(**keys, qc={"keep_outliers": True}))
        except QuestionError:
            outcomes.append(False)
            continue
        expected = plots.groupby(["line", "environment"])["yield"].mean()
        assert len(records) == len(expected), seed
        np.testing.assert_allclose(records, expected[records.index], err_msg=str(seed))
        outcomes.append(True)
    assert np.mean(outcomes) >= 0.95
