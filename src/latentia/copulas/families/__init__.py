"""One family to a file. `registry.py` lists them and adds their rotations."""
