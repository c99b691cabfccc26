//go:build linux

package release

import (
	"strings"
	"testing"
)

// noteReports runs each command with --json, and notes the keys under its name, which
// is what stands before a bar.
func (s *site) noteReports(lines ...string) {
	s.Helper()
	for _, line := range lines {
		name, rest, _ := strings.Cut(line, " | ")
		s.noteKeys(name+": ", s.decode(s.sublet(name+" "+rest, "--json")))
	}
}

func (s *site) noteHeader(name, table string) {
	header, _, _ := strings.Cut(table, "\n")
	s.note("%s: %s", name, header)
}

func TestKeysOfStudies(t *testing.T) {
	s := newSite(t).in("desk").with("SUBLET_POLICY=hazard")
	s.write("specs.csv", "machine,speed,cores,load\nlab-1,100,4,0.5\nlab-2,120,4,1\n")
	s.noteReports(
		"replay | in/trace.csv --gaps in/gaps.csv --leases leases.csv",
		"replay | in/desk.csv --harvest 70 --compare",
		"replay | in/desk.csv --newcomer 3",
		"forecast | in/trace.csv",
		"forecast | in/desk.csv --from 18:00 --for 13h",
		"forecast | in/trace.csv --score",
		"place | --trace in/trace.csv --machines 2 --for 4h --specs specs.csv --loads in/load.csv",
		"place | --trace in/trace.csv --jobs 9 --for 2h --by 08:00",
		"place | --trace in/trace.csv --machines 2 --for 4h --score",
		"jobs predict | in/jobs.swf --predictions predictions.csv --mark-uncertain",
		"jobs synth | in/jobs.swf --count 2 --compare -o members",
		"jobs simulate | in/jobs.swf --ensemble 2 --desktops in/desk.csv --waits waits.csv",
		"jobs load | in/load.csv --for 4h",
		"jobs loadline | in/runs.csv --load 2 --trial-load 1 --trial-time 1m",
		"jobs loadline | in/runs.csv --ratio 0.2",
		"jobs loadline | in/runs.csv --on a=4 --spare b=0,c=1 --done 0.5 --move-cost 10s",
		"preload simulate | in/requests.csv --machines 4 --events events.csv",
		"preload simulate | in/requests.csv --machines 4 --compare",
		"preload simulate | in/requests.csv --policy vcl --sweep machines=2,4",
		"preload simulate | in/requests.csv --policy vcl --target-wait 5m",
		"preload simulate | --requests 100 --policy none --save-log drawn.csv",
		"preload plan | in/requests.csv --machines 4 --policy opp3",
	)
	for _, file := range []string{"leases.csv", "predictions.csv", "waits.csv", "events.csv", "drawn.csv"} {
		s.noteHeader(file, s.read(file))
	}
	for _, line := range []string{
		"forecast in/desk.csv --csv", "forecast in/desk.csv --for 2h --csv", "convert in/desk.csv", "convert in/requests.csv",
	} {
		s.noteHeader(line, s.sublet(line))
	}
}

func TestKeysOfProbes(t *testing.T) {
	s := newSite(t)
	for _, port := range []string{"7477", "7478"} {
		reflector := s.start("probe reflect --listen 127.0.0.1:" + port)
		s.await("the reflector", func() bool { return strings.Contains(reflector.printed(), port) })
	}
	// One probe alone is never a spike, which would add keys.
	for _, line := range []string{
		"probe cpu | --count 1",
		"probe app | --processes 2 --length 1ms",
		"probe load | --cpu 1 --senders 1 --for 50ms",
		"probe net | 127.0.0.1:7477 --count 1 --timeout 1m",
		"probe ring | 127.0.0.1:7477 127.0.0.1:7478 --count 1 --timeout 1m",
	} {
		s.noteReports(line)
		name, rest, _ := strings.Cut(line, " | ")
		s.noteHeader(name+" --csv", s.sublet(name+" "+rest, "--csv"))
	}
	s.noteReports(
		"probe reflect | --listen 127.0.0.1:0 --for 10ms",
		"probe experiment | --rounds 4 --fit-first 3 --processes 1,2 --max-load 1 --work 10ms",
	)
}

func TestKeysOfTheOwnersCommands(t *testing.T) {
	s := newSite(t).in("new")
	s.noteReports("history import | in/desk.csv --gaps in/gaps.csv", "snapshot | --keep keep -o taken", "restore | taken", "restore | snapshot")
	// The version's other keys depend on how the program was built.
	s.note("version: .version %T", s.report("version")["version"])
	doctor, _, _ := s.try("doctor --json")
	s.noteKeys("doctor: ", s.decode(doctor))
	run := s.start("run --max-pause 2h sleep 600")
	s.awaitStatus("guest_running", true)
	s.noteReports("status", "back | --in 3h", "away | --until 4h", "pause | 1h", "resume")
	run.stop()
	s.noteReports("status", "history forget | --yes")
	s.in("hooks").noteReports("retire")
}
