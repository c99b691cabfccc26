package preload

import (
	"slices"
	"strings"
	"testing"
	"time"
)

var monday = time.Date(2025, 3, 3, 0, 0, 0, 0, time.UTC)

// planner knows the images a, b and c, and a request a minute for each letter of past.
func planner(t *testing.T, settings Settings, past string) *Planner {
	t.Helper()
	p, err := NewPlanner(settings, []Image{{"a", 12 * time.Minute}, {"b", 12 * time.Minute}, {"c", 12 * time.Minute}})
	if err != nil {
		t.Fatal(err)
	}
	for i, name := range past {
		p.Observe(Request{Arrival: monday.Add(time.Duration(i-len(past)) * time.Minute), Image: string(name)})
	}
	return p
}

// machines reads "." as empty, "x" as unavailable, a small letter as ready with
// that image, and a capital as held with it.
func machines(states string) (all []Machine) {
	for state := range strings.SplitSeq(states, "") {
		m := Machine{State: Ready, Image: strings.ToLower(state)}
		switch {
		case state == ".":
			m = Machine{State: Empty}
		case state == "x":
			m = Machine{State: Unavailable}
		case state != m.Image:
			m.State = Held
		}
		all = append(all, m)
	}
	return all
}

// after returns the states once a plan's loads have finished.
func after(states string, plan Plan) string {
	next := strings.Split(states, "")
	for _, load := range plan.Loads {
		next[load.Machine] = load.Image
	}
	return strings.Join(next, "")
}

// Each case is a rule from section 2 of Boloor et al. (2008), or from Apache VCL,
// worked by hand. Of the requests, a has had three, b two and c one.
func TestEachRuleLoadsWhatItsDefinitionSays(t *testing.T) {
	for _, c := range []struct {
		settings     Settings
		before, want string
	}{
		{Settings{Policy: None}, "...", "..."},
		{Settings{Policy: IPP1}, ".......", "abcabc."},
		{Settings{Policy: IPP1, Limit: 5}, ".......", "abc...."},
		{Settings{Policy: IPP1}, "..", ".."},
		{Settings{Policy: IPP2}, "b....", "bac.."},
		{Settings{Policy: OPP1}, "aabCCC.", "aabCCCc"},
		{Settings{Policy: OPP2}, "aabCCC.", "aabCCCb"},
		{Settings{Policy: OPP3}, "a.x...", "abxcab"},
		{Settings{Policy: OPP3, Limit: 2}, "c...", "ca.."},
		{Settings{Policy: OPP4}, "aA.......", "aAbcabc.."},
		{Settings{Policy: OPP4, Threshold: 1, Ties: TiesRandom}, "ab..", "abc."},
		{Settings{Policy: VCL}, "aA....", "aAabbc"},
	} {
		if got := after(c.before, planner(t, c.settings, "abcaba").Plan(monday, machines(c.before))); got != c.want {
			t.Errorf("%+v turns %s into %s, want %s", c.settings, c.before, got, c.want)
		}
	}
}

func TestRandomTiesFavourNoImage(t *testing.T) {
	p, counts := planner(t, Settings{Policy: OPP1}, "aaaa"), map[string]int{}
	for range 900 {
		counts[after("abc.", p.Plan(monday, machines("abc.")))]++
	}
	if min(counts["abca"], counts["abcb"], counts["abcc"]) < 250 {
		t.Errorf("the draws were %v", counts)
	}
}

func TestVCLLooksLessFarBackWhenTheLabIsBusy(t *testing.T) {
	p, later := planner(t, Settings{Policy: VCL}, "aaa"), monday.AddDate(0, 0, 3)
	p.Observe(Request{Arrival: later, Image: "b"})
	// With a quarter busy the window is five days, and with a third it is three.
	for before, want := range map[string]string{".cc": "acc", ".ccC": "accC", ".cC": "bcC"} {
		if got := after(before, p.Plan(later, machines(before))); got != want {
			t.Errorf("%s became %s, want %s", before, got, want)
		}
	}
}

func TestARequestTakesTheMachineThatIsReadySoonest(t *testing.T) {
	lab := machines("b.aaa")
	lab[2] = Machine{State: Loading, Image: "a", Until: monday.Add(9 * time.Minute)}
	lab[3] = Machine{State: Loading, Image: "a", Until: monday.Add(4 * time.Minute)}
	p, request := planner(t, Settings{}, ""), Request{Arrival: monday, Image: "a"}
	for _, want := range []Assignment{{4, Ready, 0}, {3, Loading, 4 * time.Minute}, {2, Loading, 9 * time.Minute}, {1, Empty, 12 * time.Minute}, {0, Empty, 12 * time.Minute}} {
		if got, served := p.Assign(request, lab); !served || got != want {
			t.Fatalf("got %+v, %v; want %+v", got, served, want)
		}
		lab[want.Machine].State = Held
	}
	if got, served := p.Assign(request, append(lab, machines("x")...)); served {
		t.Errorf("with none free, got %+v", got)
	}
}

