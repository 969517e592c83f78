"""Writes (lines, markers) calls, 0/1/2 with NaN, in each format, independently of the readers."""

import gzip
import struct
import zlib
from html import escape
from zipfile import ZipFile

import numpy as np
import rdata


def _iterate_marker_rows(calls, symbols, missing):
    for name in calls:
        yield name, [missing if np.isnan(value) else symbols[int(value)] for value in calls[name]]


def write_vcf(path, calls):
    text = '##fileformat=VCFv4.2\n##FORMAT=<ID=GT,Number=1,Type=String,Description="">\n'
    text += (
        "\t".join(["#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT", *calls.index]) + "\n"
    )
    for i, (name, cells) in enumerate(_iterate_marker_rows(calls, ["0/0", "1|0", "1/1"], "./.")):
        text += "\t".join([f"1\t{i + 1}\t{name}\tA\tG\t.\t.\t.\tGT", *cells]) + "\n"
    path.write_bytes(gzip.compress(text.encode()) if path.suffix == ".gz" else text.encode())


def write_bcf(path, calls):
    write_vcf(vcf_path := path.with_suffix(".vcf"), calls)
    vcf_path.write_text(vcf_path.read_text().replace("#CHROM", "##contig=<ID=1>\n#CHROM"))
    convert_vcf_to_bcf(vcf_path, path)


def convert_vcf_to_bcf(vcf_path, bcf_path):
    import cyvcf2

    reader = cyvcf2.VCF(str(vcf_path))
    writer = cyvcf2.Writer(str(bcf_path), reader, mode="wb")
    for record in reader:
        writer.write_record(record)
    writer.close()


def write_hapmap(path, calls, symbols=("AA", "GA", "GG"), missing="NN"):
    header = "rs# alleles chrom pos strand assembly# center protLSID assayLSID panelLSID QCcode"
    rows = [[*header.split(), *calls.index]]
    for i, (name, cells) in enumerate(_iterate_marker_rows(calls, symbols, missing)):
        rows.append([name, "A/G", "1", str(i + 1), "+", *["NA"] * 6, *cells])
    path.write_text("".join("\t".join(row) + "\n" for row in rows))


def write_plink(path, calls, families=None):
    codes = np.nan_to_num(calls.to_numpy().T, nan=3).astype(int)
    bits = np.pad(np.array([3, 2, 0, 1])[codes], ((0, 0), (0, -len(calls) % 4)))
    packed = (bits.reshape(len(bits), -1, 4) << [0, 2, 4, 6]).sum(axis=2).astype(np.uint8)
    path.write_bytes(b"\x6c\x1b\x01" + packed.tobytes())
    samples = zip(families or ["F"] * len(calls), calls.index, strict=True)
    path.with_suffix(".fam").write_text("".join(f"{f} {i} 0 0 0 -9\n" for f, i in samples))
    path.with_suffix(".bim").write_text(
        "".join(f"1\t{m}\t0\t{i + 1}\tG\tA\n" for i, m in enumerate(calls))
    )


def write_traw(path, calls):
    rows = [["CHR", "SNP", "(C)M", "POS", "COUNTED", "ALT", *(f"F_{i}" for i in calls.index)]]
    for i, (name, cells) in enumerate(_iterate_marker_rows(calls, "012", "NA")):
        rows.append(["1", name, "0", str(i + 1), "G", "A", *cells])
    path.write_text("".join("\t".join(row) + "\n" for row in rows))


def write_dartag(path, calls):
    """Write an allele dose report, which counts the reference allele and numbers its samples."""
    sample_numbers = [str(7001 + i) for i in range(len(calls))]
    rows = [
        ["*"] * 5 + ["plate1"] * len(calls),
        ["*"] * 5 + list(calls.index),
        ["MarkerID", "AvgCountRef", "AvgCountSnp", "Chrom", "ChromPos", *sample_numbers],
    ]
    for i, (name, cells) in enumerate(_iterate_marker_rows(calls, "210", "-")):
        rows.append([name, "31.5", "12", "1", str(i + 1), *cells])
    path.write_text("".join(",".join(row) + "\n" for row in rows))


