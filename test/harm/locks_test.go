//go:build linux

package harm

import (
	"os"
	"syscall"
	"testing"
	"time"

	"sublet/internal/host/guest/locks"
	"sublet/internal/model/lease"
	"sublet/test/testenv"
)

const (
	database   = `sqlite3 db 'create table t(x)'`
	inWAL      = `sqlite3 db 'pragma journal_mode=wal' 'create table t(x)'`
	insert     = `sqlite3 db 'insert into t values(0)'`
	repository = `git init -qb main r; cd r; git config user.name Owner; git config user.email owner@localhost; echo 1 >f; git add f; git commit -qm one
		printf '#!/bin/sh\nexec "$DESK/at" lock\n' >hook; chmod +x hook; `
)

func TestTheOwnerIsNotLockedOut(t *testing.T) {
	const transaction = `sqlite3 db 'begin immediate' 'insert into t values(1)' '.shell ./at lock' commit '.shell ./at end'`
	for name, c := range map[string]struct{ before, job, owner string }{
		"sqlite":     {database, transaction, insert},
		"sqlite WAL": {inWAL, transaction, insert},
		"flock":      {":", `flock f ./at lock; ./at end`, `flock -n f true`},
		"git commit": {repository + `mv hook .git/hooks/pre-commit; echo 2 >f`, `git -C r commit -qam two && ./at end`, `cd r; echo 3 >g; git add g`},
		"git ref":    {repository + `mv hook .git/hooks/reference-transaction`, `git -C r branch topic && ./at end`, `git -C r branch -D topic`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			o := newOwner(t, "sqlite3", "flock", "git")
			o.do(c.before)
			job := o.run(c.job)
			o.reach("lock")
			o.Press()
			o.Await(lease.Present)
			o.pass("lock")
			o.awaitFrozen()
			o.do(c.owner)
			o.pass("end")
			o.finish(job)
		})
	}
}

func TestAJobThatLocksAgainAtOnceIsFrozenInBetween(t *testing.T) {
	const slowInsert = `insert into t select max(n) from (with recursive c(n) as (select 1 union all select n+1 from c where n<200000) select n from c);`
	for name, c := range map[string]struct{ job, owner string }{
		"flock":  {`while :; do flock f sh -c 'touch at-loop; sleep 0.5' || exit; done`, `flock -n f true`},
		"sqlite": {`touch at-loop; yes "begin immediate; ` + slowInsert + ` commit;" | sqlite3 -bail db`, insert},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			o := newOwner(t, "sqlite3", "flock")
			o.do(database)
			job := o.run(c.job)
			o.reach("loop")
			for range 3 {
				o.Leave()
				testenv.Eventually(t, "the job to run", func() bool { return !o.frozen() })
				o.Await(lease.Lent)
				o.Press()
				o.Await(lease.Present)
				o.awaitFrozen()
				o.do(c.owner)
			}
			job.Signal(syscall.SIGTERM)
			job.ExitStatus()
		})
	}
}

func TestALockHeldThroughoutIsNamedAndWaitedForOnce(t *testing.T) {
	t.Parallel()
	o := newOwner(t, "flock")
	job := o.run(`flock thesis.lock sh -c './at lock; ./at second'`)
	o.reach("lock")
	o.Press()
	job.AwaitPrinted(`lock on "` + o.Dir + `/thesis.lock"`)
	o.awaitFrozen()
	o.Expect(o.Sublet("status"), "thesis.lock")
	o.pass("lock")
	o.Leave()
	o.reach("second")
	o.Press()
	began := time.Now()
	o.awaitFrozen()
	if waited := time.Since(began); waited >= locks.Patience {
		t.Errorf("the second return waited %v for the same lock", waited)
	}
	o.pass("second")
	o.finish(job)
}

// The lock is held for long enough that the job is stepped, and not only let run on.
func TestAJobThatRunsOnForItsLockHasTheSameResult(t *testing.T) {
	t.Parallel()
	o := newOwner(t, "flock", "bash", "xz")
	o.Must(os.WriteFile(o.Dir+"/steps", []byte(`set -em
		trap 'echo signalled' USR1
		touch at-lock
		until test -e past-lock; do sleep 0.05; done
		for i in 1 2 3; do
			(sleep 0.7; echo "step $i") & wait $!
			kill -USR1 $$
			seq 40000 | xz -0 -T3 --block-size=64K | xz -d | cksum
		done`), 0o644))
	job := o.run(`flock f bash steps >result && ./at end`)
	o.reach("lock")
	o.Press()
	o.Await(lease.Present)
	o.pass("lock")
	o.awaitFrozen()
	o.pass("end")
	o.finish(job)
	if got, want := o.do("cat result"), o.do("bash steps"); got != want {
		t.Errorf("the job wrote:\n%s\nand with no freezing:\n%s", got, want)
	}
}
