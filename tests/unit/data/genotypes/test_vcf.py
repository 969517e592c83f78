"""Valid and malformed VCF and BCF files."""

import gzip
import random
import re
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import writers
from gxeflow import GxeflowError
from gxeflow.config.files import FileEntry
from gxeflow.data.genotypes import bcf, vcf
from gxeflow.data.genotypes.formats import read_markers
from helpers import list_qc_rows, make_small_tables

NAN = np.nan
HEADER = "##fileformat=VCFv4.3\n#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT w x y z\n"
VALID_VCF = HEADER + "1 10 a A G . PASS . GT 0/0 0/1 1/1 ./.\n1 20 b C T . . . GT 1|1 0|0 1|0 0|0\n"


def read_vcf_text(directory, text, name="calls.vcf", **keys):
    data = text.replace(" ", "\t").encode(errors="surrogateescape")
    (directory / name).write_bytes(gzip.compress(data) if name.endswith("gz") else data)
    return read_markers(FileEntry(directory / name), **keys)


def format_records(format_keys, *rows):
    return HEADER + "".join(
        f"1 {i} m{i} A G . . . {format_keys} {row}\n" for i, row in enumerate(rows)
    )


def list_drop_reasons(calls):
    return [
        (finding.name, finding.reason)
        for finding in list_qc_rows(calls.findings)
        if finding.action == "dropped"
    ]


@pytest.mark.parametrize("name", ["calls.vcf", "calls.vcf.gz"])
@pytest.mark.parametrize(
    "text",
    [
        VALID_VCF + "\n",
        VALID_VCF.replace("\n", "\n\n"),
        VALID_VCF.rstrip(),
        "\ufeff" + VALID_VCF,
        VALID_VCF.replace("\n", "\r\n"),
        VALID_VCF.replace("\n", "  \n"),
        VALID_VCF.partition("\n")[2],
        "\ufeff" + VALID_VCF.partition("\n")[2],
        '"##source=a,b"\n##note=caf\udce9\n' + VALID_VCF,
        re.sub(r" ([01.])([/|])", r" \2\1\2", VALID_VCF),
        re.sub(r" (GT|[01.][/|])", r" 7:\1", VALID_VCF).replace("7:GT", "DP:GT"),
        VALID_VCF.replace("./.", ".").replace(" 10 ", " 1e+01 "),
    ],
    ids=[
        *("blank last line", "blank lines", "no last newline", "byte-order mark", "CRLF"),
        *("trailing tabs", "no fileformat", "mark before #CHROM", "odd meta lines"),
        *("leading phase marks", "GT second", "as R writes numbers"),
    ],
)
def test_harmless_differences_change_nothing(tmp_path, text, name):
    calls = read_vcf_text(tmp_path, text, name)
    assert (calls.lines, len(list_qc_rows(calls.findings))) == (list("wxyz"), 1)
    assert calls.markers.positions.tolist() == [10, 20]
    np.testing.assert_array_equal(calls.markers.dosages.T, [[0, 1, 2, NAN], [2, 0, 1, 0]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (VALID_VCF.replace(" 20 ", " . "), "line 4: POS is '.'"),
        (VALID_VCF.replace(" 10 ", " 1.5 "), "line 3: POS is '1.5'"),
        (VALID_VCF.replace("1|0", "NA"), r"line 4, sample 'y': 'NA' is not a GT call. Write \./\."),
        (VALID_VCF.replace("0/1", "0/"), "line 3, sample 'x': '0/' is not a GT call"),
        (VALID_VCF.replace("0/1", "0/2"), "line 3, sample 'x': '0/2' names allele 2"),
        (VALID_VCF.replace("1|0", "10|0"), "line 4, sample 'y': .* names allele 10"),
        (VALID_VCF.replace("1|0", "0/" * 500 + "1"), "line 4, sample 'y': .* too long"),
        (VALID_VCF + VALID_VCF, "line 5: .* two VCFs are joined"),
        (VALID_VCF[:-5], "line 4: it has 12 columns, but the header has 13"),
        (VALID_VCF.replace("./.", "./. 0/0"), "line 3: it has 14 columns"),
        (VALID_VCF.replace(" z", " caf\udce9"), "line 2: this is not UTF-8"),
        (VALID_VCF.replace(" x ", "  "), "line 2: sample 2 has no name"),
        (VALID_VCF.replace(" ", ","), "line 2: .* separated by tabs"),
        (VALID_VCF.replace("#CHROM", "CHROM"), "line 2: expected the header line"),
        (HEADER.replace(" FORMAT w x y z", "") + "1 1 a A G . . .\n", "no sample columns"),
        (HEADER, "holds no calls"),
        ("", "expected the header line"),
        (format_records("DP", "1 2 3 4"), r"none of its 1 markers can be used \(1 × no GT or DS"),
        (
            VALID_VCF.replace("PASS", "q10").replace("T . .", "T . q10"),
            "2 × failed the VCF's FILTER",
        ),
        (
            format_records("DS", "0 1 2 1", "0 NA 1 2"),
            "line 4, sample 'x': 'NA' is not a DS dosage",
        ),
    ],
)
def test_an_error_reports_its_line(tmp_path, text, message):
    with pytest.raises(GxeflowError, match=f"calls.vcf.*{message}"):
        read_vcf_text(tmp_path, text)


