"""Writes small datasets by hand in each format, and reads records back with TensorFlow."""

import json
import zlib
from types import SimpleNamespace

import numpy as np
from PIL import Image

from coldframe.datasets import convert

WIDTH, HEIGHT = 80, 40
LABELS = {
    "a.jpg": [("cat", 8, 4, 40, 20), ("dog", 20, 10, 60, 30)],
    "b.jpg": [("dog", 0, 0, 80, 40)],
}


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def picture(path, size=(WIDTH, HEIGHT), **options):
    """Noise that depends on the file's name and folder."""
    random = np.random.default_rng(zlib.crc32("/".join(path.parts[-3:]).encode()))
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(random.integers(0, 256, (*size[::-1], 3), np.uint8)).save(path, **options)
    return path


def pictures(folder, names=LABELS):
    for name in names:
        picture(folder / name)


def names_in(labels):
    return sorted({box[0] for boxes in labels.values() for box in boxes})


def coco(labels=LABELS, ids=None):
    ids = ids or {name: id for id, name in enumerate(names_in(labels), 1)}
    return {
        "images": [
            {"id": id, "file_name": name, "width": WIDTH, "height": HEIGHT}
            for id, name in enumerate(labels, 1)
        ],
        "annotations": [
            {"image_id": id, "category_id": ids[name], "bbox": [x0, y0, x1 - x0, y1 - y0]}
            for id, boxes in enumerate(labels.values(), 1)
            for name, x0, y0, x1, y1 in boxes
        ],
        "categories": [{"id": id, "name": name} for name, id in ids.items()],
    }


def write_json(path, document):
    return write(path, json.dumps(document, indent=1))


def voc(name, boxes, size=(WIDTH, HEIGHT)):
    objects = "".join(
        f"<object><name>{label}</name><bndbox><xmin>{x0}</xmin><ymin>{y0}</ymin>"
        f"<xmax>{x1}</xmax><ymax>{y1}</ymax></bndbox></object>\n"
        for label, x0, y0, x1, y1 in boxes
    )
    return (
        f"<annotation>\n<filename>{name}</filename>\n"
        f"<size><width>{size[0]}</width><height>{size[1]}</height></size>\n{objects}</annotation>\n"
    )


def yolo(boxes, names):
    return "".join(
        f"{names.index(name)} {(x0 + x1) / 2 / WIDTH:.6f} {(y0 + y1) / 2 / HEIGHT:.6f} "
        f"{(x1 - x0) / WIDTH:.6f} {(y1 - y0) / HEIGHT:.6f}\n"
        for name, x0, y0, x1, y1 in boxes
    )


def write_coco(folder, labels=LABELS):
    return write_json(folder / "labels.json", coco(labels))


def write_voc(folder, labels=LABELS):
    return min(write(folder / f"{n[:-4]}.xml", voc(n, boxes)) for n, boxes in labels.items())


def write_yolo(folder, labels=LABELS):
    names = names_in(labels)
    write(folder / "classes.txt", "\n".join(names))
    return min(write(folder / f"{n[:-4]}.txt", yolo(b, names)) for n, b in labels.items())


def write_ultralytics(folder, labels=LABELS):
    write_yolo(folder, labels)
    return write(folder / "data.yaml", f"train: .\nnames: [{', '.join(names_in(labels))}]\n")


def write_cvat(folder, labels=LABELS):
    lines = []
    for name, boxes in labels.items():
        lines.append(f'<image name="{name}" width="{WIDTH}" height="{HEIGHT}">')
        lines += ['<box label="{}" xtl="{}" ytl="{}" xbr="{}" ybr="{}"/>'.format(*b) for b in boxes]
        lines.append("</image>")
    return write(folder / "cvat.xml", "\n".join(["<annotations>", *lines, "</annotations>"]))


def write_csv(folder, labels=LABELS):
    rows = [(name, *box) for name, boxes in labels.items() for box in boxes or [[""] * 5]]
    lines = ["filename,class,xmin,ymin,xmax,ymax", *(",".join(map(str, row)) for row in rows)]
    return write(folder / "labels.csv", "\n".join(lines))


