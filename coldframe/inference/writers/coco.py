"""A COCO dataset. It has no scores, which would mark it as results."""

import json
from typing import Any

from coldframe.inference.writers.base import Found, JsonList, Writer, register_writer
from coldframe.inference.writers.outlines import outlines
from coldframe.records.masks import area_of

SEEN = 0.2
"""The score from which a keypoint is written as visible."""


class CocoWriter(Writer):
    takes = "boxes", "keypoints"

    def start(self) -> None:
        self._images, self._objects = JsonList(self.open()), JsonList(self.open())

    def add(self, found: Found) -> None:
        id, size = self._images.count + 1, {"width": found.width, "height": found.height}
        self._images.add({"id": id, "file_name": found.file_name, **size})
        for entry in found.objects:
            kept = {k: v for k, v in entry.items() if k in ("category_id", "bbox", "track_id")}
            kept |= {"area": round(entry["bbox"][2] * entry["bbox"][3], 2), "iscrowd": 0}
            if "segmentation" in entry:
                kept["segmentation"] = [part.round(2).ravel().tolist() for part in outlines(entry)]
                kept["area"] = area_of(entry["segmentation"]) or kept["area"]
            if "keypoints" in entry:
                triples = zip(*[iter(entry["keypoints"])] * 3, strict=True)
                points = [[x, y, 2] if score >= SEEN else [0, 0, 0] for x, y, score in triples]
                kept["keypoints"] = [value for point in points for value in point]
                kept["num_keypoints"] = sum(point[2] > 0 for point in points)
            self._objects.add({"id": self._objects.count + 1, "image_id": id, **kept})

    def finish(self) -> None:
        stream = self.open("annotations.json")
        info = {"description": f"Labelled by the model {self.model.name}"}
        stream.write(
            json.dumps({"info": info, "licenses": [], "categories": self._categories()})[:-1]
        )
        for name, items in {"images": self._images, "annotations": self._objects}.items():
            stream.write(f',\n"{name}": [')
            items.copy_to(stream)
            stream.write("\n]")
        stream.write("}\n")

    def _categories(self) -> list[dict[str, Any]]:
        categories: list[dict[str, Any]] = [
            {"id": i, "name": n} for i, n in self.model.classes.items()
        ]
        if not (skeleton := self.model.skeleton):
            return categories
        names = skeleton["names"]
        edges = [
            [1 + (names.index(part) if part in names else int(part)) for part in edge]
            for edge in skeleton["edges"]
        ]
        return [category | {"keypoints": names, "skeleton": edges} for category in categories]


register_writer("coco", CocoWriter)
