"""A shop's items, their attributes, and the filters over them. Start with `catalogue.Catalogue`."""
