"""YOLO: a one-stage detector that predicts a box, its objectness and its class from each slot."""
