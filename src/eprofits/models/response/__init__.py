"""Models of what an offer changes, learnt from a randomised campaign."""
