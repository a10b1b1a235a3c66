"""Files that convert does not read, known by their start, and what to give instead."""

import contextlib
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from coldframe.datasets.source import Source
from coldframe.errors import DataError

RESULTS = "holds a model's results, not labels. Give the annotations that people made."

_FILES_SAMPLED = 200
_N = r"-?\d[\d.eE+-]*+"
_NAME = r"[^\W\d][^\d\n]{0,80}?"


def _export(tool: str, instead: str = "COCO JSON") -> str:
    return f"is {tool}, which convert does not read. Export the labels as {instead}."


def _keys(*keys: str) -> str:
    """Matches JSON that has all of these keys."""
    return r"\A" + "".join(rf'(?=[\s\S]*?"{key}"\s*:)' for key in keys)


_JSON = [
    (_keys("detections", "conf"), f"is MegaDetector's output, so it {RESULTS}"),
    (
        _keys("(score|confidence)", "(bbox|box|keypoints|predictions)") + r"\s*\[",
        f"{RESULTS} To compare COCO results with those, run coldframe score.",
    ),
    (_keys("predictions", "confidence"), RESULTS),
    (_keys("items", "(label_id|dm_format_version)"), _export("Datumaro's JSON, as from CVAT")),
    (_keys("(vid|vid_list)", "(xy|fname)"), _export("a VIA 3 project", "COCO, or use VIA 2")),
    (_keys("(classTitle|geometryType)"), _export("Supervisely's JSON")),
    (_keys("(data_row|Labeled Data)"), _export("Labelbox's JSON")),
    (_keys("(schema_ref|slot_names|bounding_box)", "annotations"), _export("V7 Darwin's JSON")),
    (_keys("assets?", "(regions|sourceConnection)"), _export("VoTT's JSON", "Pascal VOC or CSV")),
    (_keys("instances", "metadata"), _export("SuperAnnotate's JSON")),
    (_keys("(box2d|poly2d)"), _export("Scalabel's JSON, as in BDD100K")),
    (_keys("imgHeight", "objects"), _export("Cityscapes' JSON")),
    (_keys("source-ref"), _export("a SageMaker Ground Truth manifest")),
    (_keys("features", "geometry"), _export("GeoJSON", "COCO JSON, in pixels")),
    (_keys("coordinates", "label"), _export("Create ML's JSON", "COCO JSON or Pascal VOC")),
]
_TABLES = [
    (
        rf"\A\s*[^,\n]+(,{_N}){{4}},[^,\n]+\.\w+\"?(,\d+){{2}}\s*$",
        "looks like a CSV of makesense.ai without a header. Add this as its first line: "
        "label_name,bbox_x,bbox_y,bbox_width,bbox_height,image_name,image_width,image_height",
    ),
    (r"\A(?=.*\bannotator\b)(?=.*\blead_time\b)", _export("Label Studio's CSV", "JSON or COCO")),
    (r"\A(\w*,)?gs://", _export("a CSV for Vertex AI")),
]
_TEXTS = [
    (
        rf"\A\s*{_NAME}( {_N}){{4}}\s*$",
        "has rows of a class name and four numbers, as the OID toolkit (OIDv4_ToolKit) writes "
        "them. Convert the Open Images CSV in its csv_folder, with --images and "
        "--skip_bad_images, or export the labels as Pascal VOC.",
    ),
    (rf"\A\s*{_NAME} 0?\.\d+( {_N}){{4}}\s*$", f"has a confidence in each row, so it {RESULTS}"),
    (rf"^({_N} ){{8}}{_NAME}( \d)?\s*$", _export("in DOTA's format", "YOLO OBB or COCO JSON")),
    (rf"\A\d+ -?\d+ {_NAME}( {_N}){{14}}", _export("in KITTI's tracking format", "MOT")),
    (rf"\A\S+\.\w+( {_N}(,{_N}){{4}})+\s*$", _export("a list for Keras YOLO", "YOLO or VOC")),
    (r"\A.+\.jpg\s*\n\d+\s*\n\d+ \d+ \d+ \d+", _export("in WIDER FACE's format")),
    (
        rf"\A\d+, ?-?\d+(, ?{_N}){{4}}",
        "has MOTChallenge rows. Labels belong in VIDEO/gt/gt.txt; a detector's or a tracker's "
        "results are not labels.",
    ),
]
_SIGNS = {
    **dict.fromkeys((".json", ".jsonl", ".ndjson", ".manifest", ".geojson", ".vott"), _JSON),
    **dict.fromkeys((".csv", ".tsv"), _TABLES),
    **dict.fromkeys((".xlsx", ".xls", ".ods"), (("", "is a spreadsheet. Save it as CSV."),)),
    ".txt": _TEXTS,
    ".xml": [(r"<dataset>[\s\S]*<image file=", _export("dlib's XML", "Pascal VOC"))],
    ".slp": [("", _export("a SLEAP project", "COCO keypoints"))],
    ".h5": [("df_with_missing", _export("DeepLabCut's HDF5", "CollectedData*.csv"))],
}


def foreign_error(source: Source, paths: Iterable[Path] | None = None) -> DataError | None:
    """The refusal of the first of `paths`, by default the source's files, that is known here."""
    paths = list(source.files(*_SIGNS) if paths is None else paths)
    for path in paths[:: len(paths) // _FILES_SAMPLED + 1]:
        signs = _SIGNS.get(path.suffix.lower(), ())
        head = source.head(path) if signs else ""
        for pattern, message in signs:
            if re.search(pattern, head, re.MULTILINE):
                return DataError(f"{path}: {message}")
    return None


@contextlib.contextmanager
def explained(source: Source, path: Path) -> Iterator[None]:
    """If reading fails because this is another tool's file, says whose it is."""
    try:
        yield
    except DataError as error:
        if foreign := foreign_error(source, [path]):
            raise foreign from error
        raise
