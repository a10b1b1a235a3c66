"""Classification of whole images, with one label or several."""
