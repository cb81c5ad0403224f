"""The endpoints, grouped by subject. Each module declares its own `urlpatterns`, and its name is their OpenAPI tag."""
