"""For `mitmdump -s addons/vance.py --set vance_record=FILE`, in reverse or regular proxy mode."""

from vance_inspect.proxy.addon import VanceAddon

addons = [VanceAddon()]
