package guest

import "testing"

const swapsHeader = "Filename\t\t\t\tType\t\tSize\t\tUsed\t\tPriority\n"

func TestOnlySwapOnDiskThatIsFilledBeforeZramIsUsable(t *testing.T) {
	const zram = "/dev/zram0   partition\t8192\t1024\t100\n"
	for swaps, wantKiB := range map[string]int64{
		"":                                     0,
		zram:                                   0,
		"/zram0 partition 8192 0 100\n":        0,
		"/dev/sda2 partition 4096 1024 -2\n":   3072,
		"/var/zram\\040spill file 4096 0 -2\n": 4096,
		"/swapfile (deleted) file 4096 0 -2\n": 4096,
		zram + "/swapfile file 4096 0 -2\n":    0,
		zram + "/swapfile file 4096 0 100\n":   0,
		"/first file 4096 0 101\n" + zram + "/last file 512 0 5\n": 4096,
	} {
		if got := sumSwap(parseSwaps(swapsHeader + swaps)); got.usable != wantKiB<<10 {
			t.Errorf("%q: %+v, want %d KiB usable", swaps, got, wantKiB)
		}
	}
}

func TestSwappedPagesCountByTheirShareOfZram(t *testing.T) {
	guest := footprint{private: 10, swapped: 300}
	for s, want := range map[swap]int64{{}: 10, {used: 900}: 10, {used: 600, compressed: 200}: 110, {used: 100, compressed: 50}: 60} {
		if got := guest.held(s); got != want {
			t.Errorf("%+v: got %d, want %d", s, got, want)
		}
	}
}

func FuzzParseSwaps(f *testing.F) {
	f.Add([]byte(swapsHeader + "/dev/zram0 partition 8192 1024 100\n/swap\\040file (deleted) file 4096 0 -2\n"))
	f.Fuzz(func(t *testing.T, text []byte) {
		for _, area := range parseSwaps(string(text)) {
			if s := sumSwap([]swapArea{area}); s.usable < 0 || s.usable > s.total || area.zram != "" && s.freesMemory() {
				t.Errorf("%+v became %+v", area, s)
			}
		}
	})
}
