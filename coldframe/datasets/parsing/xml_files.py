"""XML that users bring, read within limits. Tags lose their case and their namespace."""

import codecs
import re
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, TreeBuilder

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import DefusedXMLParser

from coldframe.datasets.source import Source
from coldframe.errors import DataError
from coldframe.records.documents import MAX_DEPTH, too_deep

MAX_XML_BYTES = 512 * 2**20

_LINE = "line number"  # No attribute in a file can have this name.


def root_tag(source: Source, path: Path) -> str | None:
    """The first tag of a file, found without parsing it."""
    head = re.sub(r"<!--.*?(-->|$)", "", source.head(path, 2**14), flags=re.DOTALL)
    match = re.search(r"<(?:\w+:)?(\w+)", head)
    return match[1].lower() if match else None


def read_xml(source: Source, path: Path) -> Element:
    text = _decoded(source.read_bytes(path, MAX_XML_BYTES), path)
    builder = _Builder(path)
    builder.parser = DefusedXMLParser(target=builder)
    try:
        # A declaration must come first, and blank lines before it are a common slip.
        builder.parser.feed(re.sub(r"\A(\s*+)<\?xml[^>]*>", r"\1", text))
        return builder.parser.close()
    except ParseError as error:
        reason = str(error).partition(":")[0]
        raise DataError(
            f"{path}:{error.position[0]}: is not valid XML ({reason}). "
            "Mend it there, or export it again."
        ) from error
    except DefusedXmlException as error:
        raise DataError(
            f"{path}: declares an XML entity, and the limit is none, since entities can expand "
            "without bound. Remove the DOCTYPE."
        ) from error


def line_of(element: Element) -> str:
    return element.attrib[_LINE]


def _decoded(content: bytes, path: Path) -> str:
    """Expat itself knows no multi-byte encodings, such as GBK and Shift JIS."""
    encoding = "utf-8-sig"
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "utf-16"
    elif declared := re.match(rb"""\s*<\?xml[^>]*encoding\s*=\s*["']([\w.-]+)""", content[:200]):
        # Text that declares UTF-16 in single bytes was saved again as UTF-8.
        encoding = re.sub(r"(?i)^utf-?16$", "utf-8", declared[1].decode())
    try:
        return content.decode(encoding)
    except (LookupError, UnicodeError) as error:
        line = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise DataError(
            f"{path}:{line}: cannot be read as {encoding.removesuffix('-sig')}. Save it as UTF-8, "
            'or name its encoding as in <?xml version="1.0" encoding="GBK"?>.'
        ) from error


class _Builder(TreeBuilder):
    parser: DefusedXMLParser

    def __init__(self, path: Path) -> None:
        super().__init__()
        self._path = path
        self._depth = 0

    def start(self, tag: str, attributes: dict[str, str], /) -> Element:
        line = self.parser.parser.CurrentLineNumber
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise too_deep(f"{self._path}:{line}")
        return super().start(_plain(tag), attributes | {_LINE: str(line)})

    def end(self, tag: str, /) -> Element:
        self._depth -= 1
        return super().end(_plain(tag))


def _plain(tag: str) -> str:
    return tag.rpartition("}")[2].lower()
