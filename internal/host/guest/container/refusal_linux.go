package container

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var (
	shells  = []string{"sh", "bash", "dash", "zsh", "ksh"}
	clients = []string{"docker", "docker-compose", "podman", "podman-remote", "podman-compose"}
	// elevators run a command as root, and with another environment.
	elevators = []string{"sudo", "doas", "pkexec", "run0"}
	// prefixes are words that a command may follow.
	prefixes = []string{
		"if", "then", "elif", "else", "while", "until", "do", "!", "{",
		"exec", "env", "export", "time", "timeout", "nice", "nohup", "setsid", "xargs", "parallel",
	}
	// starters are the commands of a client that start a container, and groups those that
	// may come before one.
	starters = []string{"run", "start", "restart", "up", "play"}
	groups   = []string{"container", "compose", "pod", "kube"}
	// switches are the options of a client that take no value.
	switches = []string{"-D", "--debug", "--tls", "--tlsverify", "-r", "--remote", "--syslog", "--transient-store"}

	assignment = regexp.MustCompile(`^[A-Za-z_]\w*=`)
	// token matches a comment, a word with its quotes, or what parts two commands.
	token   = regexp.MustCompile(`(?s)#[^\n]*|(?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|[^\s;&|()` + "`" + `])+|[\n;&|()` + "`]")
	unquote = strings.NewReplacer(`"`, "", `'`, "")
)

// nestingLimit is how many scripts deep the check looks, and scriptLimit at how many in all.
const nestingLimit, scriptLimit = 4, 64

// split returns the simple commands of a shell script. It expands nothing.
func split(script string) (commands [][]string) {
	var words []string
	script = strings.NewReplacer("\\\r\n", "", "\\\n", "").Replace(script)
	for _, word := range token.FindAllString(script+"\n", -1) {
		switch {
		case word[0] == '#':
		case !strings.Contains(commandSeparators, word):
			words = append(words, unquote.Replace(word))
		case len(words) > 0:
			commands, words = append(commands, words), nil
		}
	}
	return commands
}

// check refuses a job whose command, or a shell script that it runs, plainly starts a
// container on this machine that could not be frozen.
func (j Job) check() error {
	c := checker{Job: j}
	return c.command(j.Command, false, 0)
}

// checker follows a job's commands in order.
type checker struct {
	Job
	// set has the variables that the commands have assigned.
	set     Job
	scripts int
}

func (c *checker) command(words []string, elevated bool, depth int) error {
	// Among the arguments of a prefix, any word may be the command.
	prefixed := false
	for i, word := range words {
		switch name := filepath.Base(word); {
		case assignment.MatchString(word):
			c.set.Env = append(c.set.Env, word)
		case slices.Contains(elevators, name):
			elevated, prefixed = true, true
		case slices.Contains(prefixes, name):
			prefixed = true
		case slices.Contains(clients, name):
			return c.client(name, words[i+1:], elevated)
		case slices.Contains(shells, name) || word == "source" || word == ".":
			return c.script(c.shellInput(words[i+1:]), elevated, depth)
		case !prefixed || strings.Contains(word, "/"):
			return c.script(c.shellScript(word), elevated, depth)
		case name == "echo" || name == "printf":
			return nil
		}
	}
	return nil
}

func (c *checker) script(text string, elevated bool, depth int) error {
	if text == "" || depth == nestingLimit || c.scripts == scriptLimit {
		return nil
	}
	c.scripts++
	for _, words := range split(text) {
		before := c.set.Env
		if err := c.command(words, elevated, depth+1); err != nil {
			return err
		}
		// An assignment before a command holds for that command alone.
		if words[0] != "export" && !assignment.MatchString(words[len(words)-1]) {
			c.set.Env = before
		}
	}
	return nil
}

