"""Having a model draft better descriptions, and testing them on cases that it was not shown."""
