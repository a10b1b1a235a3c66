"""Config-driven vision experiments on TensorFlow and Keras 3.

    config = coldframe.get_experiment("retinanet_small", config_files=["cells/data.yaml"])
    coldframe.run(config, model_dir="runs/cells")

`__init__.pyi` lists the public interface. Each name is imported on first use, so reading a config
does not load TensorFlow.
"""

import lazy_loader

from coldframe import moved
from coldframe.onednn import prefer_onednn

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

moved.install()
prefer_onednn()
