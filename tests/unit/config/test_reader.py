"""A config means the same to `gxeflow check`, `gxeflow run` and Snakemake."""

import json
import sys

import pytest
from snakemake.settings.types import ConfigSettings

from gxeflow import GxeflowError
from gxeflow.cli import launch
from gxeflow.cli.commands import main
from gxeflow.config.reader import read_config
from gxeflow.config.resolve import resolve_config
from gxeflow.pipeline.job_settings import get_job_settings
from gxeflow.pipeline.plan import Plan
from gxeflow.pipeline.startup import reload_config

DATASETS = "datasets: {a: {simulate: }}\n"
NAMES = [
    "010",
    "NO",
    "1e5",
    "1.10",
    "2024-05-01",
    "12:30",
    "0x1F",
    "1_0",
    "NULL",
    "true",
    "7",
    "1.5",
]


@pytest.fixture
def write_config(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write_file(text, name="study.yaml"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return write_file


def read_through_snakemake(*paths, **overrides):
    settings = ConfigSettings(config=overrides, configfiles=paths)
    return reload_config(settings.overwrite_config, settings)


@pytest.mark.parametrize("read", [read_config, read_through_snakemake])
def test_names_stay_as_typed(write_config, read):
    names, pairs = ", ".join(NAMES), ", ".join(f"{name}: {name}" for name in NAMES)
    path = write_config(
        f"datasets: {{010: {{simulate: , aliases: {{{pairs}}}, keep: {{NO: [{names}]}}}}}}\n"
        f"crosses: {{parents: [{names}]}}\n"
        f"ranking: {{checks: [{names}], targets: {{1.10: [{names}]}}}}\n"
    )
    config = resolve_config(read(path))
    dataset, ranking = config.datasets["010"], config.rankings["010"]
    assert dataset.aliases == ({name: name for name in NAMES},)
    assert dataset.keep == {"NO": NAMES}
    assert ranking.crosses.parents == ranking.list.checks == NAMES
    assert ranking.list.targets == {"1.10": NAMES}


def test_numbers_and_booleans_are_converted_where_the_schema_expects_them(write_config):
    path = write_config("""
        seed: 010
        local_fits: No
        crosses: off
        datasets:
          a: &shared {simulate: , units: {yield: {NO: 1e-3}}, missing: [-9.00,NO], adjust_plots: no}
          b: {<<: *shared, units: {E1: 0.10}, ranking: False}
        ranking: {weights: {01: 1.50}, loci: no, targets: {dry: {covariate: rain, max: 3e2}}}
        models: [gk, mlp]
        settings: {gk: {bandwidth: 0.50, joint: yes}, mlp: {rate: [1e-3, 0.010], dropout: .1}}
    """)
    expected = {
        "seed": 10,
        "local_fits": False,
        "datasets": {
            name: {"simulate": {}, "missing": [-9, "NO"], "adjust_plots": False} | keys
            for name, keys in [
                ("a", {"units": {"yield": {"NO": 0.001}}}),
                ("b", {"units": {"E1": 0.1}, "ranking": False}),
            ]
        },
        "ranking": {
            "weights": {"01": 1.5},
            "loci": False,
            "targets": {"dry": {"covariate": "rain", "max": 300}},
        },
        "models": ["gk", "mlp"],
        "settings": {
            "gk": {"bandwidth": 0.5, "joint": True},
            "mlp": {"rate": [0.001, 0.01], "dropout": 0.1},
        },
    }
    config = resolve_config(read_config(path))
    assert config == resolve_config(expected)
    assert config.datasets["a"].missing == [-9, "NO"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("study.yaml", "ranking: {top: 3}\nseed: 1\nranking: {top: 4}"),
        ("study.yaml", "a: {'1': 3,\n b: 1,\n 1: 4}"),
        ("study.json", '{"seed": 1,\n\t"output": "x",\n\t"seed": 2}'),
    ],
)
def test_a_repeated_key_is_refused_with_both_line_numbers(write_config, capsys, name, text):
    path, message = write_config(text, name), "on line 1 and again on line 3"
    with pytest.raises(GxeflowError, match=message):
        read_through_snakemake(path)
    assert main(["check", name]) == 1
    with pytest.raises(SystemExit):
        main(["run", "--configfile", name])
    assert capsys.readouterr().err.count(message) == 2


def test_json_is_read_as_json(write_config):
    config = {"a": ["010", "𠮷田", "a/b", 10, -0.5, True, None, {}], "1": {"NO": "no"}}
    for indent in None, "\t":
        assert read_config(write_config(json.dumps(config, indent=indent), "study.json")) == config


def test_later_files_and_the_command_line_take_precedence(write_config):
    first = write_config("seed: 1\nranking: {top: 3, checks: [010], trait: a}")
    second = write_config("ranking: {trait: b, top: 4}", "more.yaml")
    assert read_through_snakemake(first, second, seed=2, ranking={"top": "5"}) == {
        "seed": 2,
        "ranking": {"top": "5", "checks": ["010"], "trait": "b"},
    }


@pytest.mark.parametrize(
    ("arguments", "remaining", "config_name"),
    [
        ("study.yaml", "", "study.yaml"),
        ("-n study.json lists", "-n lists", "study.json"),
        ("--config seed=1 study.yaml", "--config seed=1", "study.yaml"),
        ("-n --configfile study.yaml lists", "lists -n", "study.yaml"),
        ("--configfile=study.yaml ranking.json", "ranking.json", "study.yaml"),
        ("study.yaml --profile slurm.yaml", "--profile slurm.yaml", "study.yaml"),
    ],
)
def test_run_accepts_a_config_as_check_does(
    write_config, monkeypatch, arguments, remaining, config_name
):
    for name in "study.yaml", "study.json":
        write_config('{"datasets": {}}', name)
    write_config("{}", "ranking.json")
    monkeypatch.setattr(launch, "replace_process", lambda command: sys.exit(" ".join(command[7:])))
    with pytest.raises(SystemExit) as raised:
        launch.run(arguments.split())
    assert raised.value.code.startswith(remaining)
    assert f"--configfile {config_name}" in raised.value.code
    assert raised.value.code.count(config_name) == 1


def test_a_target_cannot_have_the_name_of_a_trait(write_config):
    with pytest.raises(GxeflowError, match=r"'ranking.targets.yield' has the name of a trait"):
        resolve_config(read_config(write_config(DATASETS + "ranking: {targets: {yield: [E1]}}")))


def test_the_first_trait_leads_and_the_order_changes_no_fit():
    def make_plan(traits, **ranking):
        return Plan(
            resolve_config(
                {"datasets": {"a": {"simulate": {}, "traits": traits}}, "ranking": ranking}
            )
        )

    first, second = make_plan(["protein", "yield"]), make_plan(["yield", "protein"])
    named = make_plan(["protein", "yield"], trait="yield")
    leading_traits = [plan.config.leading_traits["a"] for plan in (first, second, named)]
    assert leading_traits == ["protein", "yield", "yield"]
    for step in "fit", "train":
        for key in first.list_keys(step):
            assert get_job_settings(first, step, key) == get_job_settings(second, step, key)
