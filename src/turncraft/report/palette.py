"""The colours of all figures."""

# Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
OKABE_ITO = ("#0072B2", "#D55E00", "#009E73", "#E69F00", "#56B4E9", "#CC79A7", "#F0E442")
BLUE, VERMILION, GREEN, ORANGE, SKY, PURPLE, YELLOW = OKABE_ITO
BLACK, GREY, PALE = "#222222", "#707070", "#ECECEC"

# (legend label, colour). No palette has a distinguishable colour for each of fifteen algorithms.
FAMILIES = {
    "paper": ("From the paper", BLUE),
    "new": ("New", VERMILION),
    "baseline": ("Baseline", GREEN),
}
