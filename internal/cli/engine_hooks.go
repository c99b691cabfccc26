package cli

import (
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"time"

	"github.com/pelletier/go-toml/v2"
	"github.com/spf13/cobra"

	"sublet/internal/cli/settings"
	"sublet/internal/engine"
	"sublet/internal/engine/hooks"
)

// maxHookTimeout is within the time that the agent gives any call of an engine.
const maxHookTimeout = 20 * time.Second

type hooksFlags struct {
	options hooks.Options
	jobs    []string
}

func (*hooksFlags) name() string { return "hooks" }

// hookFlag is the flag of one hook.
type hookFlag struct {
	name, usage string
	args        *[]string
}

func (o hookFlag) required() bool { return o.name == "lend-hook" || o.name == "reclaim-hook" }

func hookFlags(o *hooks.Options) []hookFlag {
	return []hookFlag{
		{"lend-hook", "`program` to run when a lease begins, or a list with its arguments: '[\"kubectl\", \"uncordon\", \"desk1\"]'", &o.Lend},
		{"reclaim-hook", "`program` or list to run when a lease ends", &o.Reclaim},
		{"renew-hook", "`program` or list to run about every 10 s of a lease", &o.Renew},
		{"evict-hook", "`program` or list that ends a frozen job (default: kill the job)", &o.Evict},
		{"retire-hook", "`program` or list to run when sublet is retired or removed (default: the lend hook)", &o.Retire},
	}
}

func (h *hooksFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	for _, hook := range hookFlags(&h.options) {
		flags.StringArrayVar(hook.args, hook.name, nil, hook.usage)
		settings.Mark(flags, hook.name)
	}
	h.options.Timeout = maxHookTimeout
	durationFlag(cmd, &h.options.Timeout, "hook-timeout", "kill a hook that runs for longer than this")
	flags.StringArrayVar(&h.jobs, "hook-jobs", nil, "`source` of the jobs to freeze before the reclaim hook: user:NAME, cgroup:PATH or children:PIDFILE; may be repeated")
	flags.BoolVar(&h.options.EndsJobs, "hook-ends-jobs", false, "the reclaim hook asks the jobs to exit, so thaw them after it")
	settings.Mark(flags, "hook-timeout", "hook-jobs", "hook-ends-jobs")
}

func (h *hooksFlags) open(stateDir string) (engine.Engine, error) {
	options := h.options
	options.StateDir = stateDir
	for _, hook := range hookFlags(&options) {
		var err error
		if *hook.args, err = argumentList(*hook.args); err != nil {
			return nil, usagef("--%s: %w", hook.name, err)
		}
		if len(*hook.args) == 0 && hook.required() {
			return nil, usagef(`--engine hooks needs --%s; "sublet setup hooks" prints an example`, hook.name)
		}
	}
	for _, text := range h.jobs {
		source, err := hooks.ParseSource(text)
		if err != nil {
			return nil, usagef("--hook-jobs: %w", err)
		}
		options.Jobs = append(options.Jobs, source)
	}
	switch {
	case options.Timeout <= 0 || options.Timeout > maxHookTimeout:
		return nil, usagef("--hook-timeout: give more than 0 and at most %v; a hook should start slow work, and not wait for it", maxHookTimeout)
	case len(options.Jobs) == 0 && (len(options.Evict) > 0 || options.EndsJobs):
		return nil, usagef("--evict-hook and --hook-ends-jobs are about frozen jobs, so they need --hook-jobs")
	}
	return hooks.New(options), nil
}

// argumentList takes a flag's values as one argument each, unless they spell a
// TOML list, which a variable will have had split at its commas.
func argumentList(values []string) ([]string, error) {
	if len(values) > 0 && values[0] != "[" && strings.HasPrefix(values[0], "[") {
		text := strings.Join(values, ",")
		var parsed struct{ List []string }
		if err := toml.NewDecoder(strings.NewReader("List = " + text)).DisallowUnknownFields().Decode(&parsed); err != nil {
			return nil, fmt.Errorf(`%s is not a list of strings like ["program", "argument"]`, text)
		}
		values = parsed.List
	}
	if len(values) == 0 {
		return nil, nil
	}
	if values[0] == "" {
		return nil, errors.New("the program's name is empty")
	}
	if _, err := exec.LookPath(values[0]); err != nil && strings.ContainsAny(values[0], " \t\n") {
		return nil, fmt.Errorf(`there is no program %q; no shell reads a hook, so write a list like ["program", "argument"]`, values[0])
	}
	return values, nil
}

func (*hooksFlags) setup(w io.Writer) error {
	_, err := io.WriteString(w, `# For sublet's config.toml. Put your own programs in place of these.
engine = "hooks"

# Each hook is an argument list, which no shell reads. It must be safe to run
# twice, and finds the lease in the variables SUBLET_LEASE_*.
lend-hook = ["systemctl", "start", "worker.service"]
reclaim-hook = ["systemctl", "stop", "--no-block", "worker.service"]
# Without this, removing sublet runs the lend hook.
retire-hook = ["true"]
hook-timeout = "20s"

# These processes are frozen at the owner's first input, before the reclaim hook
# runs: user:NAME, cgroup:PATH or children:PIDFILE.
hook-jobs = ["cgroup:system.slice/worker.service"]

# The reclaim hook above asks them to exit, so they are thawed after it.
hook-ends-jobs = true
`)
	return err
}
