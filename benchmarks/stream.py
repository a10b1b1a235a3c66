"""What `predict` on a video costs beyond its model and its decoder. Linux only.

    python -m benchmarks.stream RUN VIDEO [--frames=100] [--write=FORM]

It fails if ten times the frames take over 10% more memory at the peak, or if the whole stream,
with the annotated video, takes over 15% longer than decoding and the model, one after the other.
"""

import argparse
import itertools
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from coldframe.engine.startup import start_on_one_device
from coldframe.inference.frames import Video
from coldframe.inference.video import VideoWriter, read_video

ROUNDS, MORE_MEMORY, MORE_TIME = 3, 1.10, 1.15
ANY = Video("", "", 0, True)


def cut(video: str, count: int, path: Path) -> str:
    writer = VideoWriter(str(path), 30)
    for frame, pixels in itertools.islice(read_video(video, ANY), count):
        writer.add(pixels, frame.time)
    writer.close()
    return str(path)


def peak_megabytes(*flags: str) -> float:
    process = subprocess.Popen([sys.executable, "-m", "coldframe", "predict", *flags])
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("predict failed.")
    return usage.ru_maxrss / 2**10


def time_ratios(run: str, video: str, out: str, forms: list[str]) -> list[float]:
    from coldframe.inference.job import Job
    from coldframe.inference.predictor import BATCH_SIZE, load

    model, ratios = load(run), []
    for _ in range(ROUNDS + 1):
        started = time.perf_counter()
        examples = (model.serving.accept(pixels) for _, pixels in read_video(video, ANY))
        count = sum(1 for _ in model.predictions(examples, BATCH_SIZE))
        bare = time.perf_counter() - started
        Job(model, out, writers=forms).write([video], [])
        ratios.append((time.perf_counter() - started - bare) / bare)
    print(f"The model and the decoder take {1000 * bare / count:.0f} ms a frame.")
    return ratios[1:]  # The first round traces the model.


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("run")
    parser.add_argument("video")
    parser.add_argument("--frames", type=int, default=100)
    parser.add_argument("--write", action="append", default=[])
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        videos = [cut(args.video, n * args.frames, Path(folder, f"{n}.mp4")) for n in (1, 10)]
        flags = [
            f"--model={args.run}",
            f"--out={folder}/out",
            *(f"--write={f}" for f in args.write),
        ]
        few, many = (peak_megabytes(*flags, video) for video in videos)
        start_on_one_device()
        ratios = time_ratios(args.run, videos[0], f"{folder}/out", args.write)
    print(f"Peak memory: {few:.0f} MB, and {many:.0f} MB with ten times the frames.")
    ratio = statistics.median(ratios)
    print(f"The stream takes {ratio:.2f} times as long ({min(ratios):.2f} to {max(ratios):.2f}).")
    return int(many > MORE_MEMORY * few or ratio > MORE_TIME)


if __name__ == "__main__":
    sys.exit(main())
