// Package internal holds only the test of how its packages may depend on each other.
package internal

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

type layer int

const (
	core layer = iota
	// A tool does I/O for any edge, and knows nothing of sublet.
	tool
	edge
	loop
	script
	command
	testsOnly
)

var layers = map[string]layer{
	"timeline": core, "forecast": core, "policy": core, "lease": core, "health": core, "loadline": core,
	"jobtime": core, "placement": core, "workload": core, "batchsim": core, "preload": core,
	"probe": edge, "imageload": edge, "hubapi": edge, "hub": loop,
	"engine": edge, "sensor": edge, "guest": edge, "warm": edge, "format": edge, "store": edge, "config": edge, "control": edge, "report": edge,
	"statefile": tool, "text": tool, "agent": loop, "demo": script, "cli": command, "testenv": testsOnly,
}

// The core is replayed, so it may not reach anything that differs between runs.
var (
	coreBannedImports = []string{"os", "net", "syscall", "log", "database", "io/ioutil", "crypto/rand", "golang.org/x/sys"}
	coreBannedNames   = []string{
		"time.Now", "time.Since", "time.Until", "time.Sleep", "time.After", "time.AfterFunc", "time.Tick", "time.NewTimer",
		"time.NewTicker", "time.Local", "time.LoadLocation", "fmt.Print", "fmt.Printf", "fmt.Println",
	}
)

// breaches lists the rules that one source file of a package breaks.
func breaches(pkg string, file *ast.File) []string {
	own, placed := layers[pkg]
	if !placed {
		return []string{"the package has no layer in this test"}
	}
	var found []string
	for _, spec := range file.Imports {
		path, _ := strconv.Unquote(spec.Path.Value)
		rest, ours := strings.CutPrefix(path, "sublet/internal/")
		other, _, _ := strings.Cut(rest, "/")
		switch {
		case ours && other != pkg && layers[other] != core && layers[other] >= own:
			found = append(found, path+": imports point only inward, and edges meet in the agent")
		case own == core && slices.ContainsFunc(coreBannedImports, func(ban string) bool { return strings.HasPrefix(path+"/", ban+"/") }):
			found = append(found, path+": the core does no I/O")
		}
	}
	for node := range ast.Preorder(file) {
		if selector, ok := node.(*ast.SelectorExpr); ok && own == core {
			if x, ok := selector.X.(*ast.Ident); ok && slices.Contains(coreBannedNames, x.Name+"."+selector.Sel.Name) {
				found = append(found, x.Name+"."+selector.Sel.Name+": the core is given its time and zone, and prints nothing")
			}
		}
	}
	return found
}

func TestImportsPointOneWay(t *testing.T) {
	err := filepath.WalkDir(".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		pkg, _, _ := strings.Cut(filepath.ToSlash(path), "/")
		for _, breach := range breaches(pkg, file) {
			t.Errorf("%s: %s", path, breach)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestEachRuleCatchesItsBreach(t *testing.T) {
	for pkg, source := range map[string]string{
		"lease": `import "sublet/internal/agent/store"`, "guest": `import "sublet/internal/host/workingset"`, "cli": `import "sublet/test/testenv"`,
		"policy": `import "os/exec"`, "forecast": `var t = time.Now()`, "newcomer": ``,
	} {
		file, err := parser.ParseFile(token.NewFileSet(), "", "package p\n"+source, 0)
		if err != nil || len(breaches(pkg, file)) != 1 {
			t.Errorf("%s with %s: %v, %v", pkg, source, breaches(pkg, file), err)
		}
	}
}
