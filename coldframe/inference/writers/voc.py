"""Pascal VOC: an XML file for each image, in whole pixels."""

import os
from collections.abc import Mapping
from typing import Any
from xml.etree import ElementTree

from coldframe.inference.writers.base import Found, Writer, corners, one_line, register_writer


class VocWriter(Writer):
    def start(self) -> None:
        self.write("classes.txt", "".join(f"{one_line(n)}\n" for n in self.model.classes.values()))
        self._listed = self.open("ImageSets/Main/default.txt")

    def add(self, found: Found) -> None:
        name = self.beside(found.file_name, "Annotations", ".xml")
        size = {"width": found.width, "height": found.height, "depth": 3}
        root = element("annotation", {"filename": found.file_name, "size": size})
        for entry in found.objects:
            left, top, right, bottom = map(round, corners(entry))
            box = {
                "xmin": left,
                "ymin": top,
                "xmax": max(right, left + 1),
                "ymax": max(bottom, top + 1),
            }
            flags = {"pose": "Unspecified", "truncated": 0, "difficult": 0}
            root.append(element("object", {"name": entry["category_name"], **flags, "bndbox": box}))
        self.write(name, xml_text(root))
        self._listed.write(os.path.splitext(name.partition("/")[2])[0] + "\n")


def element(tag: str, content: Any = None, /, **attributes: Any) -> ElementTree.Element:
    """`content` is its text, or a mapping of its children's."""
    made = ElementTree.Element(tag, {key: one_line(str(v)) for key, v in attributes.items()})
    if isinstance(content, Mapping):
        made.extend(element(*child) for child in content.items())
    elif content is not None:
        made.text = one_line(str(content))
    return made


def xml_text(root: ElementTree.Element) -> str:
    ElementTree.indent(root)
    return ElementTree.tostring(root, "unicode") + "\n"


register_writer("voc", VocWriter)
