"""The object behind a table's handle, and the stores in which its entries live."""
