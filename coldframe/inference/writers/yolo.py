"""YOLO's text files, one for each image, and the data.yaml that names their classes."""

import yaml

from coldframe.inference.writers.base import Found, Writer, register_writer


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
            box = " ".join(f"{n:.6f}" for n in (x + width / 2, y + height / 2, width, height))
            lines.append(f"{self._numbers[entry['category_id']]} {box}\n")
        self.write(self.beside(found.file_name, "labels", ".txt"), "".join(lines))


register_writer("yolo", YoloWriter)
