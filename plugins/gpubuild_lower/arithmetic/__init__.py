"""Math functions, conversions, minifloats and rounding."""
