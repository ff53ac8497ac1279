"""The stages, in order."""

SOURCE_STAGES = ("read", "transform", "sparse", "memref", "outline")
STAGES = (*SOURCE_STAGES, "schedule", "lower", "serialize", "runtime-calls", "link")

# A stage's hook is handed one list of steps, or two. Each list is a phase, and runs on one kind of
# unit. This maps each phase to its stage and to its parameter in the hook.
PHASES = {
    **{stage: (stage, "steps") for stage in STAGES[:-2]},
    "foreign": ("lower", "foreign"),
    "packing": ("serialize", "packing"),
    "runtime-calls": ("runtime-calls", "steps"),
    "interface": ("link", "interface"),
    "link": ("link", "steps"),
}
