"""From members to an ensemble: switching labels, fitting and voting."""
