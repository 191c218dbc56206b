"""Sections as files: one HTML page that needs no other, with PDF, CSV and LaTeX beside it."""

import base64
import io
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import jinja2
from PIL import Image

from tfblm.io.tables import write_table
from tfblm.report import latex, plots
from tfblm.report.sections import Section, shown

PAGE = "index.html"


def write_page(folder: Path, title: str, sections: Iterable[Section]) -> None:
    """Fill an empty folder. `sections` may be lazy: each is drawn in the plots' style."""
    parts: list[dict[str, Any]] = []
    for kind in ("figures", "tables"):
        (folder / kind).mkdir()
    with plots.style():
        for number, section in enumerate(sections, 1):
            name = f"{number:02}-" + "-".join(re.findall("[a-z0-9]+", section.title.lower()))[:80]
            files: list[str] = []
            part = {"name": name, "section": section, "files": files}
            if section.figure:
                png = plots.render(section.figure, "png")
                # The picture has more pixels than it takes up, to stay sharp on a fine screen.
                width = Image.open(io.BytesIO(png)).width * 2 // 3
                part |= {"image": base64.b64encode(png).decode(), "width": width}
                files.append(f"figures/{name}.pdf")
                (folder / files[-1]).write_bytes(plots.render(section.figure, "pdf"))
            if table := section.table:
                files += [f"tables/{name}.csv", f"tables/{name}.tex"]
                write_table(folder / files[-2], table.header, table.rows)
                (folder / files[-1]).write_text(latex.tabular(table), encoding="utf-8")
            parts.append(part)
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("tfblm.report", "."), autoescape=True, trim_blocks=True
    )
    templates.filters["shown"] = shown
    page = templates.get_template("page.html").render(title=title, parts=parts)
    (folder / PAGE).write_text(page, encoding="utf-8")
