"""The default scorer: stored sessions vote, and a small network turns votes into probabilities.

The `windows` of an item's newest sessions are summed into `summaries`, which a `cache` keeps. A
query merges a few of them into `votes`, and draws up a `shortlist`. Its `features` go to the
`network`, which goes on `learning`. `ranking` joins the steps.
"""

from foretree.scorers.blend.scorer import Blend

__all__ = ["Blend"]