def test_records_that_cannot_be_used_are_dropped_and_counted(tmp_path):
    unusable_records = [
        "1 30 low A G . LowQual . GT 0/0 0/0 1/1 1/1",
        "1 40 depth A G . . . DP 1 2 3 4",
        "2 5 a A G . . . GT 1/1 1/1 0/0 0/0",
        "1 10 a A G . q10 . GT 1/1 1/1 1/1 1/1",
    ]
    body = [*VALID_VCF.splitlines()[2:], *unusable_records]
    for order in body, body[::-1]:
        calls = read_vcf_text(tmp_path, HEADER + "\n".join(order))
        assert sorted(list_drop_reasons(calls)) == [
            ("a", "failed the VCF's FILTER: q10"),
            ("a", "repeated ID"),
            ("depth", "no GT or DS calls"),
            ("low", "failed the VCF's FILTER: LowQual"),
        ]
        by_name = dict(zip(calls.markers.names, calls.markers.dosages.T, strict=True))
        np.testing.assert_equal(by_name, {"a": [0, 1, 2, NAN], "b": [2, 0, 1, 0]})


@pytest.mark.parametrize("ploidy", [2, 4, 6])
def test_dosages_give_the_same_as_calls_at_any_ploidy(tmp_path, ploidy):
    counts = np.random.default_rng(ploidy).integers(ploidy + 1, size=(30, 4))
    as_calls = [" ".join("/".join("0" * (ploidy - c) + "1" * c) for c in row) for row in counts]
    as_dosages = [" ".join(f"9:{c}" for c in row) for row in counts]
    for text in format_records("GT", *as_calls), format_records("DP:DS", *as_dosages):
        markers = read_vcf_text(tmp_path, text).markers
        np.testing.assert_array_equal(markers.dosages.T, 2 * counts / ploidy)
        assert markers.coding.tolist() == [0, ploidy]


def test_a_ploidy_that_is_not_evident_is_asked_for(tmp_path):
    text = format_records("DS", "0 1.2 3 .")
    with pytest.raises(GxeflowError, match=r"up to 3, at 'm0'.*`coding: \[0, 4\]`"):
        read_vcf_text(tmp_path, text)
    stated = read_vcf_text(tmp_path, text, coding=[0, 4])
    np.testing.assert_array_equal(stated.markers.dosages.T, [[0, 0.6, 1.5, NAN]])
    with pytest.raises(GxeflowError, match="'m0' do not fit the coding from 0 to 2"):
        read_vcf_text(tmp_path, text, coding=[0, 2])
    # One stray value does not make a diploid a tetraploid.
    with pytest.raises(GxeflowError, match="up to 4, at 'm99'"):
        read_vcf_text(tmp_path, format_records("DS", *["0 1 2 1"] * 99, "0 1 4 1"))


def test_gt_calls_determine_the_ploidy_of_ds_records(tmp_path):
    text = format_records("DS", "0 1 2 1") + "1 9 g A G . . . GT" + " 0/0/0/1" * 4
    np.testing.assert_array_equal(
        read_vcf_text(tmp_path, text).markers.dosages[:, 0], [0, 0.5, 1, 0.5]
    )


CALL = st.lists(st.sampled_from("0011."), min_size=1, max_size=10)


@settings(max_examples=40)
@given(st.lists(st.lists(CALL, min_size=4, max_size=4), min_size=1, max_size=8), st.randoms())
def test_any_mix_of_calls_is_counted_allele_by_allele(tmp_path_factory, sites, rng):
    def format_cell(call):
        return rng.choice("/|").join(call) + rng.choice(["", ":3,4", ":10,0:10"])

    text = format_records("GT:AD:DP", *(" ".join(map(format_cell, site)) for site in sites))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(vcf, "BATCH_BYTES", 70)
        calls = read_vcf_text(tmp_path_factory.mktemp("vcf"), text)
    expected = [[NAN if "." in c else 2 * c.count("1") / len(c) for c in site] for site in sites]
    np.testing.assert_array_equal(calls.markers.dosages.T, expected)


