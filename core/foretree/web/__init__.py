"""The rules of the web: what a page is called, who is a bot, and what is safe to prefetch."""
