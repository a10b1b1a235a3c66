"""MkDocs hooks that bring the pages at the checkout's root into the site, beside those of docs/."""

from pathlib import Path
from typing import Any

from mkdocs.structure.files import File

ROOT = Path(__file__).parents[1]
PAGES = ("README.md", "CONTRIBUTING.md", "CHANGELOG.md")


def on_files(files: Any, config: Any) -> None:
    for name in PAGES:
        files.append(File.generated(config, name, content=(ROOT / name).read_text()))


def on_page_markdown(markdown: str, **_: Any) -> str:
    """Links are written for the repository, where the two kinds of page are a folder apart."""
    return markdown.replace("](docs/", "](").replace("](../", "](")
