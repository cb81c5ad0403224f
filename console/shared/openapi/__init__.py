"""The one OpenAPI document, for the management and runtime APIs."""
