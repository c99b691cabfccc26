package slurm

// Roster is Registry.
type Roster = Registry
