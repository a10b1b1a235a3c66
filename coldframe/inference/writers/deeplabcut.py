"""DeepLabCut's table of a video: a row for each frame, and x, y and likelihood for each part."""

from coldframe.inference.frames import Video
from coldframe.inference.writers.base import Found, csv_rows, register_writer
from coldframe.inference.writers.by_video import Objects, WholeVideoWriter


class DeepLabCutWriter(WholeVideoWriter):
    takes = ("keypoints",)
    needs_video = True

    def write_video(self, video: Video, last: Found) -> None:
        assert self.model.skeleton
        ids = sorted({id for _, objects in self.frames() for id in _by_individual(objects)}) or [1]
        parts, axes = self.model.skeleton["names"], ("x", "y", "likelihood")
        scorer = f"coldframe_{self.model.name}"
        columns = [
            (scorer, f"individual{id}", p, axis) for id in ids for p in parts for axis in axes
        ]
        with self.open(f"{video.stem}.csv") as stream:
            write = csv_rows(stream)
            for row in zip(("scorer", "individuals", "bodyparts", "coords"), *columns, strict=True):
                if row[0] != "individuals" or self.model.has_several:
                    write(row)
            for number, objects in self.frames():
                points, absent = _by_individual(objects), [None] * 3 * len(parts)
                write([number, *(value for id in ids for value in points.get(id, absent))])


def _by_individual(objects: Objects) -> dict[int, list[float]]:
    """Without tracks, by their order in the frame."""
    return {entry.get("track_id", at): entry["keypoints"] for at, entry in enumerate(objects, 1)}


register_writer("deeplabcut", DeepLabCutWriter)
