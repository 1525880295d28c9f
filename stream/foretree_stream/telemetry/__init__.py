"""What a service says about itself: log lines, metrics and sampled outcomes."""
