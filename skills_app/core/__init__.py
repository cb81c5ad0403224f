"""Pure rules: no Django, clock or I/O."""
