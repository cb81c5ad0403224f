"""The Django project and every way in: pages, the management API, the runtime API and the command line."""