def write_dart(path, calls, two_rows=True):
    rows = [
        ["*"] * 4 + ["plate1"] * len(calls),
        ["AlleleID", "SNP", "CallRate", "RepAvg", *calls.index],
    ]
    alleles = [("", "110"), ("5:A>G", "011")] if two_rows else [("5:A>G", "021")]
    for marker in calls:
        for snp, symbols in alleles:
            ((_, cells),) = _iterate_marker_rows(calls[[marker]], symbols, "-")
            rows.append([marker if snp else f"{marker}-ref", snp, "0.9", "1", *cells])
    path.write_text("".join(",".join(row) + "\n" for row in rows))


def format_letter_calls(calls, genotypes=("A:A", "A:G", "G:G"), missing="Uncallable"):
    return calls.map(lambda dosage: missing if np.isnan(dosage) else genotypes[int(dosage)])


def compress_bgzf_block(data):
    """Return one BGZF block. That of no data is the end-of-file block."""
    deflated = zlib.compress(data, wbits=-15)
    header = struct.pack("<4BI2BH2sHH", 31, 139, 8, 4, 0, 0, 255, 6, b"BC", 2, len(deflated) + 25)
    return header + deflated + struct.pack("<II", zlib.crc32(data), len(data))


def format_ods_content(table):
    def format_cell(value):
        if isinstance(value, str):
            text = f"<text:p>{escape(value)}</text:p>"
            return f'<table:table-cell office:value-type="string">{text}</table:table-cell>'
        if np.isnan(value):
            return "<table:table-cell/>"
        return f'<table:table-cell office:value-type="float" office:value="{value}"/>'

    namespaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    rows = "\n".join(
        f"<table:table-row>{''.join(map(format_cell, row))}</table:table-row>"
        for row in [table.columns, *table.itertuples(index=False)]
    )
    return (
        f"<office:document-content {namespaces}><office:body><office:spreadsheet>"
        f'<table:table table:name="data">{rows}</table:table>'
        "</office:spreadsheet></office:body></office:document-content>"
    )


def write_ods(path, content):
    """`content` is from `format_ods_content`."""
    with ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr("content.xml", content)


def write_xlsb(path, table):
    """Write the records of [MS-XLSB] that one sheet of strings and numbers requires."""

    def pack_record(record_type, data=b""):
        prefix = [record_type] if record_type < 128 else [record_type & 127 | 128, record_type >> 7]
        return bytes([*prefix, len(data)]) + data

    def pack_string(text):
        return struct.pack("<I", len(text)) + text.encode("utf-16-le")

    def format_relationship(kind, target):
        schemas = "http://schemas.openxmlformats.org"
        return (
            f'<Relationships xmlns="{schemas}/package/2006/relationships"><Relationship Id="rId1" '
            f'Type="{schemas}/officeDocument/2006/relationships/{kind}" Target="{target}"/>'
            "</Relationships>"
        )

    dimensions = struct.pack("<4I", 0, len(table), 0, table.shape[1] - 1)
    sheet = pack_record(129) + pack_record(148, dimensions) + pack_record(145)
    for row, cells in enumerate([table.columns, *table.itertuples(index=False)]):
        sheet += pack_record(0, struct.pack("<I", row) + bytes(13))
        for column, value in enumerate(cells):
            cell = struct.pack("<II", column, 0)
            if isinstance(value, str):
                sheet += pack_record(6, cell + pack_string(value))
            elif not np.isnan(value):
                sheet += pack_record(5, cell + struct.pack("<d", value))
    entry = pack_record(156, struct.pack("<II", 0, 1) + pack_string("rId1") + pack_string("data"))
    workbook = pack_record(131) + pack_record(143) + entry + pack_record(144)
    with ZipFile(path, "w") as archive:
        archive.writestr("_rels/.rels", format_relationship("officeDocument", "xl/workbook.bin"))
        archive.writestr(
            "xl/workbook.bin", workbook + pack_record(157, bytes(26)) + pack_record(132)
        )
        archive.writestr(
            "xl/_rels/workbook.bin.rels", format_relationship("worksheet", "worksheets/sheet1.bin")
        )
        archive.writestr("xl/worksheets/sheet1.bin", sheet + pack_record(146) + pack_record(130))


