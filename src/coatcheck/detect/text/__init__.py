"""Reading a text: its normal form, its words, and how values and handles are spelt."""
