"""Template tags and filters, in the folder where Django looks for them."""
