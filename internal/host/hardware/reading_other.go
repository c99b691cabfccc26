//go:build !linux

package hardware

func readSystem(string) Reading { return Reading{} }
