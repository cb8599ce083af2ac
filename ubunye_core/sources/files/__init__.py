"""Files as sources and targets. `options` and `locations` are light: they import no pandas."""
