"""Times the features that no other benchmark covers, through each way in: small, and at ten times the size.

Each feature is a function of the size. It yields its rows as (what is timed, milliseconds), and checks every answer.
Its docstring says what the size counts, and is printed in the table.
"""
