"""OpenAPI 3.0 to 3.2, and Swagger 2: one skill per operation."""
