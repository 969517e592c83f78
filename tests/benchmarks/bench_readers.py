"""From a marker file to G, against the bare library read plus the matrix product."""

import gzip
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from measure import format_comparison, format_duration, measure_process, measure_seconds

import gxeflow

LINES, MARKERS = 5000, 100_000
GXEFLOW_SCRIPT = """
import sys, gxeflow; from gxeflow.kernels.panel import Panel
Panel.from_trial(gxeflow.load(phenotypes="yield.csv", markers=sys.argv[1])).relationship
"""
BASELINE_SCRIPT = """
import sys, numpy as np; from scipy.linalg.blas import dsyrk
if sys.argv[1].endswith(".bed"):
    import bed_reader; x = bed_reader.open_bed(sys.argv[1], num_threads=1).read(dtype="int8")
else:
    import cyvcf2; sites = cyvcf2.VCF(sys.argv[1], gts012=True)
    x = np.array([site.gt_types.astype("int8") for site in sites]).T
g = np.zeros((len(x), len(x)), order="F")
for start in range(0, x.shape[1], 2000):
    dsyrk(1, x[:, start : start + 2000].astype(float), beta=1, c=g, overwrite_c=True)
"""


def draw_random_calls(lines, markers):
    """(markers, lines) codes: 0, 1, 2, and 3 for the 2% that are missing."""
    codes = np.repeat(np.arange(4, dtype=np.uint8), [125, 30, 96, 5])
    return codes[np.random.default_rng(0).integers(256, size=(markers, lines), dtype=np.uint8)]


def write_trial(directory, lines, markers, suffix):
    names, calls = [f"L{i}" for i in range(lines)], draw_random_calls(lines, markers)
    pd.DataFrame({"line": names, "yield": np.sin(range(lines))}).to_csv(
        directory / "yield.csv", index=False
    )
    path = directory / f"calls{suffix}"
    if suffix == ".bed":
        bits = np.uint8([3, 2, 0, 1])[calls]
        packed = bits[:, ::4] | bits[:, 1::4] << 2 | bits[:, 2::4] << 4 | bits[:, 3::4] << 6
        path.write_bytes(b"\x6c\x1b\x01" + packed.tobytes())
        path.with_suffix(".fam").write_text("".join(f"F {name} 0 0 0 -9\n" for name in names))
        path.with_suffix(".bim").write_text(
            "".join(f"1\tM{i}\t0\t{i}\tG\tA\n" for i in range(markers))
        )
    elif suffix == ".vcf.gz":
        genotype_strings = np.array([b"\t0/0", b"\t0/1", b"\t1/1", b"\t./."])
        with gzip.open(path, "wb", compresslevel=1) as file:
            file.write(
                b'##fileformat=VCFv4.2\n##contig=<ID=1>\n##FORMAT=<ID=GT,Number=1,Type=String,Description="">\n'
            )
            file.write(
                "\t".join(
                    ["#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT", *names]
                ).encode()
            )
            for i, row in enumerate(calls):
                file.write(
                    f"\n1\t{i + 1}\tM{i}\tA\tG\t.\t.\t.\tGT".encode()
                    + genotype_strings[row].tobytes()
                )
            file.write(b"\n")
    else:
        with path.open("w") as file:
            print("line", *(f"M{i}" for i in range(markers)), sep=",", file=file)
            for name, row in zip(names, calls.T, strict=True):
                print(name, *np.array(["0", "1", "2", "NA"])[row].tolist(), sep=",", file=file)
    return path


def generate_rows():
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        path = write_trial(directory, 1000, 20_000, ".csv")
        gxeflow_seconds = measure_seconds(
            lambda: gxeflow.load(phenotypes=directory / "yield.csv", markers=path), 3
        )
        pandas_seconds = measure_seconds(lambda: pd.read_csv(path, index_col=0), 3)
        yield format_comparison(
            "CSV, 1,000 × 20,000, read and cleaned",
            gxeflow_seconds,
            "`pandas.read_csv`",
            pandas_seconds,
        )
        for label, suffix in ("PLINK", ".bed"), ("gzipped VCF", ".vcf.gz"):
            for markers in MARKERS // 10, MARKERS:
                path = write_trial(directory, LINES, markers, suffix)
                wall_seconds, _, peak_mb = measure_process(
                    [sys.executable, "-c", GXEFLOW_SCRIPT, path], cwd=directory
                )
                row = (
                    f"{label}, {LINES:,} × {markers:,}, to G",
                    f"{format_duration(wall_seconds)}, {peak_mb:,.0f} MB",
                )
                if markers == MARKERS:
                    baseline_seconds = measure_process(
                        [sys.executable, "-c", BASELINE_SCRIPT, path]
                    )[0]
                    row = (
                        *row,
                        "bare read and product",
                        format_duration(baseline_seconds),
                        f"{baseline_seconds / wall_seconds:.2f}",
                    )
                yield row
