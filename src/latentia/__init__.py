"""Find hidden structure in measured sequences."""
