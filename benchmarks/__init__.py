"""Each module times one part of foretree beside its peer or its ceiling. See `harness`."""
