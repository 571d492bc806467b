"""Rules, stages and sign-offs."""
