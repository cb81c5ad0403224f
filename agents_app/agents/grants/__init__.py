"""End users' own OAuth grants for `per_user` connections, and the links with which they give them."""
