"""What labels a value: a field's name, a column's heading, an assignment."""
