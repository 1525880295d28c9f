"""Next-item prediction from a Compact Prediction Tree."""
