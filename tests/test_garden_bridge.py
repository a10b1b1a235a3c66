"""Model Garden's own experiments, from our train.py."""

import pytest

from tests.support import example, image_bytes, start, write_records

pytestmark = pytest.mark.garden


def test_they_are_listed():
    output = start("-m", "coldframe", "list").communicate()[0]
    assert "garden/maskrcnn_resnetfpn_coco" in output and "garden/retinanet_spinenet_coco" in output


def test_image_classification_trains_on_local_records(tmp_path):
    records = [
        example({"image/encoded": image_bytes(), "image/class/label": n % 2}) for n in range(8)
    ]
    data = (
        f"{{input_path: {write_records(tmp_path / 'a.tfrecord', records)}, global_batch_size: 2}}"
    )
    (tmp_path / "small.yaml").write_text(f"""
runtime: {{distribution_strategy: one_device, enable_xla: false}}
task:
  model: {{num_classes: 2, input_size: [32, 32, 3], backbone: {{resnet: {{model_id: 10}}}}}}
  train_data: {data}
  validation_data: {data}
""")
    flags = [f"--config_file={tmp_path}/small.yaml", f"--model_dir={tmp_path}/run", "--mode=train"]
    flags.append("--params_override=trainer.train_steps=2,trainer.steps_per_loop=2")
    process = start("train.py", "--experiment=garden/resnet_imagenet", *flags)
    output = process.communicate()[0]
    assert process.returncode == 0, output
    assert (tmp_path / "run/ckpt-2.index").exists()
