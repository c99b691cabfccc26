package hub

import (
	"testing"

	"sublet/internal/testenv"
)

func TestMain(m *testing.M) {
	testenv.Seed()
	m.Run()
}
