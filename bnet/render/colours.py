"""The colours of diagrams and charts. No meaning rests on colour alone."""

# Blue, orange and the rest of `COLOURS` are from Okabe and Ito's palette for colour-blind readers.
BLUE = "#0072B2"
ORANGE = "#E69F00"
VERMILION = "#D55E00"
COLOURS = (BLUE, ORANGE, "#009E73", "#CC79A7", "#56B4E9", VERMILION)

PALE_BLUE = "#EAF3FA"
PALE_ORANGE = "#FDF0D5"
PALE_GREEN = "#E0F3EC"
PALE_PINK = "#F9EBF2"
PALE_GREY = "#E6E6E6"
LIGHT_GREY = "#B8C0C6"
GREY = "#5F6B73"
INK = "#2B3A45"
