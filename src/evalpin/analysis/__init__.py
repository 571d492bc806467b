"""What a set of runs says: flips, attribution, history."""
