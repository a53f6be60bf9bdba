"""The tests of `latentia.diagnostics` that need no chain, so that `pmc` may use them too."""
