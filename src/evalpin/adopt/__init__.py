"""Writing into a team's own files: a first suite, CI workflows, promoted traces."""
