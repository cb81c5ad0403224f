"""The rules for live versions: when one is failing, and when that is proof enough to roll it back."""