func TestAnImageThatLeavesTheCatalogueIsOverwritten(t *testing.T) {
	for _, policy := range []string{OPP1, OPP3, VCL, Demand} {
		p := planner(t, Settings{Policy: policy}, "aaaaab")
		p.SetImages([]Image{{"b", time.Minute}})
		if plan := p.Plan(monday, machines("a")); len(plan.Loads) != 1 || plan.Loads[0].Image != "b" || plan.Loads[0].Replaces != "a" {
			t.Errorf("%s plans %+v", policy, plan)
		}
		p.SetImages(nil)
		if plan := p.Plan(monday, machines("a..")); len(plan.Loads) != 0 {
			t.Errorf("with no images, %s plans %+v", policy, plan)
		}
	}
}

func TestAClassIsLoadedAheadAndKeptFromOthers(t *testing.T) {
	p, ten := planner(t, Settings{Policy: None}, ""), monday.Add(10*time.Hour)
	p.Reserve(Reservation{ID: "class", Image: "c", Start: ten, Duration: time.Hour, Machines: 3})
	plan := p.Plan(monday, machines("ac.x"))
	if len(plan.Loads) != 0 || !plan.Next.Equal(ten.Add(-DefaultLead)) {
		t.Fatalf("at midnight the plan is %+v", plan)
	}
	if _, served := p.Assign(Request{Arrival: monday, Image: "a", Duration: 11 * time.Hour}, machines("ac.x")); served {
		t.Error("a user was given a machine that the class needs")
	}
	if _, served := p.Assign(Request{Arrival: monday, Image: "a", Duration: time.Hour}, machines("ac.x")); !served {
		t.Error("a user who leaves in time was blocked")
	}
	// The second time, an owner has taken one machine back and another is lent.
	for _, step := range [][2]string{{"ac.x", "cccx"}, {"cxc.", "cxcc"}} {
		if got := after(step[0], p.Plan(plan.Next, machines(step[0]))); got != step[1] {
			t.Errorf("%s became %s, want %s", step[0], got, step[1])
		}
	}
	lab := machines("ccc.")
	if got, _ := p.Assign(Request{Arrival: ten, Image: "c"}, lab); got.Machine != 3 {
		t.Errorf("a passer-by got %+v", got)
	}
	for seat := range 4 {
		got, served := p.Claim(ten, "class", lab)
		if served != (seat < 3) || served && got != (Assignment{seat, Ready, 0}) {
			t.Errorf("seat %d got %+v, %v", seat, got, served)
		}
		lab[got.Machine].State = Held
	}
}

func TestAReservationThatIsCancelledOrOverFreesItsMachines(t *testing.T) {
	for _, cancel := range []bool{false, true} {
		p, at := planner(t, Settings{Policy: None}, ""), monday
		p.Reserve(Reservation{ID: "r", Image: "c", Start: monday, Duration: time.Hour, Machines: 1})
		if cancel {
			p.Cancel("r")
		} else {
			at = p.Plan(monday, machines("c")).Next
		}
		if _, served := p.Assign(Request{Arrival: at, Image: "a"}, machines("c")); !served {
			t.Errorf("cancelled %v: the machine is still set aside at %v", cancel, at)
		}
	}
}

func TestDemandReplacesAStaleCopyWithinItsBudget(t *testing.T) {
	for _, c := range []struct {
		settings Settings
		loads    int
	}{{Settings{}, 3}, {Settings{Budget: 1}, 0}, {Settings{Budget: 1, Grant: 1}, 1}} {
		plan := planner(t, c.settings, strings.Repeat("a", 30)).Plan(monday, machines("bbc"))
		if len(plan.Loads) != c.loads || slices.ContainsFunc(plan.Loads, func(l Load) bool { return l.Image != "a" || l.Replaces == "" }) {
			t.Errorf("%+v plans %+v", c.settings, plan.Loads)
		}
	}
}

func TestTheSlowerImageGetsAScarceMachineFirst(t *testing.T) {
	p, start := planner(t, Settings{Policy: None}, ""), monday.Add(45*time.Minute)
	p.SetImages([]Image{{"a", time.Minute}, {"b", 45 * time.Minute}})
	p.Reserve(Reservation{ID: "quick", Image: "a", Start: start, Duration: time.Hour, Machines: 1})
	p.Reserve(Reservation{ID: "slow", Image: "b", Start: start, Duration: time.Hour, Machines: 1})
	if got := after("aC", p.Plan(monday, machines("aC"))); got != "bC" {
		t.Errorf("aC became %s", got)
	}
}
