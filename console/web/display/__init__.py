"""What templates draw: labels, charts, the menu and paging."""
