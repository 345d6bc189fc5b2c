"""What is published of a record: the summary, the page, exports and write-ups.

`summary.Report` reads the record once and gives every figure as a typed value. `page` lays those
out, `wording` puts them into words, and `ledger` writes the files and checks them. A kind of trial
adds its own part through `section`.

The page's comparison is drawn by its script. `listing` gives that the trials, with how each stands
from `grades`, and the pairs behind each verdict from `contrasts`. The script counts and filters
them, and computes no figure.
"""
