"""Reading a tenant's directory of people, which `people.py` does column by column and row by row."""
