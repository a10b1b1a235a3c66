"""COCO's 80 classes, and the other ways in which people write their names."""

import re

COCO_OUTPUTS = 91
COCO_IDS = [id for id in range(1, 91) if id not in (12, 26, 29, 30, 45, 66, 68, 69, 71, 83)]
_NAMES = (
    "person,bicycle,car,motorcycle,airplane,bus,train,truck,boat,traffic light,fire hydrant,"
    "stop sign,parking meter,bench,bird,cat,dog,horse,sheep,cow,elephant,bear,zebra,giraffe,"
    "backpack,umbrella,handbag,tie,suitcase,frisbee,skis,snowboard,sports ball,kite,baseball bat,"
    "baseball glove,skateboard,surfboard,tennis racket,bottle,wine glass,cup,fork,knife,spoon,bowl,"
    "banana,apple,sandwich,orange,broccoli,carrot,hot dog,pizza,donut,cake,chair,couch,"
    "potted plant,bed,dining table,toilet,tv,laptop,mouse,remote,keyboard,cell phone,microwave,"
    "oven,toaster,sink,refrigerator,book,clock,vase,scissors,teddy bear,hair drier,toothbrush"
)
COCO_CLASSES = dict(zip(COCO_IDS, _NAMES.split(","), strict=True))
_SYNONYMS = {
    "aeroplane": "airplane",
    "doughnut": "donut",
    "fridge": "refrigerator",
    "hairdryer": "hairdrier",
    "lorry": "truck",
    "mobilephone": "cellphone",
    "motorbike": "motorcycle",
    "pedestrian": "person",
    "people": "person",
    "sofa": "couch",
    "television": "tv",
    "tvmonitor": "tv",
}


def plain_name(name: str) -> str:
    """The same for two spellings of one class, such as "Potted_Plant" and "potted plant"."""
    joined = re.sub(r"(?<=[^\W\d])[ _-]+(?=[^\W\d])", "", name.casefold())
    return _SYNONYMS.get(joined, joined)


def is_coco_class(name: str) -> bool:
    return plain_name(name) in map(plain_name, COCO_CLASSES.values())
