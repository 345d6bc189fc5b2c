"""From a corpus to the package for one question. The same inputs always give the same bytes.

`corpus` reads the sources into linked records, `index` ranks them for the question, and `build`
takes the best matches, and whatever qualifies them, until the budget is spent.
"""
