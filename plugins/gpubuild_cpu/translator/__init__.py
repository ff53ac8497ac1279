"""From the functions of a PTX module to the operations of the device."""
