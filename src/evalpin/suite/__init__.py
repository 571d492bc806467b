"""Cases, judges, rubrics and settings, parsed from a snapshot."""
