package control

// These verbs have been renamed.
const (
	Look    = Query
	Examine = Diagnose
)
