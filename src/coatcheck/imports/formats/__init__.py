"""The file formats that imports come in: CSV, Excel, JSON and TOML. Nothing here knows what the data means."""
