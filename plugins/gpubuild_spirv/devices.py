"""This machine's Vulkan devices, numbered as the driver in `vulkan/` numbers them."""

from __future__ import annotations

import ctypes
import struct

from gpubuild.api import Device, MissingError

_VERSION = 1 << 22 | 3 << 12
_PROPERTIES_BYTES = 824
_SOFTWARE = 4  # VK_PHYSICAL_DEVICE_TYPE_CPU


def list_devices() -> list[Device]:
    try:
        vulkan = ctypes.CDLL("libvulkan.so.1")
    except OSError:
        raise MissingError("Vulkan's loader, libvulkan.so.1, is not installed") from None
    # A VkApplicationInfo and a VkInstanceCreateInfo.
    application = ctypes.create_string_buffer(struct.pack("IPPIPII", 0, 0, 0, 0, 0, 0, _VERSION))
    request = struct.pack("IPIPIPIP", 1, 0, 0, ctypes.addressof(application), 0, 0, 0, 0)
    instance = ctypes.c_void_p()
    if result := vulkan.vkCreateInstance(request, None, ctypes.byref(instance)):
        raise MissingError(f"no Vulkan driver is installed, or none works (VkResult {result})")
    handles = (ctypes.c_void_p * 64)()
    count = ctypes.c_uint32(len(handles))
    if vulkan.vkEnumeratePhysicalDevices(instance, ctypes.byref(count), handles) < 0:
        count.value = 0
    devices = []
    for ordinal in range(count.value):
        properties = ctypes.create_string_buffer(_PROPERTIES_BYTES)
        vulkan.vkGetPhysicalDeviceProperties(ctypes.c_void_p(handles[ordinal]), properties)
        version, kind, name = struct.unpack_from("I12xI256s", properties)
        model = name.partition(b"\0")[0].decode(errors="replace")
        model += ", in software" if kind == _SOFTWARE else ""
        model += ", which lacks Vulkan 1.3" if version < _VERSION else ""
        devices.append(Device(ordinal, model, "vulkan"))
    vulkan.vkDestroyInstance(instance, None)
    if not devices:
        raise MissingError("Vulkan has no device")
    return devices
