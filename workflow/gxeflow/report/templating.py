"""Renders a self-contained HTML page. `templating.html` has the macros that pages share."""

import re
from collections.abc import Iterable
from itertools import count
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup, escape

from gxeflow.report.attachments import Attachment, embed_attachments, list_attachments
from gxeflow.report.cells import split_table
from gxeflow.report.scripts import build_import_map, encode_library, read_library

TEMPLATE_DIRECTORY = Path(__file__).parent


def mark_code(text: str) -> Markup:
    """Escape `text`, and set what it has between backticks as code."""
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(text))))


def render_template(
    template_name: str, has_lists: bool, directory: Path, paths: Iterable[str], **context: Any
) -> str:
    """Render with `context`, and embed the first files at `paths` in `directory` that fit."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATE_DIRECTORY),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"split_table": split_table, "mark_code": mark_code}
    styles = read_library("table_styles") + (TEMPLATE_DIRECTORY / "page.css").read_bytes()
    context |= {
        "styles": Markup(styles.decode()),
        "libraries": {name: encode_library(name) for name in ("tables", "charts") if has_lists},
        "import_map": build_import_map(),
    }

    def render_with(attachments: dict[str, Attachment]) -> str:
        return environment.get_template(template_name).render(
            attachments=attachments, next_figure_number=count(1).__next__, **context
        )

    attachments = list_attachments(directory, paths)
    byte_count = len(render_with(attachments).encode())
    return render_with(embed_attachments(directory, attachments, byte_count))
