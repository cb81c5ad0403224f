"""Stored skills: finding and searching them, their bundled files, their groups, and advice on them."""
