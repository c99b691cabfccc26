package policy

// Hear is the old name of ApplyAdvice.
var Hear = ApplyAdvice
