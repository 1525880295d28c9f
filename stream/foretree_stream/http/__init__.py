"""The two HTTP listeners: a public one for browsers and shops, and an admin one for operators."""
