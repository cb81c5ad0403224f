"""The pages, grouped by subject. Each module declares its own `urlpatterns`."""
