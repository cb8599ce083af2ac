"""Files as sources and targets. `options` and `places` are light: they import no pandas."""
