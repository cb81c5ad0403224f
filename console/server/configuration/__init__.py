"""What the settings are made from: environment variables, logging and single sign-on."""
