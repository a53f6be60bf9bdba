"""Whether a fitted chain describes its data, and whether it has the right number of states."""
