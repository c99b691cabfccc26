//go:build linux

package manual

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"time"

	"sublet/test/desk"
	"sublet/test/testenv"
)

// WriteSamples generates the files that the pages take their readers to have.
func WriteSamples(d *desk.Desk) {
	const local = "2006-01-02T15:04:05"
	var logins, trace, jobs, requests strings.Builder
	logins.WriteString("Computer;User;Login;Logout\r\n")
	trace.WriteString("machine,start,end\n")
	lab := testenv.Lab(8, 35)
	for _, machine := range lab {
		for _, span := range machine.Presences {
			fmt.Fprintf(&logins, "%s;someone;%s;%s\r\n", machine.Name, span.Start.Format(time.DateTime), span.End.Format(time.DateTime))
			fmt.Fprintf(&trace, "%s,%s,%s\n", machine.Name, span.Start.Format(time.RFC3339), span.End.Format(time.RFC3339))
		}
	}
	jobs.WriteString("JobID|JobName|User|Submit|Start|End|NCPUS|Timelimit|State\n")
	requests.WriteString("arrival,image,duration_s\n")
	random, at := rand.New(rand.NewPCG(1, 1)), lab.Extent().Start
	for n := range 500 {
		at = at.Add(time.Duration(random.IntN(3600)) * time.Second)
		user := random.IntN(4)
		run := time.Duration((user+1)*(1500+random.IntN(600))) * time.Second
		fmt.Fprintf(&jobs, "%d|job%d|user%d|%s|%s|%s|%d|04:00:00|COMPLETED\n", n+1, user, user, at.Format(local), at.Format(local), at.Add(run).Format(local), 2<<user)
		fmt.Fprintf(&requests, "%s,image%d,%.0f\n", at.Format(time.RFC3339), user, run.Seconds())
	}
	var load strings.Builder
	load.WriteString("machine,time,load\n")
	for hour := range 72 {
		fmt.Fprintf(&load, "desk,%s,%.2f\n", at.Add(time.Duration(hour)*time.Hour).Format(time.RFC3339), random.Float64())
	}
	var wtmp testenv.Wtmp
	wtmp.Login("tty7", "owner", at)
	wtmp.Logout("tty7", at.Add(time.Hour))
	d.Must(os.Mkdir(d.Keep+"/thesis", 0o755))
	for name, content := range map[string]string{
		"logins.csv": logins.String(), "lab.csv": trace.String(), "jobs.txt": jobs.String(), "requests.csv": requests.String(),
		"runs.csv": "load,seconds\n0,100\n1,205\n2,290\n3,410\n", "Makefile": "all:\n\t@echo the thesis is built\n",
		"load.csv": load.String(), "wtmp": string(wtmp), "keep/thesis/chapter": "words\n", "debian.qcow2": "a generated disk\n",
		"classes.ics": string(desk.Calendar(at, time.Hour)), "holidays.ics": string(desk.Calendar(at, 48*time.Hour)),
		"specs.csv": "machine,speed,cores,load\nlab-m0000,1,8,0\n", "times.csv": "image,load_time_s\nimage0,60\n",
		"machines.csv": "machine,state,image\npc1,empty,\npc2,ready,image1\n",
	} {
		d.Must(os.WriteFile(d.Dir+"/"+name, []byte(content), 0o644))
	}
}