def serialize_arrow_frame(encoding="UTF-8"):
    """Return an uncompressed .rds of a data frame whose columns are ALTREP vectors of arrow.

    Its strings are unmarked UTF-8 in a session with `encoding`, and its times have no zone.
    """

    def pack_integers(*values):
        return struct.pack(f">{len(values)}i", *values)

    def pack_string(text):
        return pack_integers(9, len(text.encode())) + text.encode()

    def pack_strings(*texts):
        return pack_integers(16, len(texts)) + b"".join(map(pack_string, texts))

    def pack_doubles(values):
        return pack_integers(14, len(values)) + struct.pack(f">{len(values)}d", *values)

    def pack_attributes(attributes):
        pairs = (pack_integers(0x402, 1) + pack_string(k) + v for k, v in attributes.items())
        return b"".join(pairs) + pack_integers(254)

    def pack_altrep(kind, state, attributes=None):
        symbols = (pack_integers(2, 1) + pack_string(s) for s in (f"arrow::{kind}", "arrow"))
        class_info = b"".join(symbols) + pack_integers(2, 13, 1, state[3], 254)
        return pack_integers(238) + class_info + state + pack_attributes(attributes or {})

    time_attributes = {"class": pack_strings("POSIXct", "POSIXt"), "tzone": pack_strings("")}
    columns = [
        pack_altrep("array_string_vector", pack_strings(*(f"L{i + 1}" for i in range(12)))),
        pack_strings(*["Obregón"] * 12),
        pack_altrep("array_dbl_vector", pack_doubles([i + 0.5 for i in range(12)])),
        # 2024-04-30 22:00 UTC
        pack_altrep("array_dbl_vector", pack_doubles([1714514400] * 12), time_attributes),
    ]
    attributes = {
        "names": pack_strings("line", "environment", "yield", "sown"),
        "class": pack_strings("data.frame"),
        "row.names": pack_integers(13, 2, -(2**31), -12),
    }
    header = b"X\n" + pack_integers(3, 0x40503, 0x30500, len(encoding)) + encoding.encode()
    return header + pack_integers(0x313, 4) + b"".join(columns) + pack_attributes(attributes)


def convert_for_r(table):
    """Return `table` with dtypes that rdata can write."""
    string_dtypes = dict.fromkeys(table.select_dtypes(exclude="number"), "string")
    return table.astype(string_dtypes).set_axis(table.columns.astype(object), axis=1)


FORMATS = {
    "calls.vcf": write_vcf,
    "calls.vcf.gz": write_vcf,
    "calls.bcf": write_bcf,
    "calls.hmp.txt": write_hapmap,
    "one_letter.hmp.txt": lambda path, calls: write_hapmap(path, calls, "ARG", "N"),
    "calls.bed": write_plink,
    "calls.traw": write_traw,
    "doses.csv": write_dartag,
    "two_rows.csv": write_dart,
    "one_row.csv": lambda path, calls: write_dart(path, calls, two_rows=False),
    "floats.csv": lambda path, calls: calls.to_csv(path),
    "whole.tsv": lambda path, calls: calls.astype("Int8").to_csv(path, sep="\t", na_rep="NA"),
    "centred.csv.gz": lambda path, calls: (calls - 1).astype("Int8").to_csv(path, quoting=2),
    "transposed.csv": lambda path, calls: calls.T.to_csv(path, sep=";", decimal=","),
    "calls.xlsx": lambda path, calls: calls.to_excel(path),
    "calls.ods": lambda path, calls: write_ods(path, format_ods_content(calls.reset_index())),
    "calls.xlsb": lambda path, calls: write_xlsb(path, calls.reset_index()),
    "calls.rds": lambda path, calls: rdata.write_rds(path, convert_for_r(calls.reset_index())),
}
