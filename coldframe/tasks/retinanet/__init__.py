"""RetinaNet: a one-stage detector with a feature pyramid and the focal loss."""
