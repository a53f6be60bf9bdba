"""How every result shows itself."""


class Shown:
    """The base of the front doors' results."""
