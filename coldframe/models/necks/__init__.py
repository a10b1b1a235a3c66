"""Networks that mix a backbone's levels."""
