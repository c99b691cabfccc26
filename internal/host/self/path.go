package self

import "os"

// Path returns the name of the program's file, for a command that another process is to
// start. Unlike Command, it is of no use once that file has been replaced or deleted.
func Path() (string, error) { return os.Executable() }
