"""Files as sources and targets. Only `options`, `places` and `versions` import no pandas."""
