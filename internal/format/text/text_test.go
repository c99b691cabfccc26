package text

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

func TestEveryWayToSaveTextGivesTheSame(t *testing.T) {
	for _, saved := range []string{"é\n\nb", "\ufeffé\r\n\r\nb", "é\r\rb", "\xff\xfe\xe9\x00\r\x00\n\x00\n\x00b\x00", "\xfe\xff\x00\xe9\x00\n\x00\r\x00b"} {
		if got, err := io.ReadAll(iotest.OneByteReader(NewReader(strings.NewReader(saved)))); err != nil || string(got) != "é\n\nb" {
			t.Errorf("%q gave %q, %v", saved, got, err)
		}
	}
}
