"""One module per subject, each with its own `urlpatterns`."""
