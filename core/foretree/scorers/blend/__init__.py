"""The default scorer: stored sessions vote, and a small network turns votes into probabilities.

`transitions` and `neighbours` cast votes into a `table`, and `voting` runs them over the shards.
`related` adds a second hop. `features` describes a `shortlist` and its `census` to the `network`,
which goes on `learning`. `ranking` joins the steps.
"""

from foretree.scorers.blend.scorer import Blend

__all__ = ["Blend"]
