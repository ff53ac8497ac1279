"""Storage formats: their levels and arrays, and how to traverse, construct and check them."""
