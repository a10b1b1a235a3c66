"""CSV with a box a row, where an image without boxes has a row with none; or an image a row."""

from coldframe.inference.writers.base import Found, Writer, corners, csv_rows, register_writer

# Under the name "score", `convert` would refuse the table as results.
COLUMNS = (
    "filename width height video frame_number time class xmin ymin xmax ymax model_score track_id"
)


class CsvWriter(Writer):
    takes = "boxes", "label"

    def start(self) -> None:
        self._has_boxes = "boxes" in self.model.contract
        self._row = csv_rows(self.open("boxes.csv" if self._has_boxes else "classes.csv"))
        self._row(COLUMNS.split() if self._has_boxes else ["filename", "class", "model_score"])

    def add(self, found: Found) -> None:
        if not self._has_boxes:
            [entry] = found.objects
            names = [label["category_name"] for label in entry.get("labels", [entry])]
            return self._row([found.file_name, "|".join(names), entry["score"]])
        frame = found.frame
        when = [frame.video.name, frame.number, round(frame.time, 6)] if frame else [None] * 3
        rows = [
            [e["category_name"], *corners(e), e["score"], e.get("track_id")] for e in found.objects
        ]
        for row in rows or [[None] * 7]:
            self._row([found.file_name, found.width, found.height, *when, *row])


register_writer("csv", CsvWriter)
