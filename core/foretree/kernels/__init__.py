"""What compiled code needs: the decorators, flat arrays and cache hints."""
