"""Recognised column headings. Case and punctuation are ignored.

They are hints: `gxeflow.data.phenotypes.assignment` weighs them against a column's contents.
"""

import re
import unicodedata
from collections.abc import Collection
from functools import cache

# In order of preference.
LINE = (
    *("line", "lines", "line_name", "line_id", "gid", "genotype", "geno", "geno_id", "gen"),
    *("taxa", "strain"),
    *("variety", "cultivar", "hybrid", "accession", "germplasm", "germplasm_name", "clone"),
    *("accession_name", "name", "iid", "sample", "sample_id", "entry", "id"),
)
# These can also be headings of entry or plot numbers, trial names and families.
AMBIGUOUS_LINE = (
    "name",
    "sample",
    "sample_id",
    "entry",
    "id",
    "pedigree",
    "cross",
    "designation",
    "sorte",
    "linie",
    "variedad",
    "linea",
    "genotipo",
    "variete",
    "lignee",
    "品种",
)
UNAMBIGUOUS_LINE = tuple(name for name in LINE if name not in AMBIGUOUS_LINE)
ENVIRONMENT = ("environment", "environments", "env", "environ", "env_id", "site_year")
STUDY = ("study_name", "study", "study_db_id")  # in BrAPI, one location in one season
ENVIRONMENT_FACTOR = ("trial", "site", "location", "loc", "year", "season", "treatment")
DESIGN = (
    *("rep", "replicate", "replication", "block", "plot", "row", "col", "column", "range"),
    *("family", "population", "pedigree", "check", "note", "notes", "comment", "comments"),
    *("remark", "remarks", "reps", "n_reps", "plots", "n_plots"),
)
# Plot coordinates, each in order of preference. A range or a pass may be a row or a column.
FIELD = (
    *("field", "field_name", "field_id", "trial", "trial_name", "trial_id", "experiment", "expt"),
    *("nursery", "study_name", "study", "campo", "feld", "champ", "ensayo", "ensaio", "essai"),
)
REPLICATE = (
    *("rep", "replicate", "replication", "rep_number", "rep_no", "repetition", "repeticion"),
    *("repeticao", "wdh", "wiederholung", "重复"),
)
SUB_BLOCK = ("iblock", "iblk", "sub_block", "incomplete_block", "subbloque")
BLOCK = ("block", "blk", "block_number", "block_no", "bloc", "bloque", "bloco", "区组")
ROW = (
    *("row", "rows", "row_number", "row_no", "field_row", "plot_row", "position_coordinate_y"),
    *("fila", "hilera", "reihe"),
)
COLUMN = (
    *("column", "col", "columns", "col_number", "column_number", "col_no", "field_column"),
    *(
        "field_col",
        "plot_column",
        "plot_col",
        "position_coordinate_x",
        "columna",
        "coluna",
        "spalte",
        "colonne",
    ),
)
RANGE = ("range", "range_number", "field_range", "pass", "tier", "bed")
OCCASION = ("date", "flight", "flight_date", "day", "dap", "das", "time_point", "growth_stage")
FAMILY = ("family", "population", "cross", "pedigree")
GROUP = ("family", "population", "trial", "study_name")
PARTITION = ("partition", "fold")

# A table with a row per observation of any trait.
VARIABLE = (
    *("observation_variable_name", "trait", "trait_name", "variable", "variable_name"),
    "observation_variable_db_id",
)
VALUE = ("value", "observation_value", "trait_value", "phenotype_value")
# Metadata columns of BrAPI, Breedbase, T3 and Field Book, apart from their `...DbId` columns.
METADATA = (
    *("study_year", "plot_width", "plot_length", "field_size", "planting_date", "harvest_date"),
    *("block_number", "plot_number", "row_number", "col_number", "rep_number", "range_number"),
    *("plant_number", "entry_number", "entry_type", "is_a_control", "plot_id", "plot_name"),
    *("unique_id", "observation_unit_name", "germplasm_synonyms"),
    *("position_coordinate_x", "position_coordinate_y", "tier", "timestamp", "person"),
    *("observation_time_stamp", "collector", "device_name", "geo_coordinates", "seedlot_name"),
)
SUMMARY = (
    *("mean", "average", "avg", "overall", "overall_mean", "median", "sum", "total", "rank"),
    *("ranking", "sd", "cv", "min", "max", "n", "count", "blup", "blue", "gebv"),
)

