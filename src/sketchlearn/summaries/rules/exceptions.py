"""How many exceptions a rule between columns may have, and still be taken to hold."""

MOST_SHARE = 0.005  # of the rows that it applies to; real tables have slips
# Of the rows that would break it if its columns had nothing to do with each other. Otherwise any
# two columns that are nearly always zero would pass for equal.
MOST_OF_CHANCE = 0.03
LEAST_EVIDENCE = 12  # rows of the pilot that would then break it


def allowed_share(by_chance: float) -> float:
    return min(MOST_SHARE, MOST_OF_CHANCE * by_chance)
