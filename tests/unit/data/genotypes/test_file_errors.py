"""Errors must name their cause, and the answers to questions must work as config keys."""

import gzip

import numpy as np
import pandas as pd
import pytest
import rdata

import gxeflow
import writers
from gxeflow import GxeflowError
from gxeflow.config.files import FileEntry
from gxeflow.data.genotypes.formats import read_markers
from gxeflow.findings.questions import QuestionError
from helpers import load_trial_files, make_small_tables

PHENOTYPES, CALLS = make_small_tables(lines=30, markers=25)


@pytest.mark.parametrize(
    ("name", "write"),
    [("calls.vcf.gz", writers.write_vcf), ("calls.hmp.txt.gz", writers.write_hapmap)],
)
def test_bgzf_requires_its_end_of_file_block(tmp_path, name, write):
    write(tmp_path / "plain", CALLS)
    lines = (tmp_path / "plain").read_bytes().splitlines(keepends=True)
    blocks = [writers.compress_bgzf_block(data) for data in [*lines, b""]]
    (path := tmp_path / name).write_bytes(b"".join(blocks))
    np.testing.assert_array_equal(read_markers(FileEntry(path)).markers.dosages, CALLS)
    path.write_bytes(b"".join(blocks[:-9]))
    with pytest.raises(GxeflowError, match="BGZF end-of-file block is missing"):
        read_markers(FileEntry(path))


def test_bcf_version_is_named(tmp_path):
    writers.write_bcf(path := tmp_path / "calls.bcf", CALLS)
    path.write_bytes(b"BCF\2\1" + gzip.decompress(path.read_bytes())[5:])
    with pytest.raises(GxeflowError, match=r"BCF version 2\.1"):
        read_markers(FileEntry(path))


def test_absent_cyvcf2_is_named(tmp_path, monkeypatch):
    writers.write_bcf(path := tmp_path / "calls.bcf", CALLS)
    (tmp_path / "cyvcf2.py").write_text("raise ModuleNotFoundError")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with pytest.raises(GxeflowError, match="requires the package cyvcf2"):
        read_markers(FileEntry(path))


@pytest.mark.parametrize("is_polyploid", [False, True])
def test_coding_answers_work(tmp_path, is_polyploid):
    expected = CALLS.mask(np.random.default_rng(0).random(CALLS.shape) < 0.1)
    table = 2 * expected if is_polyploid else expected.fillna(-1)
    with pytest.raises(QuestionError) as error:
        load_trial_files(tmp_path, PHENOTYPES, table)
    answers = error.value.questions[0].values["answers"]
    trials = [
        load_trial_files(tmp_path, PHENOTYPES, table, qc={"min_maf": 0}, **keys) for keys in answers
    ]
    np.testing.assert_array_equal(trials[0].markers.dosages, expected)


@pytest.mark.parametrize("name", ["calls.xlsx", "calls.RData"])
def test_sheet_and_object_answers_work(tmp_path, name):
    tables, path = {"pilot": CALLS[:10], "complete": CALLS}, tmp_path / name
    if path.suffix == ".xlsx":
        with pd.ExcelWriter(path) as workbook:
            for sheet, table in tables.items():
                table.to_excel(workbook, sheet_name=sheet)
    else:
        rdata.write_rda(path, {k: writers.convert_for_r(CALLS.reset_index()) for k in tables})
    with pytest.raises(QuestionError) as error:
        read_markers(FileEntry(path, answer_key="markers"))
    answer = error.value.questions[0].values["answers"][0]
    trial = gxeflow.load(phenotypes=PHENOTYPES, qc={"min_maf": 0}, **answer)
    np.testing.assert_array_equal(trial.markers.dosages, CALLS)
