"""What goes into a memory bank."""

from coldframe.configs.base import Config, setting


class BankConfig(Config):
    min_score: float = setting(0.3, "Lowest score of a detection.", at_least=0, at_most=1)
    per_frame: int = setting(3, "Most detections taken from one frame.", at_least=1)
    window: float = setting(15 * 86400.0, "Seconds before and after a clip to draw on.", at_least=0)
    max_rows: int = setting(100, "Most rows in a bank; the nearest in time stay.", at_least=1)
    batch_size: int = setting(8, "Frames that the detector takes at once.", at_least=1)
