"""What Windows and macOS require of a run, checked on any platform."""

import io
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path, PureWindowsPath

import pytest

from gxeflow import GxeflowError
from gxeflow.cli.commands import main
from gxeflow.config.bundle import PACKAGE_DIRECTORY
from gxeflow.config.names import make_file_name
from gxeflow.pipeline import job_command
from gxeflow.pipeline.batches import group_into_batches
from gxeflow.pipeline.startup import check_working_directory, make_plan
from gxeflow.storage.atomic import write_atomically
from gxeflow.storage.layout import Key


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    job_command.write_settings_file.cache_clear()


def test_settings_of_any_length_give_a_short_path_that_needs_no_quotes():
    texts = [json.dumps({"trait": '"a" & %PATH% | é' * count}) for count in (1, 10_000)]
    paths = list(map(job_command.write_settings_file, texts))
    assert [Path(path).read_text() for path in paths] == texts
    assert all(len(path) < 100 and set(path).isdisjoint(' "%&|\\') for path in paths)


def test_a_truncated_settings_file_is_rewritten_at_the_same_path():
    path = Path(job_command.write_settings_file('{"seed": 1}'))
    path.write_text("")
    job_command.write_settings_file.cache_clear()
    assert Path(job_command.write_settings_file('{"seed": 1}')) == path
    assert path.read_text() == '{"seed": 1}'


def test_under_conda_an_installed_package_is_importable_without_its_neighbours(
    tmp_path, monkeypatch
):
    package = tmp_path / "site packages" / "gxeflow"
    shutil.copytree(PACKAGE_DIRECTORY, package)
    (package.parent / "argparse.py").write_text("raise ImportError")
    monkeypatch.setattr(job_command, "PACKAGE_DIRECTORY", package)
    monkeypatch.setattr(job_command, "BUNDLE_DIRECTORY", package / "bundle")
    (package / "config/version.py").write_text('VERSION = "installed"')
    import_path = job_command.get_job_environment("results", ["conda"])["GXEFLOW_PYTHONPATH"]
    output = subprocess.check_output(
        [sys.executable, "-m", "gxeflow", "--version"],
        env=os.environ | {"PYTHONPATH": import_path},
        text=True,
    )
    assert output == "gxeflow installed\n"
    assert not any(path.is_symlink() for path in Path(import_path).rglob("*"))


def test_on_windows_the_launcher_waits_and_returns_the_exit_status():
    code = (
        "import sys; from gxeflow.cli.launch import replace_process; sys.platform = 'win32'\n"
        "import os; del os.execv\n"
        "replace_process([sys.executable, '-c', 'import sys; sys.exit(len(sys.argv[1]))', 'a b'])"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 3


def test_on_windows_a_batch_of_the_longest_paths_fits_on_a_command_line(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    keys = [Key("a", "yield", "cv1", str(part), "gblup") for part in range(40_000)]
    batches = group_into_batches(keys, "", cores=1)
    assert sum(map(len, batches)) == len(keys)
    assert (max(map(len, batches)) + 6) * 263 < 8191


@pytest.mark.parametrize("name", ["CON", "aux", "Nul.x", "COM1", "lpt9"])
def test_a_device_name_is_not_used_as_a_file_name(name):
    assert make_file_name(name).partition(".")[0].lower() != name.partition(".")[0].lower()
    assert make_file_name(f"{name[:3]}trol") == f"{name[:3]}trol"


@pytest.mark.parametrize("platform", ["win32", "darwin"])
def test_names_that_differ_only_in_case_are_refused_where_files_ignore_case(monkeypatch, platform):
    config = {"datasets": {"a": {"simulate": {}, "traits": ["GY", "gy"]}}}
    monkeypatch.setattr(sys, "platform", "linux")
    make_plan(config, [])
    monkeypatch.setattr(sys, "platform", platform)
    with pytest.raises(GxeflowError, match="'GY' and 'gy' differ only in case"):
        make_plan(config, [])


def test_a_unc_working_directory_is_refused():
    check_working_directory(PureWindowsPath(r"N:\trials"))
    with pytest.raises(GxeflowError, match=r"Map \\\\server\\share to a drive letter"):
        check_working_directory(PureWindowsPath(r"\\server\share\trials"))


def test_a_file_that_another_program_holds_is_named_and_kept(tmp_path, monkeypatch):
    def deny_replacement(source, target):
        raise PermissionError(13, "Access is denied")

    (path := tmp_path / "list.xlsx").write_text("old")
    monkeypatch.setattr(Path, "replace", deny_replacement)
    with (
        pytest.raises(GxeflowError, match=r"list\.xlsx: Access is denied\. Close it"),
        write_atomically(path) as temporary_path,
    ):
        temporary_path.write_text("new")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_output_to_a_legacy_code_page_escapes_other_characters(monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "cp1252"))
    assert main(["init", "小"]) == 0
    sys.stdout.flush()
    assert rb"Wrote \u5c0f" in sys.stdout.buffer.getvalue()
