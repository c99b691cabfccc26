package imageload

import (
	"context"
	"errors"
	"slices"
	"testing"
)

// faultyDriver notes its calls, and fails those that it is told to.
type faultyDriver struct {
	calls           []string
	noLoad, noErase error
}

func (*faultyDriver) Name() string      { return "command" }
func (*faultyDriver) Admit(Image) error { return nil }

func (d *faultyDriver) Load(_ context.Context, image Image) (string, error) {
	d.calls = append(d.calls, "load "+image.Name)
	return "", d.noLoad
}

func (d *faultyDriver) Erase(_ context.Context, image Image) error {
	d.calls = append(d.calls, "erase "+image.Name)
	return d.noErase
}

func TestAStandHoldsOnlyTheCopyThatItsTicketNames(t *testing.T) {
	dir, driver, fault := t.TempDir(), new(faultyDriver), errors.New("broken")
	for _, step := range []struct {
		why, orderID, image string
		noLoad, noErase     error
		calls               []string
		holds               string
	}{
		{"a first load", "t1", "a", nil, nil, []string{"load a"}, "t1"},
		{"the same order again", "t1", "a", nil, nil, nil, "t1"},
		{"a fresh copy of the same image", "t2", "a", nil, nil, []string{"erase a", "load a"}, "t2"},
		{"a used copy that cannot be erased", "t3", "a", nil, fault, []string{"erase a"}, ""},
		{"which is not forgotten", "t3", "a", nil, fault, []string{"erase a"}, ""},
		{"however often that fails", "t3", "a", nil, fault, []string{"erase a"}, ""},
		{"a failed load", "t4", "b", fault, nil, []string{"erase a", "load b"}, ""},
		{"of which there is nothing to erase", "t5", "c", nil, fault, []string{"erase b", "load c"}, "t5"},
		{"a name that is an option", "t6", "--all", nil, nil, []string{"erase c"}, ""},
		{"another load", "t7", "d", nil, nil, []string{"load d"}, "t7"},
		{"an order for nothing", "", "", nil, nil, []string{"erase d"}, ""},
	} {
		// Each step has a slot of its own, as after a crash.
		slot, err := OpenSlot(dir, driver)
		must(t, err)
		*driver = faultyDriver{noLoad: step.noLoad, noErase: step.noErase}
		_, err = slot.Put(t.Context(), step.orderID, Image{Name: step.image})
		if holds, _ := slot.Holding(false); holds != step.holds || !slices.Equal(driver.calls, step.calls) || (err == nil) != (holds == step.orderID) {
			t.Errorf("%s: holds %q after %q, with %v", step.why, holds, driver.calls, err)
		}
		must(t, slot.Close())
	}
}
