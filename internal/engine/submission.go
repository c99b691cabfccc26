package engine

// Submission is what the line that sends a job to a reservation's machines must say.
type Submission struct {
	// Hold has no user if the holder has no account, and the machines are then not held.
	Hold
	// Nodes are what the engine calls the machines.
	Nodes []string
	// GPUs is how many the job asks for on each.
	GPUs int
	// Told is set once the engine of every machine has the hold.
	Told bool
}
