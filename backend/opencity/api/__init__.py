"""The objects that Python users hold. `opencity` exports them."""
