"""From the failures that the model of the loader predicts to findings. `rules/linkage.py` declares the rules."""
