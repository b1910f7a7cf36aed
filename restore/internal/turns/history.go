package turns

import (
	"cmp"
	"encoding/json"
	"errors"
	"math"
	"slices"
	"sort"

	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore/internal/held"
	"github.com/linkscan/linkscan/restore/internal/store"
	"github.com/linkscan/linkscan/restore/report"
)

// History is the newest part of a project's log, with the calls in it. Once it is loaded, its
// other methods may be called concurrently.
type History struct {
	root   *platform.Root
	traits platform.Traits
	store  *store.Store
	copies *held.Copies
	// records is newest first, and so are each turn's calls.
	records []*store.Record
	calls   map[report.CheckpointID][]Call
	// ends holds each turn's last checkpoint.
	ends map[report.CheckpointID]report.CheckpointID
	// runningAfter holds the calls that were running just after each checkpoint. Those in
	// unfinished still are.
	runningAfter map[report.CheckpointID][]Call
	unfinished   []Call
}

// stillRunning stands for the checkpoint at the end of a call that has not ended.
const stillRunning report.CheckpointID = math.MaxUint64

// NewHistory returns a history with nothing loaded.
func NewHistory(root *platform.Root, s *store.Store, copies *held.Copies) (*History, error) {
	h := &History{
		root:         root,
		traits:       root.Traits(),
		store:        s,
		copies:       copies,
		calls:        map[report.CheckpointID][]Call{},
		ends:         map[report.CheckpointID]report.CheckpointID{},
		runningAfter: map[report.CheckpointID][]Call{},
	}
	state, err := ReadState(s)
	for _, r := range slices.Backward(state.Running) {
		r.To = stillRunning
		h.unfinished = append(h.unfinished, r.Call)
		h.calls[r.Turn] = append(h.calls[r.Turn], r.Call)
		h.ends[r.Turn] = r.To
	}
	h.addCalls(state.Ended)
	return h, err
}

// Load reads the log back to a checkpoint. All that is known of its turn is then loaded.
func (h *History) Load(id report.CheckpointID) error {
	take := func(r *store.Record) (isLast bool) {
		isLoaded := len(h.records) > 0 && r.ID >= h.records[len(h.records)-1].ID
		if !isLoaded && r.ID >= id {
			h.add(r)
		}
		return r.ID <= id
	}
	_, err := h.store.Search(take)
	if !errors.Is(err, store.ErrNoCheckpoint) {
		return err
	}
	// A search stops at damage in the log, and a list goes on.
	all, err := h.store.List()
	for _, r := range all {
		take(r)
	}
	return err
}

// LoadAll is Load for a whole log, which is newest first.
func (h *History) LoadAll(records []*store.Record) {
	for _, r := range records {
		h.add(r)
	}
}

func (h *History) add(r *store.Record) {
	h.records = append(h.records, r)
	if r.Kind != report.Undo && r.Kind != report.Prompt {
		h.ends[r.Turn] = max(h.ends[r.Turn], r.ID)
	}
	h.addCalls(callsOf(r))
}

func (h *History) addCalls(oldestFirst []Call) {
	for _, c := range slices.Backward(oldestFirst) {
		h.calls[c.Turn] = append(h.calls[c.Turn], c)
		h.ends[c.Turn] = max(h.ends[c.Turn], c.To)
		for id := c.From; id < c.To; id++ {
			h.runningAfter[id] = append(h.runningAfter[id], c)
		}
	}
}

// callsOf returns the calls that are stored with a record.
func callsOf(r *store.Record) (calls []Call) {
	_ = json.Unmarshal(r.Calls, &calls) // most records have none
	for i := range calls {
		calls[i].To = cmp.Or(calls[i].To, r.ID)
	}
	return calls
}

// CallsSince returns the calls that have ended since a checkpoint, as far as they can be read.
func CallsSince(s *store.Store, id report.CheckpointID) []Call {
	state, _ := ReadState(s)
	calls := state.Ended
	_, _ = s.Search(func(r *store.Record) bool {
		if r.ID > id {
			calls = append(calls, callsOf(r)...)
		}
		return r.ID <= id
	})
	return calls
}

// RescueCalls keeps the calls that were stored with checkpoints that a prune has just dropped, if
// their turns stay. Without them, such a turn would seem to have changed less than it did. Their
// commands go, since one may be the secret that the prune was for. before is the log as it was.
func RescueCalls(s *store.Store, before []*store.Record, dropped []report.Checkpoint) error {
	stays := map[report.CheckpointID]bool{}
	for _, r := range before {
		stays[r.ID] = true
	}
	for _, c := range dropped {
		stays[c.ID] = false
	}
	var rescued []Call
	for _, r := range slices.Backward(before) {
		if stays[r.ID] {
			continue
		}
		for _, c := range callsOf(r) {
			if stays[c.Turn] && c.From < c.To {
				c.Command = ""
				rescued = append(rescued, c)
			}
		}
	}
	if len(rescued) == 0 {
		return nil
	}
	state, err := ReadState(s)
	if err != nil {
		return err
	}
	state.Ended = append(rescued, state.Ended...)
	data, err := json.Marshal(state)
	if err != nil {
		return err
	}
	return s.WriteState(stateName, data)
}

// aloneRanCommandsAfter reports whether a turn, and no other, ran a command between a checkpoint and
// the next. One that changed no file, as a commit does not, begins and ends at the first.
func (h *History) aloneRanCommandsAfter(turn, id report.CheckpointID) bool {
	ranThen := func(c Call) bool {
		isThen := c.From <= id && id < c.To || c.From == id && c.To == id
		return isThen && len(c.Paths) == 0 && !c.Late
	}
	for other, calls := range h.calls {
		if other != turn && slices.ContainsFunc(calls, ranThen) {
			return false
		}
	}
	return slices.ContainsFunc(h.calls[turn], ranThen)
}

// runningBetween returns the calls that ran for all the time between two checkpoints.
func (h *History) runningBetween(from, to report.CheckpointID) []Call {
	calls := slices.Concat(h.runningAfter[from], h.unfinished)
	return slices.DeleteFunc(calls, func(c Call) bool { return c.From > from || c.To < to })
}

// after returns the records that are newer than one, newest first.
func (h *History) after(id report.CheckpointID) []*store.Record {
	return h.records[:sort.Search(len(h.records), func(i int) bool { return h.records[i].ID <= id })]
}
