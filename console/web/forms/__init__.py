"""The console's forms, and what makes them safe to send twice or late."""
