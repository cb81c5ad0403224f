"""Spreadsheets, which people use to write test cases."""
