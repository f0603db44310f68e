"""The Data Map page, on which administrators see what each tenant masks, and change its tier."""
