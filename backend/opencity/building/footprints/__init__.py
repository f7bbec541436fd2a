"""Level 4, with one embedding for each building."""
