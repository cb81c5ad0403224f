"""One module for each page, each with its own `urlpatterns`."""
