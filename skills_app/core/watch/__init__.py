"""The rules for live versions: when one is failing, and when there is enough proof to roll it back."""
