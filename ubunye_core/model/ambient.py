"""The labels of ambient inputs: those that a task takes from its process, and not from a name."""

# Followed by the variable's name. These are hidden parameters, as the value may be a secret.
ENVIRONMENT_VARIABLE = "environment variable "
# Followed by the library, as in "random state (numpy)". These are parameters.
RANDOM_STATE = "random state"


def is_ambient(label: str) -> bool:
    return label.startswith((ENVIRONMENT_VARIABLE, f"{RANDOM_STATE} ("))
