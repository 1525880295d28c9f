"""Sequential patterns, frequent itemsets and association rules over the stored sessions."""
