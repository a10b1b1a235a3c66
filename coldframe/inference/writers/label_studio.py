"""Label Studio's tasks with pre-annotations, and the labelling configuration that they fit."""

import statistics
from urllib.parse import quote

from coldframe.inference.writers.base import Found, JsonList, Writer, register_writer
from coldframe.inference.writers.voc import element, xml_text

LOCAL_FILES = "/data/local-files/?d="


class LabelStudioWriter(Writer):
    def start(self) -> None:
        view, labels = element("View"), element("RectangleLabels", name="label", toName="image")
        labels.extend(element("Label", value=name) for name in self.model.classes.values())
        view.extend([element("Image", name="image", value="$image"), labels])
        self.write("config.xml", xml_text(view))
        self._tasks = JsonList(self.open("tasks.json"))
        self._tasks.stream.write("[")

    def add(self, found: Found) -> None:
        fixed = {"type": "rectanglelabels", "from_name": "label", "to_name": "image"}
        frame = {
            "original_width": found.width,
            "original_height": found.height,
            "image_rotation": 0,
        }
        results = []
        for number, entry in enumerate(found.objects):
            sides = zip(
                ("x", "y", "width", "height"),
                entry["bbox"],
                [found.width, found.height] * 2,
                strict=True,
            )
            value = {key: round(100 * pixels / side, 4) for key, pixels, side in sides}
            value |= {"rotation": 0, "rectanglelabels": [entry["category_name"]]}
            results.append(
                {"id": f"box{number}", **fixed, **frame, "score": entry["score"], "value": value}
            )
        score = statistics.mean([entry["score"] for entry in found.objects] or [0.0])
        prediction = {"model_version": f"coldframe {self.model.name}", "score": round(score, 6)}
        data = {"image": LOCAL_FILES + quote(found.file_name, errors="surrogateescape")}
        self._tasks.add({"data": data, "predictions": [prediction | {"result": results}]})

    def finish(self) -> None:
        self._tasks.stream.write("\n]\n")


register_writer("label_studio", LabelStudioWriter)
