"""The methods by which a copula hands over to the modules that fit, test and draw it."""


class Verbs:
    """A base of every family."""
