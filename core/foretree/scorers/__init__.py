"""Scorers turn stored sessions and a query into ranked items. They share `scorer.Scorer`."""
