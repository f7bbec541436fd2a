"""The colours of every style and plot. People with any colour vision can tell them apart."""

RAMP = "#440154", "#3b528b", "#21918c", "#5ec962", "#fde725"
"""This is viridis, from low to high."""
HITS = "#b12a90", "#e16462", "#fca636", "#f0f921"
"""This is the bright part of plasma, from low to high. All of it stands out on a photo."""
COUNTS = "#fed976", "#feb24c", "#fd8d3c", "#e31a1c", "#800026"
"""These are of ColorBrewer's YlOrRd, from few to many."""
CLASSES = "#d55e00", "#009e73", "#999999", "#f0e442", "#0072b2", "#cc79a7", "#56b4e9", "#e69f00"
"""These follow Okabe and Ito (2008)."""
HIGHLIGHT = CLASSES[0]
NO_DATA = "#d0d0d0"
PLOT = "#2a6f97", "#c2571a", "#8a949e"
"""A plot shows its data, what they are held against, and its guides in these."""
NAMED = {
    "red": "#d1342f",
    "orange": "#ec8b2b",
    "yellow": "#f0d53c",
    "green": "#4aa34f",
    "blue": "#3f6fd6",
    "brown": "#8a5a36",
    "grey": "#a3a3a3",
    "gray": "#a3a3a3",
    "white": "#f4f4f0",
    "black": "#2b2b2b",
}
"""A class whose phrase names a colour is shown in it."""
