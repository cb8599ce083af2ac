"""Values."""

from ubunye_core.plugins.values import ValueAdapter


class ObjectAdapter(ValueAdapter):
    name = "object"
    classes = ("builtins.object",)


ADAPTERS = (ObjectAdapter(),)
