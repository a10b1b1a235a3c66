"""MOTChallenge: VIDEO.txt as a tracker's results, and VIDEO/gt/ as labels to correct."""

from coldframe.inference.frames import Video
from coldframe.inference.writers.base import Found, one_line, register_writer
from coldframe.inference.writers.by_video import WholeVideoWriter


class MotWriter(WholeVideoWriter):
    takes = "boxes", "keypoints"
    needs_video = True

    def write_video(self, video: Video, last: Found) -> None:
        names, stem = self.model.classes, video.stem
        numbers, length = {id: number for number, id in enumerate(names, 1)}, 0
        with self.open(f"{stem}.txt") as results, self.open(f"{stem}/gt/gt.txt") as labels:
            for number, objects in self.frames():
                length = number + 1
                for entry in objects:
                    box = ",".join(f"{value:.2f}" for value in entry["bbox"])
                    start = f"{length},{entry.get('track_id', -1)},{box}"
                    results.write(f"{start},{entry['score']:.4f},-1,-1,-1\n")
                    labels.write(f"{start},1,{numbers[entry['category_id']]},1\n")
        self.write(f"{stem}/gt/labels.txt", "".join(f"{one_line(n)}\n" for n in names.values()))
        self.write(
            f"{stem}/seqinfo.ini",
            f"[Sequence]\nname={stem}\nimDir=img1\nframeRate={video.rate:g}\nseqLength={length}\n"
            f"imWidth={last.width}\nimHeight={last.height}\n",
        )


register_writer("mot", MotWriter)
