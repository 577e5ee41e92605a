"""The contents of an expression table, whichever way it lies."""

import re
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from phenoweave.errors import InputError, listing
from phenoweave.io.contents import Contents, Part, Slot
from phenoweave.io.features import STABLE_ID, share_matching
from phenoweave.io.matrices import InMemory
from phenoweave.io.regroup import csr_of
from phenoweave.io.tables import Row, header_and_rows, plain_header

# Numeric columns that featureCounts and its like put before the samples.
_ANNOTATIONS = re.compile(r"chr|chrom|start|end|(gene_|effective_)?length|entrez.*|gene_?id")
_NUMBER = re.compile(r"[-+]?(\d[\d.,]*|[.,]\d+)(e[-+]?\d+)?|-?inf|nan?|", re.IGNORECASE)
_FEATURE_NAME = re.compile(
    rf"{STABLE_ID.pattern}|(chr)?\w+[:_-]\d{{3,}}[_-]\d{{3,}}$|(gene|peak|feature)[._-]?\d+$"
    r"|(CD|IL|RPL|RPS|ZNF|ZFP|SLC|LINC|TMEM|FAM|KRT|COL|CCL|CXCL|S100A|MS4A|NKG|ATP)\d+[A-Z\d]*$"
    r"|(MT|HLA)[.-]|(ACTB|GAPDH|B2M|MALAT1|LYZ|GNLY)$",
    re.IGNORECASE,
)
_CELL_NAME = re.compile(r".*[ACGT]{12}|(cell|sample|GSM|SRR|ERR)[._ -]?\d", re.IGNORECASE)


def table_contents(path: Path, features_in: str) -> Contents:
    """Read a table of numbers. Columns of text name and describe its rows."""
    header, rows = header_and_rows(path)
    preview = list(islice(rows, 50))
    while header and not header[-1] and not any(any(row[len(header) - 1 :]) for row in preview):
        header = header[:-1]
    text = _text_columns(header, preview)
    numeric = np.delete(np.arange(len(header)), text)
    if not text or not len(numeric) or not all(header[at] for at in numeric):
        raise InputError(
            f"{path} is not an expression table: it needs names in its header and its first "
            f"column, and numbers in the rest. It begins with {listing(header, limit=4)}."
        )
    notes, vectors = [], []
    for row in chain(preview, rows):
        if len(row) < len(header) or any(row[len(header) :]):
            raise InputError(
                f"{path} has {len(header):,} columns, but the row of {row[text[0]]!r} has "
                f"{len(row):,}. Mend that row."
            )
        notes.append([row[at] for at in text])
        cells = row[: len(header)]
        for at in sorted(text, reverse=True):
            del cells[at]
        values = _numbers(cells, f"The row of {row[text[0]]!r} in {path}")
        vectors.append((values[values != 0], np.flatnonzero(values).astype(np.int32)))

    data, indices = map(np.concatenate, zip(*vectors, strict=True))
    indptr = np.cumsum([0] + [len(values) for values, _ in vectors])
    data = data.astype(np.float32) if np.array_equal(data, np.floor(data)) else data
    matrix: sparse.spmatrix = csr_of(data, indices, indptr, len(numeric))
    names = [plain_header(header[at]) or f"column_{at + 1}" for at in text]
    down = pd.DataFrame(notes, columns=names, dtype=object).replace("", None)
    down = down.iloc[:, 1:].set_axis(pd.Index([note[0] for note in notes], dtype=object))
    across = pd.DataFrame(index=pd.Index([header[at] for at in numeric], dtype=object))
    if features_in == "auto":
        features_in = _orientation(path, down.index, across.index, names[0])
    obs, var, matrix = (across, down, matrix.T) if features_in == "rows" else (down, across, matrix)
    note = f"{path.name} was read with its {len(var):,} features in {features_in}."
    return Contents([Part(obs, [Slot("the table", InMemory(matrix), var)])], notes=(note,))


def _text_columns(header: Row, preview: list[Row]) -> list[int]:
    """Columns that hold no measurements. The first always names the rows."""

    def cells(at: int) -> list[str]:
        return [row[at] for row in preview if at < len(row)]

    def is_text(at: int) -> bool:
        words = sum(not _NUMBER.fullmatch(cell) for cell in cells(at))
        return words > len(preview) / 2 or bool(_ANNOTATIONS.fullmatch(plain_header(header[at])))

    used = [at for at in range(len(header)) if header[at] or any(cells(at))]
    if not preview or not used:
        return []
    text = [at for at in used[1:] if is_text(at)]
    # Row numbers, as pandas and R write them before the real names, name nothing.
    numbered = all(cell.isdigit() for cell in cells(used[0])) and used[1:2] == text[:1]
    first = [] if numbered and text else [used[0]]
    return first + text + sorted(set(range(len(header))) - set(used[1:]) - set(first))


def _numbers(cells: Row, where: str) -> np.ndarray:
    try:
        return np.array(cells, dtype=np.float64)
    except ValueError:
        pass
    for cell in cells:
        if not _NUMBER.fullmatch(cell) or len(re.findall("[.,]", cell)) > 1:
            raise InputError(f"{where} holds {cell!r}, which is not a plain number. Mend it.")
    commas = [cell for cell in cells if "," in cell]
    if commas and all(re.fullmatch(r"[1-9]\d{0,2},\d{3}", cell) for cell in commas):
        raise InputError(
            f"{where} holds {commas[0]!r}, whose comma could mark thousands or decimals. Save the "
            "table with decimal points, and without thousands separators."
        )
    missing = ("", "na")
    return np.array([np.nan if c.lower() in missing else float(c.replace(",", ".")) for c in cells])


def _orientation(path: Path, down: pd.Index, across: pd.Index, corner: str) -> str:
    def likeness(names: pd.Index) -> float:
        return share_matching(names, _FEATURE_NAME) - share_matching(names, _CELL_NAME)

    evidence = likeness(down) - likeness(across)
    evidence += 0.2 * bool(re.search("gene|symbol|feature|peak|protein|ensembl", corner))
    evidence -= 0.2 * bool(re.search("barcode|cell|sample", corner))
    if abs(evidence) < 0.01:
        raise InputError(
            f"The names in {path} do not show which way it lies: its rows are "
            f"{listing(down, limit=3)} and its columns {listing(across, limit=3)}. Set "
            "inputs.features_in= to rows or columns."
        )
    return "rows" if evidence > 0 else "columns"
