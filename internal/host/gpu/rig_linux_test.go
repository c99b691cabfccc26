package gpu

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// rig is a made-up machine. Its files follow the kernel's and NVIDIA's documents, and none
// was recorded from a real card.
type rig struct {
	*testing.T
	*machine
	cards int
}

func newRig(t *testing.T) *rig {
	r := &rig{T: t, machine: newMachine(t.TempDir())}
	r.smi.program = filepath.Join(r.root, "nvidia-smi")
	return r
}

func (r *rig) place(name string) string {
	path := filepath.Join(r.root, name)
	r.must(os.MkdirAll(filepath.Dir(path), 0o755))
	return path
}

func (r *rig) must(err error) {
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) write(name string, text any) {
	r.must(os.WriteFile(r.place(name), []byte(fmt.Sprintln(text)), 0o755))
}

func (r *rig) link(name, target string) { r.must(os.Symlink(target, r.place(name))) }

func (r *rig) set(id, name string, value any) { r.write("sys/bus/pci/devices/"+id+"/"+name, value) }

// drm adds a card, and returns its render node.
func (r *rig) drm(id, driver string, memory int64) string {
	node := fmt.Sprint("renderD", 128+r.cards)
	r.cards++
	r.set(id, "drm/"+node+"/dev", "")
	r.set(id, "mem_info_vram_total", memory)
	r.link("sys/bus/pci/devices/"+id+"/driver", "../../drivers/"+driver)
	r.link("sys/class/drm/"+node+"/device", "../../../bus/pci/devices/"+id)
	return "/dev/dri/" + node
}

// nvidia adds a card under NVIDIA's own driver, and returns its node.
func (r *rig) nvidia(id string, minor int) string {
	r.drm(id, "nvidia", 0)
	r.write("proc/driver/nvidia/gpus/"+id+"/information",
		fmt.Sprintf("Model: \t\t Made Up\nGPU UUID: \t GPU-%[1]d%[1]dab-cd\nBus Location: \t %[2]s\nDevice Minor: \t %[1]d", minor, id))
	node := fmt.Sprint("/dev/nvidia", minor)
	r.write(node, "")
	return node
}

// process adds one that has some files open, from descriptor 3 on.
func (r *rig) process(pid int, name string, files ...string) {
	r.write(fmt.Sprintf("proc/%d/comm", pid), name)
	for i, file := range files {
		r.link(fmt.Sprintf("proc/%d/fd/%d", pid, 3+i), file)
	}
}

// fdinfo describes a process's first file.
func (r *rig) fdinfo(pid, client int, lines string) {
	r.write(fmt.Sprintf("proc/%d/fdinfo/3", pid), fmt.Sprintf("pos:\t0\ndrm-driver:\tmadeup\ndrm-client-id:\t%d\n%s", client, lines))
}

// answer makes nvidia-smi a script, which can call table to print pmon's heading.
func (r *rig) answer(script string) {
	r.write("nvidia-smi", `#!/bin/sh
echo "$*" >> "$0.calls"
table() {
	echo '# gpu   pid  type   sm  mem  enc  dec  jpg  ofa   fb ccpm  command'
	echo '# Idx     #   C/G    %    %    %    %    %    %   MB   MB  name'
	printf '%s\n' "$@"
}
`+script)
}

func (r *rig) calls() int {
	text, _ := os.ReadFile(r.smi.program + ".calls")
	return strings.Count(string(text), "\n")
}
