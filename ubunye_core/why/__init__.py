"""Why a result moved: the paths from its root causes, and where in the data the change sits."""
