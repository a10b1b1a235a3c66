"""A trained run, used from its directory alone: predict, export and the report."""

import contextlib
import io
import json
import re
import shutil
from html.parser import HTMLParser

import numpy as np
import pytest
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter
from PIL import Image, ImageDraw
from pycocotools import mask
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import coldframe
import tests.tiny  # noqa: F401
from coldframe.cli.main import main
from coldframe.inference.export import onnx, saved_model, tflite
from coldframe.inference.job import Job
from tests.docs_example import run_onnx_example
from tests.inference.scenes import write_video
from tests.support import start

NAMES = {3: "<script>alert(1)</script>", 70: "$x^2$ & 'co'"}
COLOURS = {3: (250, 30, 30), 70: (30, 30, 250)}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A run that finds red and blue rectangles, whose records are then deleted."""
    folder = tmp_path_factory.mktemp("serving")
    (folder / "images").mkdir()
    generator = np.random.default_rng(0)
    truth = {"images": [], "annotations": [], "info": {}}
    truth["categories"] = [{"id": id, "name": name} for id, name in NAMES.items()]
    for id in range(1, 13):
        image, category = Image.new("RGB", (96, 64), (90, 120, 90)), [3, 70][id % 2]
        x, y, width, height = map(int, generator.integers([0, 0, 26, 26], [55, 25, 40, 38]))
        ImageDraw.Draw(image).rectangle([x, y, x + width - 1, y + height - 1], COLOURS[category])
        image.save(folder / f"images/{id}.png")
        truth["images"].append({"id": id, "file_name": f"{id}.png", "height": 64, "width": 96})
        box = {"bbox": [x, y, width, height], "area": width * height, "iscrowd": 0}
        truth["annotations"].append({"id": id, "image_id": id, "category_id": category, **box})
    (folder / "truth.json").write_text(json.dumps(truth))
    (folder / "labels").mkdir()
    for split, ids in {"val": {4, 10}, "train": set(range(1, 13)) - {4, 10}}.items():
        own = {key: [e for e in truth[key] if e["id"] in ids] for key in ("images", "annotations")}
        (folder / f"labels/{split}.json").write_text(json.dumps(truth | own))
    coldframe.convert(folder / "labels", folder / "data", images=folder / "images")
    overrides = [
        f"task.validation_data.input_path={folder}/data/*.tfrecord,trainer.train_steps=150",
        "trainer.optimizer_config={ema: {}, learning_rate.cosine.initial_learning_rate: 0.02}",
        "task.model.detection_generator.pre_nms_score_threshold=0.05,task.model.input_size=[48,48]",
    ]
    config = coldframe.get_experiment("tiny_retinanet", [folder / "data/data.yaml"], overrides)
    line = coldframe.run(config, folder / "run")
    assert line["AP50"] > 0.5
    shutil.move(folder / "data", folder / "moved")
    return folder, line


def coco_ap(folder, results):
    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO(folder / "truth.json")
        scoring = COCOeval(truth, truth.loadRes(results), "bbox")
        scoring.evaluate(), scoring.accumulate(), scoring.summarize()
    return scoring.stats[0]


def predict(folder, out, *inputs):
    status = main(["predict", f"--model_dir={folder}/run", f"--out={out}", *map(str, inputs)])
    return status, json.loads((out / "predictions.json").read_text())


@pytest.mark.parametrize("inputs", ["images", "moved/*.tfrecord"])
def test_predictions_score_what_training_reported(trained, tmp_path, inputs):
    folder, line = trained
    status, results = predict(folder, tmp_path, folder / inputs, "--batch_size=5")
    assert status == 0 and len(list(tmp_path.glob("pictures/*.jpg"))) == 12
    assert all(NAMES[r["category_id"]] == r["category_name"] for r in results)
    assert all(r["file_name"] == f"{r['image_id']}.png" for r in results)
    assert coco_ap(folder, results) == pytest.approx(line["AP"], abs=1e-4)


def turned_jpeg(path):
    """A file whose pixels lie on their side, and whose EXIF tag sets them upright."""
    exif, buffer = Image.Exif(), io.BytesIO()
    exif[0x0112] = 6
    Image.open(path).rotate(90, expand=True).save(buffer, "JPEG", exif=exif, quality=98)
    return buffer.getvalue()


def test_an_unreadable_image_is_named_and_the_rest_are_done(trained, tmp_path, logged):
    folder, _ = trained
    (tmp_path / "a.jpg").write_bytes(b"not an image")
    (tmp_path / "b.jpg").write_bytes(turned_jpeg(folder / "images/1.png"))
    status, results = predict(folder, tmp_path, tmp_path, folder / "images/1.png")
    assert status == 2 and any("a.jpg" in message for message in logged)
    turned, plain = (next(r for r in results if r["file_name"] == n) for n in ("b.jpg", "1.png"))
    assert turned["bbox"] == pytest.approx(plain["bbox"], abs=1.5)


@pytest.fixture(scope="module")
def model(trained):
    return coldframe.load(trained[0] / "run")


def test_python_takes_paths_arrays_and_images_and_answers_in_their_pixels(trained, model):
    path = trained[0] / "images/2.png"
    image = Image.open(path)
    small, same, large = model.predict([path, np.asarray(image), image.resize((288, 192), 0)])
    assert small["class_names"][0] == NAMES[3] and np.array_equal(small["boxes"], same["boxes"])
    np.testing.assert_allclose(large["boxes"][0], 3 * small["boxes"][0], atol=6)
    with pytest.raises(coldframe.DataError, match="image must be uint8"):
        model.predict(np.zeros((8, 8, 3)))


@pytest.mark.parametrize("kind", ["L", "LA", "RGBA", "dim", "full range", "P", "jpg", "webp"])
def test_a_path_an_array_and_a_pil_image_give_one_result(trained, model, tmp_path, kind):
    image = Image.open(trained[0] / "images/2.png")
    if kind in ("L", "LA", "dim", "full range"):
        image = image.getchannel("R")
    if kind in ("dim", "full range"):
        image = Image.fromarray(np.array(image, np.uint16) * (3 if kind == "dim" else 257))
    path = tmp_path / f"a.{kind if kind in ('jpg', 'webp') else 'png'}"
    (image.convert(kind) if kind.isupper() else image).save(path)
    forms = [Image.open(path)]
    forms += [Image.open(path).copy()] * (path.suffix == ".png")
    forms += [np.asarray(Image.open(path))] * (path.suffix == ".png" and kind != "P")
    [expected] = model.predict(path)
    assert expected["num_detections"]
    for form in forms:
        np.testing.assert_array_equal(model.predict(form)[0]["boxes"], expected["boxes"])


def test_a_pil_image_that_was_drawn_on_is_not_taken_for_its_file(trained, model):
    image = Image.open(trained[0] / "images/2.png")
    image.paste(Image.open(trained[0] / "images/1.png"))
    assert model.predict(image)[0]["class_names"][0] == NAMES[70]


def test_images_unlike_those_of_training_get_a_note(trained, tmp_path, logged):
    Image.new("RGB", (384, 90)).save(tmp_path / "wide.png")
    Image.fromarray(np.eye(9, dtype=np.uint16) * 900).save(tmp_path / "dim.png")
    Image.new("RGB", (383, 90)).save(tmp_path / "usual.png")
    model = coldframe.load(trained[0] / "run")
    model.task.config.train_data.input_path = str(trained[0] / "moved/*.tfrecord")
    Job(model, str(tmp_path / "out"), draws=False).run([str(tmp_path)], [])
    stretched, large = logged
    assert "16-bit images stretched" in stretched and "1 (dim.png)" in stretched
    assert "1 (wide.png)" in large and "tiles about 96 pixels" in large


def test_a_videos_frames_give_what_their_pixels_give(trained, model, tmp_path):
    frames = [np.asarray(Image.open(trained[0] / f"images/{id}.png")) for id in range(1, 12)]
    path = write_video(tmp_path / "a.mkv", frames)
    for found, expected in zip(model.stream(path, 4), model.predict(frames), strict=True):
        np.testing.assert_allclose(found["boxes"], expected["boxes"], atol=1e-3)
    [(raw, tag)] = model.stream([({"image": frames[-1]}, "last")])
    assert tag == "last" and raw["classes"][0] == expected["classes"][0]


def test_pictures_and_labels_start_from_the_score_with_the_best_f1(trained, model, tmp_path):
    folder, line = trained
    _, results = predict(folder, tmp_path, folder / "images", "--write=coco")
    truth = COCO(folder / "truth.json")

    def f1(least):
        kept = [r for r in results if r["score"] >= least]
        right = set()
        for result in kept:
            [own] = truth.imgToAnns[result["image_id"]]
            is_near = mask.iou([result["bbox"]], [own["bbox"]], [0])[0, 0] >= 0.5
            right |= (
                {own["id"]} if is_near and own["category_id"] == result["category_id"] else set()
            )
        return 2 * len(right) / (len(kept) + 12)

    best = max(sorted({r["score"] for r in results}, reverse=True), key=f1)
    assert line["best_threshold"] == model.threshold == pytest.approx(best, abs=1e-4)
    written = COCO(tmp_path / "coco/annotations.json").anns
    assert len(written) == sum(r["score"] >= best for r in results) < len(results)


def test_inputs_that_would_share_an_id_get_their_names(trained, model, tmp_path, logged):
    names = ["001.png", "1.png", "2.png", "a.jpg", "a.png"]
    for name in names:
        shutil.copy(trained[0] / "images/1.png", tmp_path / name)
    entries = Job(model, str(tmp_path / "out")).run([str(tmp_path)], [])
    ids = {entry["file_name"]: entry["image_id"] for entry in entries}
    assert ids == {name: name for name in names} | {"2.png": 2}
    assert "4 inputs would share" in logged[0] and len(list(tmp_path.glob("out/pictures/*"))) == 5


@pytest.mark.parametrize("flag", ["--index=x", "--box_score=0.5", "--box_class=cat"])
def test_a_flag_of_another_task_is_refused(trained, tmp_path, capsys, flag):
    flags = [f"--model_dir={trained[0]}/run", f"--out={tmp_path}", flag, f"{trained[0]}/images"]
    assert main(["predict", *flags]) == 2
    assert f"error: {flag.split('=')[0]} " in capsys.readouterr().err


@pytest.mark.parametrize("name", ["predictions.json", "pictures/1.jpg"])
def test_predict_replaces_only_its_own_results(trained, model, tmp_path, name):
    def run():
        return Job(model, str(tmp_path)).run([str(tmp_path)], [])

    shutil.copy(trained[0] / "images/1.png", tmp_path)
    assert run() == run()
    (tmp_path / name).write_bytes(mine := turned_jpeg(tmp_path / "1.png"))
    with pytest.raises(coldframe.UserError, match=f"{name}: exists, and is not an earlier"):
        run()
    assert (tmp_path / name).read_bytes() == mine


@pytest.fixture(scope="module")
def exports(trained):
    folder, made = trained[0], {}

    def export(format, int8=False):
        if (format, int8) not in made:
            made[format, int8] = out = folder / f"{format}{int8}"
            size = None if format == "saved_model" else (64, 96)
            options = {"image_size": size, "int8": int8, "sample": [str(folder / "images")]}
            coldframe.export(folder / "run", out, format, **options)
        return made[format, int8]

    return export


def exported_ap(folder, run):
    results = []
    for id in range(1, 13):
        found = run({"image": np.asarray(Image.open(folder / f"images/{id}.png"))[None]})
        for row in range(found["num_detections"][0]):
            top, left, bottom, right = found["boxes"][0, row].tolist()
            entry = {"image_id": id, "bbox": [left, top, right - left, bottom - top]}
            category, score = int(found["classes"][0, row]), float(found["scores"][0, row])
            results.append(entry | {"category_id": category, "score": score})
    return coco_ap(folder, results)


@pytest.mark.parametrize("runtime", [saved_model, onnx, tflite])
def test_exports_score_what_training_reported(trained, exports, runtime):
    folder, line = trained
    run = runtime.reload(str(exports(runtime.__name__.split(".")[-1])))
    assert exported_ap(folder, run) == pytest.approx(line["AP"], abs=0.002)


def test_an_int8_export_has_int8_convolutions_and_keeps_the_score(trained, exports):
    folder, line = trained
    path = str(exports("tflite", int8=True))
    assert exported_ap(folder, tflite.reload(path)) > line["AP"] - 0.03
    tensors = Interpreter(path).get_tensor_details()
    kernels = [t for t in tensors if len(t["shape"]) == 4 and list(t["shape"][1:3]) == [3, 3]]
    assert {t["dtype"] for t in kernels if t["shape"][0] > 1} == {np.int8}


@pytest.mark.slow
def test_a_benchmark_scores_each_file_that_it_keeps(trained, tmp_path, capsys):
    folder, line = trained
    params = shutil.copytree(folder / "run", tmp_path / "run") / "params.yaml"
    params.write_text(params.read_text().replace(f"{folder}/data/", f"{folder}/moved/"))
    assert main(["export", f"--model_dir={params.parent}", "--benchmark", f"--out={tmp_path}"]) == 0
    printed = capsys.readouterr().out
    found = re.findall(r"^ +(\w+(?: int8)?) +([\d.]+) +[\d.,]+ +([\d.]+)", printed, re.M)
    rows = {name: (float(size), float(score)) for name, size, score in found}
    assert "all 12 validation examples" in printed and "first fitted" in printed
    for name in ("checkpoint", "SavedModel"):
        assert rows[name][1] == pytest.approx(line["AP"], abs=6e-4)
    kept = {"ONNX": "model.onnx", "TFLite": "model.tflite", "TFLite int8": "model_int8.tflite"}
    for name, file in kept.items():
        assert rows[name][0] == pytest.approx((tmp_path / file).stat().st_size / 1e6, abs=6e-4)
        assert rows[name][1] == pytest.approx(line["AP"], abs=0.05)


@pytest.mark.slow
def test_exports_run_without_coldframe_and_onnx_without_tensorflow(trained, exports, tmp_path):
    image = trained[0] / "images/1.png"
    (tmp_path / "turned.jpg").write_bytes(turned_jpeg(image))
    program = f"""
