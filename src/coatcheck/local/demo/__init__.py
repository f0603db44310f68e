"""What `coatcheck demo` sends through a local stack, and how it shows the results."""
