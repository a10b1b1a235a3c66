import numpy as np
from PIL import Image

from tests.inference.scenes import BLUE, RED, scene


def test_predict_merges_tiles_into_the_pixels_of_the_image(command, logged):
    objects = [
        (RED, top, left, top + 9, left + 7)
        for top in range(3, 200, 23)
        for left in range(2, 290, 31)
    ]
    objects.append((BLUE, 20, 30, 180, 260))
    Image.fromarray(scene(*objects, size=(200, 300))).save("large.png")
    found = [(e["category_id"], *e["bbox"]) for e in command("large.png", "--tile=auto")]
    assert sorted(found) == sorted((id, x, y, r - x, b - y) for id, y, x, b, r in objects)
    assert not logged
    command("large.png")
    assert "--tile=auto cuts them" in logged[0]


def test_a_run_that_learnt_from_tiles_predicts_in_them(command, exact_models, monkeypatch):
    model, seen = exact_models("colours"), []
    batched = model._batched
    noting = lambda tiles, n: batched((seen.append(t["image"].shape) or t for t in tiles), n)  # noqa: E731
    monkeypatch.setattr(model, "_batched", noting)
    monkeypatch.setattr(model.task.config, "tile", 100)
    Image.fromarray(image := scene((RED, 10, 90, 30, 110), size=(50, 180))).save("wide.png")
    assert [entry["bbox"] for entry in command("wide.png")] == [[90, 10, 20, 20]]
    np.testing.assert_equal(model.predict(image)[0]["boxes"], [[10, 90, 30, 110]])
    command("wide.png", "--tile=off")
    whole, tile = (50, 180, 3), (50, 100, 3)
    assert seen == [whole, tile, tile] * 2 + [whole]
