"""MegaDetector's batch output, version 1.6, which camera-trap tools such as Timelapse import."""

import json

from coldframe.inference.frames import Video
from coldframe.inference.writers.base import Found, JsonList, register_writer
from coldframe.inference.writers.by_video import Objects, WholeVideoWriter

USUAL_IDS = {"animal": 1, "person": 2, "vehicle": 3}


class MegaDetectorWriter(WholeVideoWriter):
    def start(self) -> None:
        super().start()
        names = self.model.classes
        is_usual = set(names.values()) <= USUAL_IDS.keys()
        shift = int(0 in names)  # Tools take "0" for an empty image.
        self._ids = {id: str(USUAL_IDS[n] if is_usual else id + shift) for id, n in names.items()}
        head = {
            "info": {"format_version": "1.6", "detector": f"coldframe {self.model.name}"},
            "detection_categories": {self._ids[id]: name for id, name in names.items()},
        }
        self._images = JsonList(self.open("detections.json"))
        self._images.stream.write(json.dumps(head)[:-1] + ',\n"images": [')

    def add(self, found: Found) -> None:
        if found.frame and found.frame.video.is_file:
            return super().add(found._replace(objects=self._detections(found)))
        self.end_video()
        size = {"width": found.width, "height": found.height}
        self._images.add({"file": found.file_name, **size, "detections": self._detections(found)})

    def write_video(self, video: Video, last: Found) -> None:
        numbers = [number for number, _ in self.frames()]
        head = {"file": video.name, "frame_rate": video.rate, "frames_processed": numbers}
        stream = self._images.stream
        self._images.add_text(json.dumps(head)[:-1] + ', "detections": [')
        detections = JsonList(stream)
        for number, objects in self.frames():
            for detection in objects:
                detections.add(detection | {"frame_number": number})
        stream.write("]}")

    def fail(self, file_name: str) -> None:
        self._images.add({"file": file_name, "failure": "Could not be read", "detections": None})

    def finish(self) -> None:
        super().finish()
        self._images.stream.write("\n]}\n")

    def _detections(self, found: Found) -> Objects:
        return [
            {
                "category": self._ids[entry["category_id"]],
                "conf": entry["score"],
                "bbox": [round(share, 6) for share in found.shares(entry)],
            }
            for entry in found.objects
        ]


register_writer("megadetector", MegaDetectorWriter)
