"""The stage `schedule`: the general mapping of a derived kernel's iterations to threads."""
