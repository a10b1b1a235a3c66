"""Writes `predictions.json`, an entry a line."""

import contextlib
import json
import shutil
import tempfile
from collections.abc import Callable, Iterator
from typing import IO, Any

from coldframe import files
from coldframe.console import log
from coldframe.datasets.notes import some_of
from coldframe.inference.inputs import ExampleGroup, distinct_ids

Entry = dict[str, Any]


@contextlib.contextmanager
def results_file(path: str) -> Iterator[Callable[[ExampleGroup, list[Entry]], None]]:
    """Gives `add(item, entries)`. The file takes its place when the block ends, in any way."""
    seen: list[tuple[int | str, str]] = []
    lines: list[range] = []
    count = 0

    def add(item: ExampleGroup, entries: list[Entry]) -> None:
        nonlocal count
        if not item.is_in_video_file:  # Their ids hold the video's name, so are distinct.
            seen.append((item.id, item.name))
            lines.append(range(count, count + len(entries)))
        for entry in entries:
            stream.write(",\n" * bool(count) + json.dumps({"image_id": item.id} | entry))
            count += 1

    partial = files.Staged(path)
    with open(partial.path, "w+", encoding="ascii", newline="") as stream:
        stream.write("[\n")
        try:
            yield add
        finally:
            stream.write("\n]\n")
            _part_ids(stream, seen, lines)
            stream.close()
            partial.publish()


def _part_ids(stream: IO[str], seen: list[tuple[int | str, str]], lines: list[range]) -> None:
    """Only the last record tells whether the first one's id is its own."""
    rows = zip(distinct_ids(seen), seen, lines, strict=True)
    if not (changed := [(new, own) for new, (old, _), own in rows if new != old]):
        return
    log.warning(
        f"{len(changed):,} inputs would share an image_id, so they go by their names: "
        f"{some_of([new for new, _ in changed])}."
    )
    ids = {number: new for new, own in changed for number in own}
    with tempfile.TemporaryFile("w+", encoding="ascii", newline="") as mended:
        stream.seek(0)
        for number, line in enumerate(stream, -1):
            if number in ids:
                entry = json.loads(text := line.rstrip(",\n")) | {"image_id": ids[number]}
                line = json.dumps(entry) + line[len(text) :]
            mended.write(line)
        mended.seek(0)
        stream.seek(0)
        stream.truncate()
        shutil.copyfileobj(mended, stream)
