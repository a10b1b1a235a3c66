"""Label Studio's tasks with pre-annotations, and the labelling configuration that they fit."""

import statistics
from typing import Any
from urllib.parse import quote

from coldframe.inference.writers.base import Found, JsonList, Writer, register_writer
from coldframe.inference.writers.outlines import outline
from coldframe.inference.writers.voc import element, xml_text

LOCAL_FILES = "/data/local-files/?d="


class LabelStudioWriter(Writer):
    def start(self) -> None:
        control = "PolygonLabels" if "masks" in self.model.contract else "RectangleLabels"
        self._type = control.lower()
        view, labels = element("View"), element(control, name="label", toName="image")
        labels.extend(element("Label", value=name) for name in self.model.classes.values())
        view.extend([element("Image", name="image", value="$image"), labels])
        self.write("config.xml", xml_text(view))
        self._tasks = JsonList(self.open("tasks.json"))
        self._tasks.stream.write("[")

    def add(self, found: Found) -> None:
        fixed = {"type": self._type, "from_name": "label", "to_name": "image"}
        size = {"original_width": found.width, "original_height": found.height, "image_rotation": 0}
        results = []
        for number, entry in enumerate(found.objects):
            x, y, width, height = (round(100 * share, 4) for share in found.shares(entry))
            value: dict[str, Any] = {
                "x": x,
                "y": y,
                "width": width,
                "height": height,
                "rotation": 0,
            }
            if "segmentation" in entry:
                points = 100 * outline(entry) / [found.width, found.height]
                value = {"points": points.round(4).tolist(), "closed": True}
            own = {"value": {**value, self._type: [entry["category_name"]]}}
            results.append({"id": f"box{number}", "score": entry["score"], **fixed, **size, **own})
        score = statistics.mean([entry["score"] for entry in found.objects] or [0.0])
        prediction = {"model_version": f"coldframe {self.model.name}", "score": round(score, 6)}
        data = {"image": LOCAL_FILES + quote(found.file_name, errors="surrogateescape")}
        self._tasks.add({"data": data, "predictions": [prediction | {"result": results}]})

    def finish(self) -> None:
        self._tasks.stream.write("\n]\n")


register_writer("label_studio", LabelStudioWriter)
