"""Review by a second person: which writes wait, the requests that hold them, and deciding those requests."""