def test_long_dosages_with_a_common_prefix_are_distinct(tmp_path):
    values = [0.1234567891, 0.1234567892, 0.12345678, 1e-05]
    calls = read_vcf_text(
        tmp_path, format_records("DP:DS", " ".join(f"3:{v}" for v in values), "3 . 3:-1 3:2")
    )
    np.testing.assert_array_equal(calls.markers.dosages.T, [values, [NAN, NAN, NAN, 2]])


def test_the_text_is_never_all_in_memory(tmp_path):
    cells = " ".join(["0/1:" + "9" * 1000] * 4)
    read_vcf_text(tmp_path, format_records("GT:XX", *[cells] * 5000))
    tracemalloc.start()
    read_markers(FileEntry(tmp_path / "calls.vcf"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < (tmp_path / "calls.vcf").stat().st_size / 3


def test_a_bcf_file_follows_the_same_rules(tmp_path):
    meta_lines = [
        "##contig=<ID=1>",
        '##FILTER=<ID=q10,Description="">',
        '##FORMAT=<ID=GT,Number=1,Type=String,Description="">',
        '##FORMAT=<ID=DS,Number=1,Type=Float,Description="">',
    ]
    sites = [
        "1 1 a A G . PASS . GT:DS 1:2 0/1/1/1:3 0|.:1 .:.",
        "1 2 . A G . . . DS 0.5 . 2 0",
        "1 3 c A G,T . . . GT 0/2 0/0 0/0 0/0",
        "1 4 d A G . q10 . GT 0/1 0/0 0/0 0/0",
        "1 5 e A . . . . GT 0/0 0/0 0/0 0/0",
    ]
    read_vcf_text(
        tmp_path, HEADER.replace("#CHROM", "\n".join([*meta_lines, "#CHROM"])) + "\n".join(sites)
    )
    writers.convert_vcf_to_bcf(tmp_path / "calls.vcf", tmp_path / "calls.bcf")
    calls = read_markers(FileEntry(tmp_path / "calls.bcf"))
    expected = [[2, 1.5, NAN, NAN], [0.5, NAN, 2, 0], [0, 0, 0, 0]]
    np.testing.assert_array_equal(calls.markers.dosages.T, expected)
    assert calls.markers.names.tolist() == ["a", "1_2", "e"]
    assert calls.markers.alleles.tolist() == ["A/G", "A/G", "A/."]
    assert list_drop_reasons(calls) == [
        ("c", "more than two alleles"),
        ("d", "failed the VCF's FILTER: q10"),
    ]


def test_a_crash_in_htslib_becomes_a_message(tmp_path, monkeypatch):
    writers.write_bcf(path := tmp_path / "calls.bcf", make_small_tables(8, 5)[1])
    crashing_script = tmp_path / "crashing.py"
    crashing_script.write_text(
        bcf.CONVERTER_SCRIPT.read_text() + "import os; os.kill(os.getpid(), 9)"
    )
    monkeypatch.setattr(bcf, "CONVERTER_SCRIPT", crashing_script)
    with pytest.raises(GxeflowError, match=r"calls\.bcf: .* damaged"):
        read_markers(FileEntry(path))


def test_damaged_files_give_only_clear_errors(tmp_path):
    rng, error_messages = random.Random(0), []
    valid_text = VALID_VCF + "1 30 c A G . . . DP:DS 3:0.5 4:2 . 1:1\n"
    mutation_tokens = [
        "",
        " ",
        "\n",
        "\r",
        ".",
        ":",
        "/",
        "#",
        "NA",
        "-1",
        "1e400",
        "\0",
        "\udcff",
        "DS",
    ]
    for _ in range(500):
        text = valid_text
        for _ in range(rng.randint(1, 3)):
            offset = rng.randrange(len(text) + 1)
            text = (
                text[:offset]
                + rng.choice(mutation_tokens)
                + text[offset + rng.choice([0, 1, 1, 4, 999]) :]
            )
        try:
            read_vcf_text(tmp_path, text)
        except GxeflowError as error:
            error_messages.append(str(error))
    assert len(error_messages) > 200
    assert all("calls.vcf" in message for message in error_messages)
