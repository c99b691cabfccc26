package remote

import (
	"testing"
	"time"
)

// python is the system's, which has Jupyter's modules.
const python = "/usr/bin/python3"

// openNotebook returns a way to run a cell.
func (m machine) openNotebook(port string) (run func(code string)) {
	page, run := m.converse(m.Command(python, "/testdata/page.py", port))
	page.AwaitPrinted("open")
	return run
}

func TestCellRunInJupyterIsPresence(t *testing.T) {
	isolate(t, func(m machine) {
		// The server pings each second, and not each 30.
		m.Launch(m.asOwner("/usr/bin/jupyter-notebook", "--no-browser", "--ip=127.0.0.1", "--NotebookApp.token=secret",
			"--NotebookApp.tornado_settings={'ws_ping_interval': 1000, 'ws_ping_timeout': 600000}"))
		m.startSSH(sftpServer)
		m.Launch(m.client("ssh", "-N", "-L", "127.0.0.1:9999:127.0.0.1:8888", "desk"))
		m.awaitPort(8888)
		m.awaitPort(9999)
		direct, tunnelled := m.openNotebook("8888"), m.openNotebook("9999")
		tunnelled(`import time\nwhile not time.sleep(0.2): print("output " * 100)`)
		m.startRun(sleeper)
		for what, run := range map[string]func(string){"a cell": direct, "a cell through a tunnel": tunnelled} {
			m.lend()
			m.staysLent("an idle page, or a running cell's output", 4*time.Second, nothing)
			run("print(6 * 7)")
			m.awaitOwner(what)
		}
	})
}
