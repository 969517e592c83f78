"""Feeds mutated files to each of gxeflow's parsers: `run.py CPU_SECONDS [PARSER ...]`.

Each file must be read, or rejected with a `GxeflowError`, without hanging. A file that raises
another exception is saved.
"""

import faulthandler
import logging
import random
import re
import shutil
import sys
import tempfile
import time
import traceback
import warnings
from pathlib import Path

import numpy as np
import rdata

sys.path.insert(0, str(Path(__file__).parents[1]))

import gxeflow
import writers
from gxeflow.partitions.folds import read_folds
from gxeflow.selection.crosses.variances import build_genetic_map
from helpers import make_small_tables, write_files

LONG, CALLS = make_small_tables(lines=14, markers=12)
WIDE = LONG.pivot(index="line", columns="environment", values="yield")
PLOTS = LONG.assign(year=2023 + LONG.index % 2, rep=1, sown="2023-04-01", height=LONG.index % 7)
OBSERVED = PLOTS.melt(["line", "environment", "year"], ["yield", "height"], "trait")
MUTATION_TOKENS = [
    *(b"", b",", b";", b"\t", b"\n", b"\r\n", b'"', b" ", b"*", b"|", b"/", b":", b".", b"#"),
    *(b"NA", b"-", b"0", b"-9", b"99", b"1e400", b"1e59", b"1e-300", b"1,5", b"2024-13-45"),
    *(b"\xff", b"\0", "é郑²٣".encode(), b"E1", b"e 1", b"L1", b"Mean", b"line", b"value"),
    *(b"A:G", b"-:-", b"AT", b"H", b"B", b"R", b"?", b"cM", b"Mb", b"U", b"alleles"),
]
MAP = CALLS.T.iloc[:, :0].assign(chr=[1, 2] * 6, cM=np.arange(12) * 9.5, pos_Mb=np.arange(12) * 3)
# By parser: the data set key, the file name, and a function that writes a valid file.
PARSERS = {
    "long": ("phenotypes", "a.csv", lambda p: PLOTS.assign(yield_se=0.1).to_csv(p, index=False)),
    "wide": ("phenotypes", "a.csv", lambda p: WIDE.assign(m=WIDE.mean(axis=1)).to_csv(p)),
    "observations": ("phenotypes", "a.csv", lambda p: OBSERVED.to_csv(p, sep=";", index=False)),
    "covariates": ("covariates", "a.csv", lambda p: WIDE.T.iloc[:, :3].to_csv(p)),
    "aliases": ("aliases", "a.csv", lambda p: p.write_text("a,b\nL-1,L1\nL2,L3\nE 1,E1\nE2,E3\n")),
    "folds": ("folds", "a.csv", lambda p: LONG.assign(partition=1).to_csv(p, index=False)),
    "numeric": ("markers", "a.csv", CALLS.to_csv),
    "vcf": ("markers", "a.vcf", lambda p: writers.write_vcf(p, CALLS)),
    "hapmap": ("markers", "a.txt", lambda p: writers.write_hapmap(p, CALLS)),
    "dart": ("markers", "a.csv", lambda p: writers.write_dart(p, CALLS)),
    "kinship": ("kinship", "a.csv", CALLS.T.cov().round(3).to_csv),
    "map": ("map", "a.csv", lambda p: p.write_text("mkr,chr,pos\nM1,1,5\nM2,1,9\nM3,2,1\n")),
    "letters": ("markers", "a.csv", writers.format_letter_calls(CALLS).rename_axis(None).to_csv),
    "letters_by_marker": (
        "markers",
        "a.csv",
        MAP.join(writers.format_letter_calls(CALLS, "ARG").T).rename_axis("marker").to_csv,
    ),
    "map_units": ("map", "a.csv", MAP.rename_axis("marker").to_csv),
    "map_plink": (
        "map",
        "a.map",
        lambda p: MAP.reset_index().iloc[:, [1, 0, 2, 3]].to_csv(p, header=False, index=False),
    ),
    "ods": ("phenotypes", "a.ods", lambda p: p.write_text(writers.format_ods_content(LONG))),
    "r_altrep": ("phenotypes", "a.rds", lambda p: p.write_bytes(writers.serialize_arrow_frame())),
    "r": (
        "phenotypes",
        "a.rds",
        lambda p: rdata.write_rds(p, writers.convert_for_r(LONG), compression=None),
    ),
}


