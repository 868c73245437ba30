"""English function words, by key."""

# These require a complement, so no summary ends with one. Particles such as "up" and "out" are not listed.
INCOMPLETE_ENDINGS = frozenset(
    """a about after against among an and as at because before between but by during for from if in into its
    of on onto or per than that the their to toward towards under until upon via vs when which while with
    without""".split()  # noqa: SIM905
)
FUNCTION_WORDS = INCOMPLETE_ENDINGS | frozenset(
    """all any are be been both can could did do does each had has have he her his i is it may more no not
    off our out over she should since so some such them then there these they this those unlike up was we
    were what who will would you""".split()  # noqa: SIM905
)
