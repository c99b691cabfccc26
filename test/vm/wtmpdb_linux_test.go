//go:build vm

package vm_test

import (
	"os/exec"
	"strings"
	"testing"

	"sublet/test/testenv"
)

// Debian's own programs write the records here, through PAM, as the guest's clock is
// moved through four days. The third ends in a crash.
const fourDays = `set -eu; export TZ=UTC
now=$(date +%s); trap 'date -s @$now >/dev/null' EXIT
rm -f /var/log/wtmp /var/log/wtmp.db
printf '%s\n' 'auth required pam_permit.so' 'account required pam_permit.so' 'session required pam_wtmpdb.so' > /etc/pam.d/runuser
at() { date -s "2025-07-0$1 $2" >/dev/null; }
session() { runuser -u root -- sh -c "$1" <>/dev/tty2 >&0 2>&0; }
for day in 1 2 3 4; do
	at $day 07:50; wtmpdb boot
	at $day 08:00
	if [ $day = 3 ]; then session 'kill -KILL $PPID' || continue; fi
	session "date -s '2025-07-0$day 12:00'"
	at $day 12:30; wtmpdb shutdown
done
cd /var/tmp
for form in -F --time-format=iso '-F -x' '-F -a' '-F -w'; do
	last $form > last.txt
	cat last.txt >&2
	sublet convert last.txt --tz UTC --machine-name pc | cut -c -19,24-40 > from-last.csv
	sublet convert /var/log/wtmp.db --tz UTC --machine-name pc | cut -c -19,24-40 | cmp - from-last.csv
done
cat from-last.csv
timeout 20 sublet agent --state-dir seeded || true
sublet history export --state-dir seeded --tz UTC`

func TestVMARealWtmpdbIsReadAndSeedsTheHistory(t *testing.T) {
	testenv.InVM(t)
	var said strings.Builder
	script := exec.Command("sh", "-c", fourDays+" 2>&1")
	script.Stderr = &said
	output, err := script.Output()
	if t.Logf("%s\n%s", &said, output); err != nil {
		t.Fatal(err)
	}
	const want = `pc,2025-07-01T08:00,2025-07-01T12:00
pc,2025-07-02T08:00,2025-07-02T12:00
pc,2025-07-03T08:00,2025-07-03T08:01
pc,2025-07-04T08:00,2025-07-04T12:00
`
	if _, seeded, found := strings.Cut(string(output), want); !found || !strings.Contains(seeded, ",2025-07-02T08:00:0") {
		t.Error("the trace or the seeded history lacks a day")
	}
}
