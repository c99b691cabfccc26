package engine

import (
	"errors"
	"fmt"
	"os/exec"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// SettingError is a setting that was written wrongly. Its text names the flag.
type SettingError struct{ error }

// BadSetting returns a SettingError, formatted as by fmt.Errorf.
func BadSetting(format string, args ...any) error { return SettingError{fmt.Errorf(format, args...)} }

// ParseArgs returns a Program's Args. It takes a setting's values as one argument each,
// unless they spell a TOML list, which a variable will have had split at its commas.
func ParseArgs(values []string) ([]string, error) {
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