import json, sys
sys.modules["coldframe"] = sys.modules["tensorflow"] = None
import numpy as np, onnxruntime
from ai_edge_litert.interpreter import Interpreter
from PIL import Image
session = onnxruntime.InferenceSession("{exports("onnx")}")
first = session.run(["boxes"], {{"image": np.asarray(Image.open("{image}"))[None]}})[0]
del sys.modules["tensorflow"]
import tensorflow as tf
model = tf.saved_model.load("{exports("saved_model")}")
contents = [open(path, "rb").read() for path in ("{image}", "{tmp_path}/turned.jpg")]
others = model.signatures["serving_bytes"](image_bytes=tf.constant(contents))["boxes"].numpy()
print(json.dumps(np.concatenate([first, others])[:, 0].tolist()))
"""
    output = start("-c", program).communicate()[0]
    from_onnx, from_bytes, turned = json.loads(output.splitlines()[-1])
    assert from_onnx == pytest.approx(from_bytes, abs=0.01)
    assert turned == pytest.approx(from_bytes, abs=1.5)
    contract = json.loads((exports("saved_model") / "assets.extra/coldframe.json").read_text())
    assert {entry["id"]: entry["name"] for entry in contract["classes"]} == NAMES


@pytest.mark.slow
def test_an_export_that_disagrees_with_the_model_is_not_written(trained, tmp_path, monkeypatch):
    def shifted(path):
        run = reload(path)
        return lambda inputs: (found := run(inputs)) | {"boxes": found["boxes"] + 1}

    reload = saved_model.reload
    monkeypatch.setattr(saved_model, "reload", shifted)
    with pytest.raises(coldframe.UserError, match="differs from the trained model"):
        coldframe.export(trained[0] / "run", tmp_path / "out", sample=[str(trained[0] / "images")])
    assert not (tmp_path / "out").exists()


def test_export_refuses_random_weights_and_other_peoples_files(trained, tmp_path):
    with pytest.raises(coldframe.UserError, match="holds no checkpoint"):
        coldframe.export(tmp_path, tmp_path / "out")
    with pytest.raises(coldframe.UserError, match="not an earlier export"):
        coldframe.export(trained[0] / "run", trained[0] / "images")


@pytest.mark.parametrize(
    ("format", "mine", "is_described"),
    [
        ("onnx", "labels.json", False),
        ("tflite", "labels.json", False),
        ("onnx", "labels", True),
        ("saved_model", "labels/assets.extra/coldframe.json", False),
        ("saved_model", "labels", False),
    ],
)
def test_export_replaces_no_file_that_it_did_not_write(
    trained, exports, tmp_path, format, mine, is_described
):
    if is_described:
        shutil.copy(f"{exports(format)}.json", tmp_path / "labels.json")
    (tmp_path / mine).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / mine).write_text('{"format_version": 1}')
    with pytest.raises(coldframe.UserError, match=f"{mine}: exists"):
        coldframe.export(trained[0] / "run", tmp_path / "labels", format)
    assert (tmp_path / mine).read_text() == '{"format_version": 1}'


@pytest.mark.slow
def test_the_onnx_example_of_the_docs_gives_what_predict_does(trained, exports, model, tmp_path):
    # An earlier export, of another size, is replaced.
    for suffix in ("", ".json"):
        shutil.copy(f"{exports('onnx')}{suffix}", tmp_path / f"model.onnx{suffix}")
    samples = [str(trained[0] / "images")]
    coldframe.export(trained[0] / "run", tmp_path / "model.onnx", "onnx", sample=samples)
    # The model's own padding is the mean colour, which uint8 only comes close to. So with padding,
    # the pixels and the best box are compared, and without it every box.
    for size, rows, count, pixels in [((211, 150), 34, 1, 0.25), ((157, 157), 48, None, 0.01)]:
        scene = np.array(Image.open(trained[0] / "images/3.png").resize(size))
        scene = (scene + np.random.default_rng(0).integers(-40, 40, scene.shape)).clip(0, 255)
        Image.fromarray(scene.astype(np.uint8)).save(tmp_path / "a.jpg", "PNG")  # Without loss.
        found, [expected] = run_onnx_example(tmp_path), model.predict(tmp_path / "a.jpg")
        seen, _ = model.serving.parse({"image": tf.constant(scene, tf.uint8)})
        np.testing.assert_allclose(found["pixels"][:rows].astype(int), seen[:rows], atol=1)
        np.testing.assert_allclose(found["boxes"][:count], expected["boxes"][:count], atol=pixels)
        assert found["classes"][:count].tolist() == expected["classes"][:count].tolist() != []


def test_the_report_is_one_file_in_which_names_stay_text(trained):
    tags, texts, links = [], [], []

    class Page(HTMLParser):
        def handle_starttag(self, tag, attributes):
            tags.append(tag)
            links.extend(value for name, value in attributes if name.endswith(("src", "href")))

        def handle_data(self, data):
            texts.append(data)

    Page().feed((trained[0] / "run/report.html").read_text())
    assert "script" not in tags and tags.count("svg") == 4
    assert all(link.startswith(("#", "data:")) for link in links)
    assert {*NAMES.values(), f"{NAMES[70]} (6)", "(missed)", "trainer.train_steps"} <= set(texts)
