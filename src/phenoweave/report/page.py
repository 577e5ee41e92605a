"""The report: one HTML file that opens offline and shows all text as text."""

import base64
from collections.abc import Sequence

import jinja2
import pandas as pd

from phenoweave.report.blocks import Table
from phenoweave.report.first_screen import Overview
from phenoweave.report.rendering import Image, Rendered
from phenoweave.report.style import STATUS_COLOURS

MAX_ROWS = 400
MAX_COLUMNS = 40


def write_page(overview: Overview, sections: Sequence[Rendered]) -> str:
    """The page's HTML: the overview on the first screen, then the sections."""
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("phenoweave.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.tests |= {
        "image": lambda x: isinstance(x, Image),
        "table": lambda x: isinstance(x, Table),
    }
    pages.filters |= {"inline": _inline, "cell": _cell, "corner": _corner}
    return pages.get_template("report.html").render(
        overview=overview,
        sections=sections,
        status_colours=STATUS_COLOURS,
    )


def _inline(image: Image) -> str:
    return "data:image/png;base64," + base64.b64encode(image.files["png"].data).decode()


def _corner(table: pd.DataFrame) -> pd.DataFrame:
    return table.iloc[:MAX_ROWS, :MAX_COLUMNS]


def _cell(value: object) -> str:
    match value:
        case bool():
            return "yes" if value else "no"
        case _ if value is None or pd.isna(value) is True:
            return ""
        case int():
            return f"{value:,}"
        case float() if (value.is_integer() and abs(value) > 1) or abs(value) >= 1000:
            return f"{value:,.0f}"
        case float():
            return f"{value:.1e}" if 0 < abs(value) < 0.001 else f"{value:.3f}"
    return str(value)
