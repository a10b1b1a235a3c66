"""CVAT's XML for images, version 1.1."""

import itertools

from coldframe.inference.writers.base import Found, Writer, corners, register_writer
from coldframe.inference.writers.outlines import outline
from coldframe.inference.writers.voc import element, xml_text


class CvatWriter(Writer):
    def start(self) -> None:
        self._stream, self._ids = self.open("annotations.xml"), itertools.count()
        meta = element("meta", {"task": {"mode": "annotation", "labels": {}}})
        for name in self.model.classes.values():
            meta[0][1].append(element("label", {"name": name, "type": "any", "attributes": {}}))
        self._stream.write('<?xml version="1.0" encoding="utf-8"?>\n<annotations>\n')
        self._stream.write(xml_text(element("version", "1.1")) + xml_text(meta))

    def add(self, found: Found) -> None:
        size = {"width": found.width, "height": found.height}
        image = element("image", id=next(self._ids), name=found.file_name, **size)
        for entry in found.objects:
            fixed = {"label": entry["category_name"], "source": "auto", "occluded": 0}
            if "segmentation" in entry:
                points = ";".join(f"{x:.2f},{y:.2f}" for x, y in outline(entry))
                image.append(element("polygon", **fixed, points=points))
            else:
                box = dict(zip(("xtl", "ytl", "xbr", "ybr"), corners(entry), strict=True))
                image.append(element("box", **fixed, **box))
        self._stream.write(xml_text(image))

    def finish(self) -> None:
        self._stream.write("</annotations>\n")


register_writer("cvat", CvatWriter)