def write_open_images(folder, labels=LABELS):
    lines = ["ImageID,LabelName,XMin,XMax,YMin,YMax,IsGroupOf"]
    for name, boxes in labels.items():
        lines += [
            f"{name[:-4]},{label},{x0 / WIDTH},{x1 / WIDTH},{y0 / HEIGHT},{y1 / HEIGHT},0"
            for label, x0, y0, x1, y1 in boxes
        ] or [name[:-4]]
    return write(folder / "boxes.csv", "\n".join(lines))


def labelme(name, shapes):
    size = {"imageWidth": WIDTH, "imageHeight": HEIGHT}
    return {"version": "5.4.1", "shapes": shapes, "imagePath": name, "imageData": None, **size}


def write_labelme(folder, labels=LABELS):
    def shape(name, *corners):
        return {"label": name, "points": [corners[:2], corners[2:]], "shape_type": "rectangle"}

    return min(
        write_json(folder / f"{name[:-4]}.json", labelme(name, [shape(*box) for box in boxes]))
        for name, boxes in labels.items()
    )


def studio_result(kind, **value):
    return {"type": kind, "original_width": WIDTH, "original_height": HEIGHT, "value": value}


def studio_box(name, x0, y0, x1, y1, **more):
    x, width = 100 * x0 / WIDTH, 100 * (x1 - x0) / WIDTH
    y, height = 100 * y0 / HEIGHT, 100 * (y1 - y0) / HEIGHT
    box = {"x": x, "y": y, "width": width, "height": height, "rectanglelabels": [name]}
    return studio_result("rectanglelabels", **box, **more)


def write_label_studio(folder, labels=LABELS):
    tasks = [
        {"data": {"image": name}, "annotations": [{"result": [studio_box(*b) for b in boxes]}]}
        for name, boxes in labels.items()
    ]
    return write_json(folder / "project.json", tasks)


def via_region(name, x0, y0, x1, y1):
    shape = {"name": "rect", "x": x0, "y": y0, "width": x1 - x0, "height": y1 - y0}
    return {"shape_attributes": shape, "region_attributes": {"name": name}}


def via(labels=LABELS):
    return {
        f"{name}123": {"filename": name, "regions": [via_region(*box) for box in boxes]}
        for name, boxes in labels.items()
    }


def write_via(folder, labels=LABELS):
    return write_json(folder / "via.json", via(labels))


def kitti(boxes):
    row = "{} 0.00 0 -1.5 {} {} {} {} 1.5 1.6 3.9 1.0 1.7 20.0 -1.5\n"
    return "".join(row.format(*box) for box in boxes)


def write_kitti(folder, labels=LABELS):
    return min(write(folder / f"{n[:-4]}.txt", kitti(boxes)) for n, boxes in labels.items())


WRITERS = (
    write_coco,
    write_voc,
    write_yolo,
    write_ultralytics,
    write_cvat,
    write_csv,
    write_open_images,
    write_labelme,
    write_label_studio,
    write_via,
    write_kitti,
)


def read_records(folder, split="*"):
    """Each record as a dict of lists."""
    import tensorflow as tf

    return [
        {key: list(getattr(f, f.WhichOneof("kind")).value) for key, f in features.items()}
        for path in sorted(folder.glob(f"{split}-*.tfrecord"))
        for record in tf.compat.v1.io.tf_record_iterator(str(path))
        for features in [tf.train.Example.FromString(record).features.feature]
    ]


def file_name(record):
    return record["image/filename"][0].decode()


def pixel_boxes(record, digits=2):
    [width], [height] = record["image/width"], record["image/height"]
    corners = [
        [round(value * side, digits) for value in record[f"image/object/bbox/{key}"]]
        for key, side in (("xmin", width), ("ymin", height), ("xmax", width), ("ymax", height))
    ]
    names = [name.decode() for name in record["image/object/class/text"]]
    return list(zip(names, *corners, strict=True))


def run(source, out, **options):
    """Converts, and gives what was written."""
    summary = convert(source, out, overwrite=True, **options)
    by_split = {split: read_records(out, split) for split in summary["splits"]}
    records = {file_name(r): r for records in by_split.values() for r in records}
    return SimpleNamespace(
        summary=summary,
        notes="\n".join(summary["notes"]),
        records=records,
        labels={name: pixel_boxes(record) for name, record in records.items()},
        splits={split: sorted(map(file_name, records)) for split, records in by_split.items()},
        ids={
            name.decode(): id
            for r in records.values()
            for name, id in zip(
                r["image/object/class/text"], r["image/object/class/label"], strict=True
            )
        },
    )
