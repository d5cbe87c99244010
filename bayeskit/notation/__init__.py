"""From statements to declarations."""
