"""The Triton backend: one program per member, its weights in registers for a whole chunk."""
