"""A skill's definition: its fields, what they must satisfy, and how two of them differ."""
