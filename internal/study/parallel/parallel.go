// Package parallel spreads the independent parts of a study over all cores.
package parallel

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// For calls work for each number below n, and returns when all are done.
func For(n int, work func(int)) {
	var (
		next    atomic.Int64
		workers sync.WaitGroup
	)
	for range min(n, runtime.GOMAXPROCS(0)) {
		workers.Go(func() {
			for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
				work(i)
			}
		})
	}
	workers.Wait()
}
