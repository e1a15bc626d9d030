"""`envcheck suggest`: the newest releases that a machine can run. A plain check does not import this."""