// shellInput returns the script that a shell with these arguments runs.
func (c *checker) shellInput(args []string) string {
	inline := false
	for _, arg := range args {
		switch {
		case strings.HasPrefix(arg, "-"):
			inline = inline || !strings.HasPrefix(arg, "--") && strings.Contains(arg, "c")
		case arg == "pipefail":
		case inline:
			return arg
		default:
			return string(c.read(arg, fileLimit))
		}
	}
	return ""
}

// shellScript returns the text of a program that is named by its path, if it is for a shell.
func (c *checker) shellScript(path string) string {
	if !strings.Contains(path, "/") {
		return ""
	}
	line, _, _ := bytes.Cut(c.read(path, 256), []byte("\n"))
	interpreter, found := strings.CutPrefix(string(line), "#!")
	isShell := func(word string) bool { return slices.Contains(shells, filepath.Base(word)) }
	if !found || !slices.ContainsFunc(strings.Fields(interpreter), isShell) {
		return ""
	}
	return string(c.read(path, fileLimit))
}

// parseClient returns the options before a client's command, and that command.
func parseClient(args []string) (options map[string]string, command string) {
	options = map[string]string{}
	for i := 0; i < len(args); i++ {
		name, value, joined := strings.Cut(args[i], "=")
		switch {
		case slices.Contains(groups, args[i]):
			continue
		case !strings.HasPrefix(name, "-"):
			return options, args[i]
		case slices.Contains(switches, name):
			value = cmp.Or(value, "true")
		case !joined && i+1 < len(args):
			i++
			value = args[i]
		}
		options[name] = value
	}
	return options, ""
}

func (c *checker) client(name string, args []string, elevated bool) error {
	options, command := parseClient(args)
	if !slices.Contains(starters, command) {
		return nil
	}
	isRoot := c.User == nil && os.Geteuid() == 0 || c.User != nil && c.User.Uid == 0
	var err error
	switch isDocker := strings.HasPrefix(name, "docker"); {
	case elevated && isDocker:
		err = errors.New("it is started as another user; leave out sudo, and join the group docker or submit the job as root")
	case elevated && !isRoot:
		err = errors.New("it is started as another user; leave out sudo, or submit the job as root")
	case isDocker:
		err = c.checkDocker(options)
	default:
		err = c.checkPodman(name, options)
	}
	if err != nil {
		return fmt.Errorf("the container of `%s %s` could not be frozen: %w", name, command, err)
	}
	return nil
}

func (c *checker) checkDocker(options map[string]string) error {
	named := options["-H"] + options["--host"]
	if context := options["-c"] + options["--context"]; context != "" && context != "default" {
		named = c.contextAddress(context)
	}
	return c.checkAddress(dockerHost, named, c.dockerAddress())
}

func (c *checker) checkPodman(name string, options map[string]string) error {
	named := options["--url"] + options["-H"] + options["--host"]
	remote := name == "podman-remote" || options["-r"] == "true" || options["--remote"] == "true"
	connection := options["-c"] + options["--connection"] + c.getenv("CONTAINER_CONNECTION")
	if remote && named+connection+c.getenv(podmanHost)+c.set.getenv(podmanHost) == "" {
		return fmt.Errorf("it goes to podman's service unseen; use podman without --remote, or set %s before you submit the job", podmanHost)
	}
	return c.checkAddress(podmanHost, named, c.getenv(podmanHost))
}

// checkAddress is given the daemon that a command names, and the one that the job inherits.
func (c *checker) checkAddress(variable, named, inherited string) error {
	if named == "" {
		named = c.set.getenv(variable)
	}
	switch {
	case isLocal(named):
		return fmt.Errorf("the job names the daemon %q itself; set %s to its unix socket before you submit the job instead", named, variable)
	case named == "" && isLocal(inherited) && !strings.HasPrefix(inherited, "unix://"):
		return fmt.Errorf("the daemon %q is reached over the network; set %s to its unix socket", inherited, variable)
	}
	return nil
}

// commandSeparators are the characters after which a shell expects a command.
const commandSeparators = "\n;&|()`"
