package demo

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"sublet/internal/hub"
	"sublet/internal/hubapi"
	"sublet/internal/model/lease"
	"sublet/internal/model/timeline"
)

const (
	// labLoadRate is in bytes a second.
	labLoadRate = 100e6
	// labWalkIns is how many requests for images the lab begins with.
	labWalkIns = 24
)

// labImages are made up, and in falling order of popularity. Nothing is ever fetched.
var labImages = []struct {
	name string
	size int64
}{{"data-science", 9 * gib}, {"cad-studio", 21 * gib}, {"compilers", 4 * gib}, {"language-model", 15 * gib}, {"gis", 7 * gib}}

// labLoad is a generated agent's work on its order.
type labLoad struct {
	order hubapi.Order
	spent time.Duration
}

func (l labLoad) takes() time.Duration {
	return time.Duration(float64(l.order.Image.Size) / labLoadRate * float64(time.Second))
}

// loaderStatus lets the load go on for the time since the last report, if the machine is
// lent. Only the machines of shared rooms load images.
func (m *labMachine) loaderStatus(state lease.Phase, now time.Time) *hubapi.LoaderStatus {
	if !m.room.shared {
		return nil
	}
	loader := &hubapi.LoaderStatus{Driver: "files", QuotaBytes: 100 * gib, OrderID: m.load.order.ID}
	if loader.OrderID == "" {
		return loader
	}
	loader.State = hubapi.CopyWaiting
	if state == lease.Lent {
		loader.State, m.load.spent = hubapi.CopyLoading, min(m.load.spent+now.Sub(m.through), m.load.takes())
	}
	loader.Spent = timeline.Seconds(m.load.spent)
	if m.load.spent == m.load.takes() {
		loader.State = hubapi.CopyReady
	}
	return loader
}

func (m *labMachine) takeOrder(told *hubapi.Instruction) {
	if told != nil && told.Order != m.load.order {
		m.load = labLoad{order: told.Order}
	}
}

// fillCatalogue fills the catalogue, and has some users come and go, so that the copies and
// the hit rate are the policy's own.
func (l *Lab) fillCatalogue(ctx context.Context, admin *hub.Admin) (err error) {
	for _, image := range labImages {
		sum := fmt.Sprintf("%x", sha256.Sum256([]byte(image.name)))
		err = errors.Join(err, admin.AddImage(hubapi.Image{Name: image.name, Source: "/generated/" + image.name, SHA256: sum, Size: image.size}))
	}
	popularity := rand.NewZipf(l.machines[0].random(l.machines[0].first), 1.3, 1, uint64(len(labImages)-1))
	for i := 0; i < labWalkIns && err == nil; i++ {
		err = l.walkIn(ctx, labImages[popularity.Uint64()].name)
	}
	if hub.KindOf(err) == hub.Conflict {
		// At the busiest hour there may be nothing to have.
		return nil
	}
	return err
}

func (l *Lab) walkIn(ctx context.Context, image string) error {
	made, err := l.Hub.Reserve(ctx, labUser, hubapi.Request{Count: 1, Duration: timeline.Seconds(time.Hour), Needs: hubapi.Needs{Image: image}})
	if err != nil {
		return err
	}
	return errors.Join(l.finishLoads(ctx), l.Hub.Cancel(labUser, made.ID), l.Hub.PlanImages(ctx), l.finishLoads(ctx))
}

// finishLoads has every new order carried out at once.
func (l *Lab) finishLoads(ctx context.Context) error {
	for _, m := range l.machines {
		order, err := l.Hub.AwaitOrder(ctx, hub.Caller{Role: hubapi.Agent, Name: m.name}, "", 0)
		if err == nil && order != m.load.order {
			m.load.order = order
			m.load.spent = m.load.takes()
			err = l.report(m, l.Hub.Now())
		}
		if err != nil {
			return err
		}
	}
	return nil
}
