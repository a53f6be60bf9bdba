"""One generator or formula to a file. `registry.py` lists the families and their rotations."""
