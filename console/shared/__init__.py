"""What more than one way in needs, since pages and the two APIs never import each other."""
