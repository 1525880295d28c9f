"""`foretree demo --web`: a shop to click around in, beside what foretree makes of each click."""