# Keywords that identify the role of a heading of several words.
TIME_WORDS = {
    *("year", "yr", "season", "cycle", "trial", "study", "experiment", "expt", "nursery"),
    *("site", "location", "loc", "env", "environment", "treatment"),
    *("ano", "annee", "jahr", "ciclo", "safra", "campagne", "saison", "年份", "年度"),
    *("ort", "standort", "localidad", "localidade", "lieu", "county", "station", "地点"),
}
# A factor's heading has only these words, besides `FACTOR_QUALIFIERS`.
YEAR_WORDS = {
    "year",
    "years",
    "yr",
    "ano",
    "anio",
    "anno",
    "annee",
    "jahr",
    "erntejahr",
    "年份",
    "年度",
}
FACTOR_WORDS = {
    "location": {
        *("location", "locations", "loc", "site", "sites", "station", "locality", "place", "farm"),
        *("ort", "standort", "localidad", "localidade", "sitio", "lieu", "localita", "地点"),
    },
    "year": {*YEAR_WORDS, "season", "cycle", "ciclo", "safra", "campagne", "campana", "saison"},
    "treatment": {
        *("treatment", "trt", "treat", "management", "regime", "irrigation"),
        *("tratamiento", "tratamento", "traitement", "behandlung", "处理"),
    },
}
KEY_WORDS = {"id", "db", "dbid", "code", "no", "number", "abbreviation"}
FACTOR_QUALIFIERS = {
    *KEY_WORDS,
    *(
        "name",
        "study",
        "trial",
        "test",
        "harvest",
        "crop",
        "growing",
        "field",
        "water",
        "nitrogen",
        "n",
    ),
}
TRIAL_WORDS = {
    *("trial", "study", "experiment", "expt", "nursery", "field", "test", "set", "group", "stage"),
    *("env", "environment", "ensayo", "ensaio", "essai", "versuch"),
}
# A number next to one of these words is a counter, a dose or an age, and no year.
COUNTER_WORDS = {
    *("e", "env", "environ", "environment", "site", "loc", "location", "trial", "exp", "expt"),
    *("experiment", "study", "field", "farm", "station", "block", "rep", "plot", "set", "test"),
    *("ort", "standort", "sitio", "localidad", "local", "ambiente", "amb", "umwelt", "no", "nr"),
    *("n", "p", "k", "t", "v", "x", "trt", "treatment", "temp", "dose", "rate", "density", "zone"),
    *("day", "days", "week", "wk", "das", "dap", "dat", "bbch", "gs", "stage", "date", "sowing"),
    *("kg", "cm", "mm", "%"),
}
CHECK_FLAG = ("check", "checks", "is_check", "control", "is_control", "is_a_control", "testigo")
ENTRY_TYPE = (
    *("entry_type", "type", "line_type", "genotype_type", "germplasm_type", "role", "status"),
    *("entry_role", "entry_class", "tipo", "typ"),
)
CHECK_WORDS = {"check", "checks", "chk", "control", "standard", "testigo", "temoin", "testemunha"}
TRUE_WORDS = {"yes", "y", "true", "t", "x", "1", "si", "sim", "oui", "ja"}
NOTE_WORDS = {
    "note",
    "notes",
    "comment",
    "comments",
    "remark",
    "remarks",
    "check",
    "checks",
    "control",
}
PLOT_WORDS = {
    *NOTE_WORDS,
    *("rep", "replicate", "replication", "block", "plot", "row", "col", "column", "range", "pass"),
    *("iblock", "subblock", "blk", "bloc", "bloque", "bloco", "repeticion", "repeticao"),
    *("repetition", "wdh", "wiederholung", "重复", "区组", "reps", "plots"),
}
PARENT_WORDS = {
    *("parent", "female", "male", "mother", "father", "tester", "dam", "sire"),
    *("madre", "padre", "mutter", "vater", "mere", "pere"),
}
FAMILY_WORDS = {
    *PARENT_WORDS,
    *("family", "population", "pedigree", "fam", "familia", "famille", "familie", "pop"),
    *("cross", "cruza", "kreuzung", "entry"),
}
# A table of aliases.
ALIAS_WORDS = {
    *("alias", "aliases", "synonym", "synonyms", "other", "old", "typed", "spelling", "wrong"),
    *("variant", "alternative", "misspelling", "from"),
}
CANONICAL_NAME_WORDS = {
    "proper",
    "correct",
    "new",
    "standard",
    "official",
    "preferred",
    "canonical",
    "to",
}
TRAIT_WORDS = {
    word: words[0]
    for words in (
        ("yield", "yld", "gy", "ertrag", "rendimiento", "rendement", "rendimento", "产量"),
        ("height", "ht", "hohe", "altura", "hauteur", "株高"),
        ("diameter", "dia", "dbh"),
        ("protein", "proteina", "proteine"),
        ("moisture", "humedad", "umidade", "feuchte"),
        ("weight", "tkw", "tgw", "gewicht", "peso", "poids"),
        *((word,) for word in ("oil", "starch", "lodging", "heading", "flowering", "maturity")),
        *((word,) for word in ("anthesis", "silking", "biomass", "length", "width", "severity")),
    )
    for word in words
}

MARKER = ("marker", "marker_name", "marker_id", "snp", "snp_id", "rs", "rsid", "locus")
CHROMOSOME = ("chromosome", "chrom", "chr", "linkage_group")
POSITION = ("position", "pos", "bp", "cm")
ALLELES = ("alleles", "ref", "alt", "strand")
PEDIGREE = ("fid", "pat", "mat", "sex", "phenotype")


def strip_accents(text: str) -> str:
    """Remove accents from Latin letters only: in other scripts they can distinguish letters."""
    return re.sub("(?<=[A-Za-z])[\u0300-\u036f]+", "", unicodedata.normalize("NFKD", text))


@cache
def split_words(heading: str) -> list[str]:
    """Split `heading` into lower-case words: `studyYear_2` gives study, year and 2."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", strip_accents(heading))
    return re.findall(r"\d+|[^\W\d_]+", spaced.casefold())


def has_word(heading: str, known_words: Collection[str]) -> bool:
    return any(word in known_words for word in split_words(heading))


def is_variable(heading: str) -> bool:
    """Whether `heading` has an ontology term, as in `Grain yield - t/ha|CO_321:0001218`."""
    return ":" in heading.partition("|")[2]
