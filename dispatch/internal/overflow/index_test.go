package overflow

import (
	"context"
	"runtime"
	"testing"
	"time"
	"weak"

	"github.com/jethook/jethook/dispatch/internal/node"
	"github.com/jethook/jethook/internal/records"
)

type item struct{ records.Waiting }

func (i *item) Record() *records.Waiting { return &i.Waiting }
func (i *item) Stored()                  {}
func (i *item) Entry(context.Context) (records.Entry, error) {
	return records.Entry{Waiting: i.Waiting}, nil
}

func TestAJobStaysIndexedWhileASecondCopyOfItsFirstEventIsUnwritten(t *testing.T) {
	lane := &Lane{Parts: &Parts{Node: new(node.Node), Changed: func() {}}, index: index{jobs: jobs{}}}
	for _, sequence := range []uint64{1, 2, 1} {
		lane.Append(&item{records.Waiting{JobID: "j", Key: records.Key{Sequence: sequence}}}, time.Now())
	}
	first := lane.items[0]
	page := records.Page{At: records.PageRef{Sequence: 7}, End: records.Tally{Deliveries: 1}}
	(&pageWrite{lane: lane, items: []Item{first}, page: page}).Done(nil)

	lane.jobs.remove("j", page.At.Sequence)
	if !lane.HoldsEarlier("j", records.Key{Sequence: 3}) {
		t.Error("the job's third event may pass its second")
	}
}

func TestALaneLetsGoOfTheItemsThatItHasStored(t *testing.T) {
	lane, stored := &Lane{Parts: &Parts{Node: new(node.Node), Changed: func() {}}}, new(item)
	lane.Append(stored, time.Now())
	(&pageWrite{lane: lane, items: []Item{stored}, page: records.Page{End: records.Tally{Deliveries: 1}}}).Done(nil)
	kept := weak.Make(stored)
	runtime.GC()
	if kept.Value() != nil || lane.Head() == nil {
		t.Errorf("the item is %v, and the head %v", kept.Value(), lane.Head())
	}
}
