"""Checked figures: random points on a map of classes, and what their labels say of the true shares."""
