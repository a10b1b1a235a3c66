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
            x, y, width, height = entry["bbox"]
            box = x + width / 2, y + height / 2, width, height
            shares = (
                n / side for n, side in zip(box, [found.width, found.height] * 2, strict=True)
            )
            lines.append([str(self._numbers[entry["category_id"]]), *(f"{n:.6f}" for n in shares)])
        name = self.beside(found.file_name, "labels", ".txt")
        self.write(name, "".join(" ".join(line) + "\n" for line in lines))


register_writer("yolo", YoloWriter)
