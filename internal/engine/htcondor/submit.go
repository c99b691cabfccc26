package htcondor

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"sublet/internal/engine"
)

var machineName = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9._-]{0,252}$`)

// SubmitLine returns a shell command that submits job.sub to the machines of a
// hold, from its start. It keeps the file's own requirements. A name that is not
// a host's is left out, since the shell, condor_submit and the ClassAd parser each
// read the line. It is empty if no machine is left.
func SubmitLine(s engine.Submission) string {
	nodes := slices.DeleteFunc(slices.Clone(s.Nodes), func(name string) bool { return !machineName.MatchString(name) })
	if len(nodes) == 0 {
		return ""
	}
	gpus := ""
	if s.GPUs > 0 {
		gpus = fmt.Sprintf(" -append request_gpus=%d", s.GPUs)
	}
	return fmt.Sprintf(`condor_submit job.sub%s -append 'requirements = ($(requirements:true)) && time() >= %d && stringListIMember(TARGET.Machine, "%s")'`,
		gpus, s.Start.Unix(), strings.Join(nodes, ","))
}
