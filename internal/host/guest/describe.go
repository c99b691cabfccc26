package guest

// Check returns the error that Add would give for a fault in the spec itself, such as a
// missing command or folder.
func (s Spec) Check() error {
	_, err := s.settings()
	return err
}

// Spec returns what the keeper knows of the job's command, and of how it is reclaimed.
func (j *Job) Spec() Spec {
	s := j.settings
	spec := Spec{ID: j.id, Command: j.Command(), Dir: string(s.Dir), Signal: s.Signal, Grace: s.Grace}
	if s.Terminate {
		spec.OnReclaim = Terminate
	}
	return spec
}

// TotalBytes returns the size of the machine's memory.
func TotalBytes() int64 { return readMemory().total }