def mutate_bytes(data, rng):
    for _ in range(rng.choice([1, 1, 2, 5])):
        strategy_draw, lines = rng.random(), data.split(b"\n")
        cells = re.findall(rb"[^,;\t\n]+", data) or [b""]
        if strategy_draw < 0.4:
            offset = int(len(data) * rng.random() ** 2)
            data = (
                data[:offset]
                + rng.choice(MUTATION_TOKENS)
                + data[offset + rng.choice([0, 1, 1, 5, 60, 10**6]) :]
            )
        elif strategy_draw < 0.75:
            data = data.replace(
                rng.choice(cells), rng.choice(MUTATION_TOKENS + cells[:9]), rng.choice([1, -1])
            )
        elif strategy_draw < 0.85:
            data = re.sub(rb"\d\.\d+", rng.choice([b"0", b"1", b""]), data, count=rng.randrange(40))
        else:
            start = rng.randrange(len(lines))
            lines[start : start + rng.choice([1, 9, 30])] = lines[
                start : start + 1
            ] * rng.randrange(3)
            data = b"\n".join(lines)
    return data


def fuzz_parser(name, seconds, directory):
    key, file_name, write_valid_file = PARSERS[name]
    keys, path, rng = (
        write_files(directory, phenotypes=LONG, markers=CALLS),
        directory / file_name,
        random.Random(),
    )
    trial = gxeflow.load(**keys)
    keys = {"phenotypes": keys["phenotypes"]} if key == "kinship" else keys
    write_valid_file(path)
    valid_bytes, deadline, counts, failure_locations = (
        path.read_bytes(),
        time.process_time() + seconds,
        [0, 0],
        set(),
    )
    while time.process_time() < deadline:
        path.write_bytes(mutate_bytes(valid_bytes, rng))
        if name == "ods":  # mutate the XML, since a mutated archive only fails its checksum
            writers.write_ods(path, path.read_bytes())
        extra_keys = rng.choice([{}, {"traits": "yield"}, {"aliases": "auto"}, {"missing": []}])
        faulthandler.dump_traceback_later(120, exit=True)
        try:
            if key == "folds":
                read_folds(path, trial)
            else:
                loaded = gxeflow.load(**extra_keys | keys | {key: path})
                for trait in loaded.traits.values():
                    assert np.isfinite(trait.means[trait.observed]).all()
                if loaded.markers is not None:
                    build_genetic_map(loaded.markers, "auto", None)
            counts[0] += 1
        except gxeflow.GxeflowError:
            counts[1] += 1
        except Exception as error:
            frames = [
                frame
                for frame in traceback.extract_tb(error.__traceback__)
                if "gxeflow" in frame.filename
            ]
            if (
                location := (frames[-1].filename, frames[-1].lineno) if frames else None
            ) not in failure_locations:
                failure_locations.add(location)
                print(
                    shutil.copy(path, directory / f"{name}{len(failure_locations)}-{file_name}"),
                    extra_keys,
                    location,
                    repr(error),
                )
    faulthandler.cancel_dump_traceback_later()
    print(
        f"{name}: {counts[0]:,} read, {counts[1]:,} refused, {len(failure_locations)} faults",
        flush=True,
    )
    return len(failure_locations)


if __name__ == "__main__":
    faulthandler.enable()
    logging.disable()
    warnings.simplefilter("error", RuntimeWarning)
    output_directory = Path(tempfile.mkdtemp())
    sys.exit(
        min(
            sum(
                fuzz_parser(name, float(sys.argv[1]), output_directory)
                for name in sys.argv[2:] or PARSERS
            ),
            1,
        )
    )
