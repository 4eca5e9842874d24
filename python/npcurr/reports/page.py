"""A report as one HTML file that needs nothing else, with its figures beside it as files."""

import base64
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import jinja2
from matplotlib.figure import Figure

from npcurr import files
from npcurr.reports.tables import Table

_MEDIA_TYPES = {".png": "image/png", ".svg": "image/svg+xml"}


class Picture(NamedTuple):
    caption: str
    image: Figure | Path
    name: str = ""
    """A `Figure` is saved as figures/NAME.svg."""


class Section(NamedTuple):
    title: str
    paragraphs: Sequence[str] = ()
    tables: Sequence[Table] = ()
    pictures: Sequence[Picture] = ()
    links: Mapping[str, str] = {}
    """Relative addresses, by their text."""


def write_page(folder: Path, title: str, sections: Sequence[Section | None]) -> Path:
    """The first section is set apart, as the verdict."""

    def embed(picture: Picture) -> str:
        if isinstance(picture.image, Path):
            path = picture.image
        else:
            path = folder / "figures" / f"{picture.name}.svg"
            with files.write_errors(path):
                path.parent.mkdir(exist_ok=True)
            files.write_figure(path, picture.image)
        content = base64.b64encode(path.read_bytes()).decode()
        return f"data:{_MEDIA_TYPES[path.suffix]};base64,{content}"

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("npcurr.reports", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    page = templates.get_template("page.html").render(
        title=title, sections=list(filter(None, sections)), embed=embed
    )
    files.write_text(folder / "report.html", page)
    return folder / "report.html"
