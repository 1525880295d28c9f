"""How sessions get into the store, and how the scorer's weights are tuned on the way."""
