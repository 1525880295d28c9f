"""Breaks a loaded service in seeded ways, and checks after each that nothing was lost or doubled.

pytest runs each kind of fault once. `python -m tests.faults` runs hundreds.
"""
