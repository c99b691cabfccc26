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
	for name, content := range map[string]string{
		"logins.csv": logins.String(), "lab.csv": trace.String(), "jobs.txt": jobs.String(), "requests.csv": requests.String(),
		"runs.csv": "load,seconds\n0,100\n1,205\n2,290\n3,410\n", "Makefile": "all:\n\t@echo the thesis is built\n",
	} {
		d.Must(os.WriteFile(d.Dir+"/"+name, []byte(content), 0o644))
	}
}
