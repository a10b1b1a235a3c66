"""A trained model at work: scoring, predicting, exporting, and building memory banks."""
