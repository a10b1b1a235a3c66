"""YOLO's text files, one for each image, and the data.yaml that names their classes."""

import yaml

from coldframe.inference.writers.base import Found, Writer, register_writer
from coldframe.inference.writers.outlines import outline


class YoloWriter(Writer):
    def start(self) -> None:
        self._numbers = {id: number for number, id in enumerate(self.model.classes)}
        names = dict(enumerate(self.model.classes.values()))
        settings = {"train": "images", "val": "images", "nc": len(names), "names": names}
        self.write("data.yaml", yaml.safe_dump(settings, sort_keys=False, allow_unicode=True))

    def add(self, found: Found) -> None:
        lines = []
        for entry in found.objects:
            x, y, width, height = found.shares(entry)
            numbers = [x + width / 2, y + height / 2, width, height]
            if "segmentation" in entry:
                numbers = (outline(entry) / [found.width, found.height]).ravel().tolist()
            shape = " ".join(f"{number:.6f}" for number in numbers)
            lines.append(f"{self._numbers[entry['category_id']]} {shape}\n")
        self.write(self.beside(found.file_name, "labels", ".txt"), "".join(lines))


register_writer("yolo", YoloWriter)
